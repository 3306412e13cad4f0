package optim_test

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/optim"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// The file is never written again: each later version must open it, and go on as
// the run that wrote it did, with the same batches and dropout.
func TestOpensVersion1(t *testing.T) {
	c := newClassifier(t)
	check(t, c.Load("testdata/version1.safetensors"))
	want := tensor.Of([]float32{0.62792337, 0.53550416, 0.67458576, 0.65206367, 1.0238806}, -1)
	testenv.Near(t, "the losses after step 7", tensor.Of(c.trainTo(t, 12), -1), want, 1e-4)
}

// This one was written by commit 176d186, whose run gave these losses.
func TestOpensVersion1WithMomentum(t *testing.T) {
	c := variant{4, 4, optim.SGD{Momentum: 0.9}}.on(t, newModule(t, expr.LazyFull))
	check(t, c.Load("testdata/version1-sgd.safetensors"))
	if _, saved := c.saved(t); saved != read(t, "testdata/version1-sgd.safetensors") {
		t.Error("it is saved as other bytes")
	}
	want := tensor.Of([]float32{0.8950894, 0.99357724, 0.680056, 0.556938, 0.68736345}, -1)
	testenv.Near(t, "the losses after step 5", tensor.Of(c.trainTo(t, 10), -1), want, 1e-4)
}

func TestResumesExactlyFromAnyStep(t *testing.T) {
	for _, mode := range []expr.Mode{expr.Eager, expr.LazyFull} {
		whole := usual.on(t, newModule(t, mode))
		var paths []string
		for step := range 7 {
			whole.trainTo(t, step)
			path, _ := whole.saved(t)
			paths = append(paths, path)
		}
		whole.trainTo(t, 12)
		_, want := whole.saved(t)
		for step, path := range paths {
			resumed := usual.on(t, newModule(t, mode))
			check(t, resumed.Load(path))
			resumed.trainTo(t, 12)
			if _, got := resumed.saved(t); got != want {
				t.Errorf("%v: resuming after step %d ends in another state", mode, step)
			}
		}
	}
}

const victimVariable = "SKIFF_TEST_TRAIN_UNTIL_KILLED"

func TestResumesAfterBeingKilled(t *testing.T) {
	wide := variant{hidden: 2000, batch: 4, optimizer: optim.Adam{}}
	if path := os.Getenv(victimVariable); path != "" {
		c := wide.on(t, newModule(t, expr.LazyFull))
		if err := c.Load(path); !errors.Is(err, fs.ErrNotExist) {
			check(t, err)
		}
		for began := time.Now(); time.Since(began) < time.Minute; {
			c.trainTo(t, c.Steps()+1)
			check(t, c.Save(path))
			fmt.Println("saved")
		}
		return
	}
	folder := t.TempDir()
	path := filepath.Join(folder, "checkpoint")
	// A kill while saving leaves a temporary file beside the checkpoint.
	for kills, files := 0, 0; kills < 12 || files < 3; kills++ {
		if kills == 300 {
			t.Fatal("too few kills came while saving")
		}
		kill(t, path, time.Duration(rand.IntN(8000))*time.Microsecond)
		entries, err := os.ReadDir(folder)
		check(t, err)
		files = len(entries)
	}
	resumed := wide.on(t, newModule(t, expr.LazyFull))
	whole := wide.on(t, newModule(t, expr.LazyFull, skiff.WithThreads(1)))
	check(t, resumed.Load(path))
	resumed.trainTo(t, resumed.Steps()+5)
	whole.trainTo(t, resumed.Steps())
	_, want := whole.saved(t)
	if _, got := resumed.saved(t); got != want {
		t.Errorf("after %d steps the state differs from that of a run that was left alone", whole.Steps())
	}
}

// kill trains in another process, until some time after its first checkpoint.
func kill(t *testing.T, path string, after time.Duration) {
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), victimVariable+"="+path)
	printed, err := victim.StdoutPipe()
	check(t, err)
	check(t, victim.Start())
	lines := bufio.NewReader(printed)
	if line, _ := lines.ReadString('\n'); line != "saved\n" {
		rest, _ := lines.ReadString(0)
		t.Fatal(line, rest, victim.Wait())
	}
	time.Sleep(after)
	check(t, victim.Process.Kill())
	if victim.Wait() == nil {
		t.Fatal("it ended by itself")
	}
}

func TestCheckpointThatDoesNotFit(t *testing.T) {
	source := newClassifier(t)
	source.trainTo(t, 2)
	path, contents := source.saved(t)
	refuses := func(c *classifier, path, want string) {
		t.Helper()
		_, before := c.saved(t)
		refused(t, c.Load(path), want)
		if _, after := c.saved(t); after != before {
			t.Errorf("%s: the state changed", want)
		}
	}
	for want, v := range map[string]variant{
		`"hidden.weight" is float32[5, 3] in the model, but float32[4, 3] in the checkpoint`: {5, 4, usual.optimizer},
		"in batches of 4 with seed 2, but the data is 10 rows in batches of 5":               {4, 5, usual.optimizer},
		`with "AdamW", but the optimizer is SGD`:                                             {4, 4, optim.SGD{}},
	} {
		refuses(v.on(t, newModule(t, expr.LazyFull)), path, want)
	}
	for want, edit := range map[string]func(*tensorfile.File){
		"not a checkpoint":          func(f *tensorfile.File) { f.Metadata = nil },
		`version "2"`:               func(f *tensorfile.File) { f.Metadata["skiff.checkpoint"] = "2" },
		`count of steps is "-1"`:    func(f *tensorfile.File) { f.Metadata["steps"] = "-1" },
		`but not in the checkpoint`: func(f *tensorfile.File) { f.Tensors = f.Tensors[:len(f.Tensors)-1] },
		`"other.bias" is in the checkpoint, but not in the model`: func(f *tensorfile.File) {
			f.Tensors = append(f.Tensors, tensorfile.Named{Name: "other.bias", Tensor: tensor.Scalar(1.0)})
		},
	} {
		f, err := tensorfile.Read(path)
		check(t, err)
		edit(f)
		edited := filepath.Join(t.TempDir(), "edited.safetensors")
		check(t, tensorfile.Write(edited, f))
		refuses(newClassifier(t), edited, want)
	}
	check(t, os.WriteFile(path, []byte(contents[:len(contents)-1]), 0o666))
	refuses(newClassifier(t), path, path)
}

func TestFailedStepSparesTheCheckpoint(t *testing.T) {
	for _, mode := range []expr.Mode{expr.Eager, expr.LazyFull} {
		for want, spoil := range map[string]func(c *classifier){
			"step 4: training diverged: the loss is NaN": func(c *classifier) { fill(c.x, float32(math.NaN())) },
			"out of range": func(c *classifier) { fill(c.labels, int64(3)) },
		} {
			c := usual.on(t, newModule(t, mode))
			c.trainTo(t, 3)
			path, good := c.saved(t)
			x, labels := c.x.Clone(), c.labels.Clone()
			spoil(c)
			_, err := c.Step(t.Context())
			refused(t, err, want)
			copy(c.x.Bytes(), x.Bytes())
			copy(c.labels.Bytes(), labels.Bytes())
			_, err = c.Step(t.Context())
			refused(t, err, want)
			refused(t, c.Save(path), want)
			if read(t, path) != good {
				t.Errorf("%v, %s: the checkpoint was overwritten", mode, want)
			}
			check(t, c.Load(path))
			c.trainTo(t, 6)
		}
	}
}

func fill[T tensor.Element](t *tensor.Tensor, value T) {
	for i := range tensor.Data[T](t) {
		tensor.Data[T](t)[i] = value
	}
}

func TestFiniteLossWithInfiniteGradientIsNotSaved(t *testing.T) {
	m := newModule(t, expr.LazyFull)
	w := m.Param("w", nn.Constant(0))
	loss := func() *expr.Var { return expr.Sqrt(w) }
	trainer, err := optim.NewTrainer(m, loss, optim.TrainerOptions{Optimizer: optim.SGD{}, Rate: optim.Constant(1)})
	check(t, err)
	_, err = trainer.Step(t.Context())
	check(t, err)
	err = trainer.Save(filepath.Join(t.TempDir(), "checkpoint"))
	refused(t, err, `step 1: training diverged: "w" holds -Inf`)
	if !errors.Is(err, optim.ErrDiverged) {
		t.Errorf("%v is not ErrDiverged", err)
	}
}

func FuzzLoad(f *testing.F) {
	seed, err := os.ReadFile("testdata/version1.safetensors")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(seed)
	f.Fuzz(func(t *testing.T, file []byte) {
		path, c := filepath.Join(t.TempDir(), "checkpoint"), newClassifier(t)
		check(t, os.WriteFile(path, file, 0o666))
		if c.Load(path) != nil {
			return
		}
		if _, err := c.Step(t.Context()); err != nil && !errors.Is(err, optim.ErrDiverged) {
			t.Errorf("a checkpoint that was accepted fails: %v", err)
		}
	})
}

func TestLastCountOfSteps(t *testing.T) {
	c := newClassifier(t)
	path, _ := c.saved(t)
	f, err := tensorfile.Read(path)
	check(t, err)
	f.Metadata["steps"] = fmt.Sprint(math.MaxInt)
	check(t, tensorfile.Write(path+".safetensors", f))
	refused(t, c.Load(path+".safetensors"), "count of steps")
}
