package mpi

import (
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// program is the process that runs main, as its supervisor sees it.
type program struct {
	bucket   []byte
	requests chan request
	replies  *os.File
	ended    chan struct{}
	state    *os.ProcessState // once ended is closed
}

func startProgram(rank, count int) (*program, error) {
	p := &program{requests: make(chan request), ended: make(chan struct{})}
	inherited, err := p.connect()
	if err != nil {
		return nil, err
	}
	path, err := os.Executable()
	if err != nil {
		return nil, err
	}
	command := &exec.Cmd{
		Path: path, Args: os.Args, Env: environment(rank, count),
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, ExtraFiles: inherited,
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	// Launchers signal a rank's whole process group, so the program gets these too, and decides what they mean.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	if err := command.Start(); err != nil {
		return nil, err
	}
	for _, f := range inherited {
		f.Close()
	}
	go func() {
		_ = command.Wait() // the state says the same
		p.state = command.ProcessState
		close(p.ended)
	}()
	return p, nil
}

// connect makes the bucket and the pipes, and returns the program's ends in the order of their descriptors.
func (p *program) connect() ([]*os.File, error) {
	fd, err := unix.MemfdCreate("skiff-mpi", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	shared := os.NewFile(uintptr(fd), "bucket")
	if err := shared.Truncate(bucketBytes); err != nil {
		return nil, err
	}
	p.bucket, err = mapBucket(shared)
	if err != nil {
		return nil, err
	}
	readRequests, writeRequests, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	readReplies, writeReplies, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	p.replies = writeReplies
	go func() {
		var r request
		for binary.Read(readRequests, binary.NativeEndian, &r) == nil {
			p.requests <- r
		}
	}()
	return []*os.File{shared, writeRequests, readReplies}, nil
}

// environment is the program's. Unless the user has chosen, the ranks of a machine share out its cores.
func environment(rank, count int) []string {
	variables := append(os.Environ(), fmt.Sprintf("%s=%d/%d", placeVariable, rank, count))
	neighbours, _ := strconv.Atoi(os.Getenv("MPI_LOCALNRANKS"))
	isChosen := os.Getenv("GOMAXPROCS") != "" || os.Getenv("HYDRA_USER_PROVIDED_BINDING") == "1"
	if neighbours > 1 && !isChosen {
		cores := max(runtime.GOMAXPROCS(0)/neighbours, 1)
		variables = append(variables, "GOMAXPROCS="+strconv.Itoa(cores))
	}
	return variables
}

// next waits for the program to ask for something, or to end.
func (p *program) next() (request, error) {
	select {
	case r := <-p.requests:
		return r, nil
	case <-p.ended:
		return request{Operation: end, Status: int64(p.state.ExitCode())}, p.fault()
	}
}

// reply says that the result is in the bucket. If the program is gone, next will report that.
func (p *program) reply() { _, _ = p.replies.Write([]byte{0}) }

// fault returns an error if a signal has killed the program.
func (p *program) fault() error {
	select {
	case <-p.ended:
		if !p.state.Exited() {
			return fmt.Errorf("the program was ended by %v", p.state)
		}
	default:
	}
	return nil
}
