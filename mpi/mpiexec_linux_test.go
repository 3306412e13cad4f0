package mpi_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// installation is a launcher and its library. The zero value is no MPI at all.
type installation struct{ launcher, library string }

func conda(t *testing.T) installation {
	return installation{testenv.MPI(t) + "/bin/mpiexec", testenv.MPI(t) + "/lib/libmpi_abi.so"}
}

func forEachMPI(t *testing.T, test func(t *testing.T, mpi installation)) {
	for name, mpi := range map[string]installation{"standard": conda(t), "Debian": {"/usr/bin/mpiexec.mpich", ""}} {
		t.Run(name, func(t *testing.T) { test(t, mpi) })
	}
}

// job is a run of the program of TestMain.
type job struct {
	command *exec.Cmd
	output  *bufio.Reader
}

func (i installation) start(t *testing.T, count int, checkpoint, event string, variables ...string) job {
	t.Helper()
	line := []string{os.Args[0], checkpoint, event}
	if i.launcher != "" {
		line = append([]string{i.launcher, "-n", strconv.Itoa(count)}, line...)
	}
	const patience = 30 * time.Second
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, line[0], line[1:]...)
	command.Env = append(append(os.Environ(), programVariable+"=1", "SKIFF_MPI_LIBRARY="+i.library), variables...)
	read, write, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { read.Close() })
	defer write.Close()
	command.Stdout, command.Stderr = write, write
	check(t, read.SetReadDeadline(time.Now().Add(patience)))
	check(t, command.Start())
	return job{command, bufio.NewReader(read)}
}

// end returns the rest of the output, which must have all of complaints, and how the job ended.
func (j job) end(t *testing.T, complaints ...string) (string, error) {
	t.Helper()
	printed, err := io.ReadAll(j.output)
	if err != nil {
		t.Fatalf("the job hangs: %v\n%s", err, printed)
	}
	for _, want := range complaints {
		if !strings.Contains(string(printed), want) {
			t.Errorf("the job does not say %q:\n%s", want, printed)
		}
	}
	return string(printed), j.command.Wait()
}

func (j job) fails(t *testing.T, complaints ...string) {
	t.Helper()
	if printed, err := j.end(t, complaints...); err == nil {
		t.Errorf("the job succeeds:\n%s", printed)
	}
}

// rankOne waits for the checkpoint of step 3, and returns the ids of that rank's program and supervisor.
func (j job) rankOne(t *testing.T) (ids [2]int) {
	t.Helper()
	for {
		line, err := j.output.ReadString('\n')
		check(t, err)
		if _, err := fmt.Sscanf(line, "processes %d %d", &ids[0], &ids[1]); err == nil {
			return ids
		}
		t.Log(line)
	}
}

type result struct {
	losses []float64
	state  *tensorfile.File
}

func (i installation) train(t *testing.T, count int, checkpoint string) (r result) {
	t.Helper()
	printed, err := i.start(t, count, checkpoint, "").end(t)
	if err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	for line := range strings.Lines(printed) {
		var loss float64
		if _, err := fmt.Sscanf(line, "loss %g", &loss); err == nil {
			r.losses = append(r.losses, loss)
		}
	}
	r.state, err = tensorfile.Read(checkpoint)
	check(t, err)
	return r
}

func (r result) matches(t *testing.T, want result, from int) {
	t.Helper()
	testenv.Near(t, "the losses", tensor.Of(r.losses, -1), tensor.Of(want.losses[from:], -1), 1e-5)
	for _, named := range want.state.Tensors {
		testenv.Near(t, named.Name, r.state.Get(named.Name), named.Tensor, 1e-5)
	}
}

func newPath(t *testing.T) string { return filepath.Join(t.TempDir(), "checkpoint") }

func trainAlone(t *testing.T) result {
	return installation{library: "absent.so"}.train(t, 1, newPath(t))
}

func TestOneProcessNeedsNoLibrary(t *testing.T) {
	if losses := trainAlone(t).losses; len(losses) != lastStep {
		t.Errorf("the losses are %v", losses)
	}
}

func TestLaunchedWithNoLibrary(t *testing.T) {
	installation{library: "absent.so"}.start(t, 1, newPath(t), "", "PMI_SIZE=2").
		fails(t, "(PMI_SIZE=2), but no MPI library loads", "absent.so")
}

func TestLauncherThatTheLibraryCannotHear(t *testing.T) {
	installation{library: conda(t).library}.start(t, 1, newPath(t), "", "OMPI_COMM_WORLD_SIZE=2").
		fails(t, "counts 1 in the job")
}

func TestRanksMatchOneProcess(t *testing.T) {
	testenv.MPI(t)
	want := trainAlone(t)
	forEachMPI(t, func(t *testing.T, mpi installation) {
		for _, count := range []int{2, 4} {
			mpi.train(t, count, newPath(t)).matches(t, want, 0)
		}
	})
}

func TestKilledRankEndsTheJobWhichResumesOnMoreRanks(t *testing.T) {
	testenv.MPI(t)
	want := trainAlone(t)
	forEachMPI(t, func(t *testing.T, mpi installation) {
		for victim, count := range []int{2, 3} { // first the program is killed, and then its supervisor
			path := newPath(t)
			j := mpi.start(t, 2, path, "wait")
			check(t, syscall.Kill(j.rankOne(t)[victim], syscall.SIGKILL))
			j.fails(t)
			mpi.train(t, count, path).matches(t, want, 3)
		}
	})
}

func TestInterruptedJobSaves(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi installation) {
		path := newPath(t)
		j := mpi.start(t, 2, path, "wait")
		j.rankOne(t)
		check(t, os.Remove(path))
		check(t, j.command.Process.Signal(os.Interrupt))
		// After an interrupt, the status of MPICH 4.0's mpiexec is sometimes 0, for any program.
		_, _ = j.end(t, "rank 0 of 2 stops", "rank 1 of 2 stops", "context canceled")
		_, err := tensorfile.Read(path)
		check(t, err)
	})
}

func TestTroubleOnOneRankEndsAll(t *testing.T) {
	forEachMPI(t, func(t *testing.T, mpi installation) {
		mpi.start(t, 2, newPath(t), "diverge").fails(t, "rank 0 of 2 stops: step 1: rank 1: training diverged")
		mpi.start(t, 2, newPath(t), "leave").fails(t, "while rank 1 has ended with status 0")
	})
}
