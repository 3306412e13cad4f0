package optim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/atomicfile"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// The format, which docs/training.md describes.
const (
	version = 1

	versionKey    = "skiff.checkpoint"
	stepsKey      = "steps"
	optimizerKey  = "optimizer"
	batchesKey    = "batches"
	accumulateKey = "accumulate"

	slotPrefix = "optimizer/"
	randomName = "random_state"
)

// state lists all that a checkpoint holds.
func (t *Trainer) state() []*expr.Var {
	state := slices.Concat(t.module.Params(), t.module.Buffers())
	for _, p := range t.trained {
		state = append(state, p.slots...)
	}
	return state
}

// Save writes a checkpoint, in safetensors format: the parameters, the buffers with
// the random state, the optimizer's state and the position in the data. Whenever
// the process stops, path is the old checkpoint or the new one.
//
// It refuses after a failed step, and with [ErrDiverged] if a number is not finite.
// Of several ranks only rank 0 writes. The others return at once, and need not call it.
func (t *Trainer) Save(path string) error {
	if t.failure != nil {
		return fmt.Errorf("%s was not written: %w", path, t.failure)
	}
	if t.world.Rank() != 0 {
		return nil
	}
	f := &tensorfile.File{Metadata: map[string]string{
		versionKey: strconv.Itoa(version), stepsKey: strconv.Itoa(t.done), optimizerKey: t.optimizerName(),
	}}
	if t.options.Batches != nil {
		f.Metadata[batchesKey] = t.options.Batches.String()
	}
	if t.options.Accumulate > 1 {
		f.Metadata[accumulateKey] = strconv.Itoa(t.options.Accumulate)
	}
	buffers := t.module.Buffers()
	for _, v := range t.state() {
		contents, err := v.Eval(context.Background())
		if err != nil {
			return err
		}
		// A buffer may be a mask, in which an infinity is no fault.
		if x, found := firstFault(contents, !slices.Contains(buffers, v)); found {
			return fmt.Errorf("%s was not written: step %d: %w: %q holds %v", path, t.done, ErrDiverged, v.Name(), x)
		}
		f.Tensors = append(f.Tensors, tensorfile.Named{Name: v.Name(), Tensor: contents})
	}
	return atomicfile.Write(path, func(w io.Writer) error { return tensorfile.Encode(w, tensorfile.Safetensors, f) })
}

// Load goes on from a checkpoint of the same model, kind of optimizer and batches.
// If it does not fit, nothing changes. If there is none, the error is fs.ErrNotExist.
//
// Of several ranks, all must call it. Rank 0 reads the file and sends the others its
// contents, so they need no shared disk. Any number of ranks may have saved it.
func (t *Trainer) Load(path string) error {
	var err error
	if t.world.Rank() == 0 {
		err = t.read(path)
	}
	if err := t.agree(err); err != nil {
		return err
	}
	t.aligned = false
	t.failure = nil
	return t.align()
}

func (t *Trainer) read(path string) error {
	f, err := tensorfile.Read(path)
	if err != nil {
		return err
	}
	if err := t.restore(f); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

func (t *Trainer) restore(f *tensorfile.File) error {
	done, err := t.checkMetadata(f.Metadata)
	if err != nil {
		return err
	}
	state := t.state()
	if err := checkTensors(f, state); err != nil {
		return err
	}
	for _, v := range state {
		contents := f.Get(v.Name()).WithLayout(v.Layout())
		if err := v.Set(contents); err != nil {
			t.failure = err
			return err
		}
	}
	t.done = done
	return nil
}

func (t *Trainer) checkMetadata(metadata map[string]string) (done int, err error) {
	switch found := metadata[versionKey]; found {
	case strconv.Itoa(version):
	case "":
		return 0, errors.New("it is not a checkpoint: for weights alone, use nn.Module.Restore")
	default:
		return 0, fmt.Errorf("it is a checkpoint of version %q, and this Skiff reads version %d", found, version)
	}
	done, err = strconv.Atoi(metadata[stepsKey])
	if err != nil || done < 0 || done > math.MaxInt/2/t.options.Accumulate {
		return 0, fmt.Errorf("its count of steps is %q", metadata[stepsKey])
	}
	if found, want := metadata[optimizerKey], t.optimizerName(); found != want {
		return 0, fmt.Errorf("it was trained with %q, but the optimizer is %s", found, want)
	}
	found, want := metadata[batchesKey], t.options.Batches
	if found != "" && want != nil && found != want.String() {
		return 0, fmt.Errorf("it was trained on %s, but the data is %v", found, want)
	}
	// The position in the data is the steps times this.
	accumulated := cmp.Or(metadata[accumulateKey], "1")
	isFed := t.options.Batches != nil || t.options.Feed != nil
	if isFed && accumulated != strconv.Itoa(t.options.Accumulate) {
		return 0, fmt.Errorf("it was trained with an Accumulate of %s, but that is %d",
			accumulated, t.options.Accumulate)
	}
	return done, nil
}

func checkTensors(f *tensorfile.File, state []*expr.Var) error {
	known := map[string]bool{}
	for _, v := range state {
		found := f.Get(v.Name())
		want := tensor.Meta{DType: v.DType(), Shape: v.Shape()}
		known[v.Name()] = true
		if found == nil {
			return fmt.Errorf("%q is in the model, but not in the checkpoint", v.Name())
		}
		if found.DType() != want.DType || found.Shape() != want.Shape {
			return fmt.Errorf("%q is %v in the model, but %v in the checkpoint", v.Name(), want, found.Meta())
		}
	}
	var extra []string
	for _, named := range f.Tensors {
		if !known[named.Name] {
			extra = append(extra, named.Name)
		}
	}
	if extra != nil {
		// A parameter's name says more than that of its slot.
		isOfModel := func(name string) bool { return !strings.HasPrefix(name, slotPrefix) }
		at := max(slices.IndexFunc(extra, isOfModel), 0)
		return fmt.Errorf("%q is in the checkpoint, but not in the model", extra[at])
	}
	return nil
}

// firstFault finds a NaN, or if infinities is set one of those too.
func firstFault(t *tensor.Tensor, infinities bool) (float64, bool) {
	switch t.DType() {
	case tensor.Float32:
		return firstFaultOf(tensor.Data[float32](t), infinities)
	case tensor.Float64:
		return firstFaultOf(tensor.Data[float64](t), infinities)
	}
	return 0, false
}

func firstFaultOf[T float32 | float64](data []T, infinities bool) (float64, bool) {
	for _, element := range data {
		if x := float64(element); math.IsNaN(x) || infinities && math.IsInf(x, 0) {
			return x, true
		}
	}
	return 0, false
}
