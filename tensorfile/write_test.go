package tensorfile

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/internal/format/safetensors"
	"github.com/skiff/skiff/tensor"
)

func holds(format Format, dtype tensor.DType) bool {
	if format == Safetensors {
		return safetensors.Types[dtype] != ""
	}
	return format == PB || dtype == tensor.String || npyCodes[dtype] != ""
}

func TestRoundTrip(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, format := range []Format{NPY, NPZ, Safetensors, PB} {
		for dtype := tensor.Float32; dtype <= tensor.Uint2; dtype++ {
			for _, dims := range [][]int{{}, {0}, {2, 0}, {6}, {3, 1, 2000}} {
				want := tensor.Zeros(dtype, dims...)
				if !holds(format, dtype) || format == Safetensors && dtype.Bits() == 4 && len(dims) == 0 {
					refused(t, Encode(io.Discard, format, &File{Tensors: []Named{{"x", want}}}), dtype.String())
					continue
				}
				randomize(random, want)
				const name = "/layer.0/é猫:0 <\"\\>.npy"
				got := must(Parse(encoded(format, Named{name, want}))).Tensors[0]
				if !equal(got.Tensor, want) || format != NPY && got.Name != name {
					t.Errorf("%s: got %q %v, want %v", format, got.Name, got.Tensor, want)
				}
			}
		}
	}
}

func randomize(random *rand.Rand, t *tensor.Tensor) {
	if t.DType() == tensor.String {
		texts := []string{"", "a", "é猫🙂", "a\x00b"}
		for i := range tensor.Data[string](t) {
			tensor.Data[string](t)[i] = texts[random.IntN(len(texts))]
		}
		return
	}
	for i := range t.Bytes() {
		t.Bytes()[i] = byte(random.Uint32())
		if t.DType() == tensor.Bool {
			t.Bytes()[i] &= 1
		}
	}
}

func TestOrderAndNames(t *testing.T) {
	narrow, wide := tensor.Scalar[int8](1), tensor.Scalar(2.0)
	for _, format := range []Format{NPZ, Safetensors} {
		f := must(Parse(encoded(format, Named{"z", narrow}, Named{"", wide}, Named{"a/", narrow})))
		if f.Tensors[0].Name != "z" || f.Tensors[2].Name != "a/" || !equal(f.Get("arr_1"), wide) || f.Get("b") != nil {
			t.Errorf("%s: got %v", format, f.Tensors)
		}
		if f := must(Parse(encoded(format))); len(f.Tensors) != 0 {
			t.Errorf("%s: got %v", format, f.Tensors)
		}
	}
}

func TestFailedWritesKeepTheOldFile(t *testing.T) {
	dir, x := t.TempDir(), tensor.Zeros(tensor.Float32, 1, 2)
	released := must(tensor.Alloc(&tensor.Pool{}, x.Meta()))
	released.Release()
	write := func(tensors ...Named) func(string) error {
		return func(path string) error { return Write(path, &File{Tensors: tensors}) }
	}
	rows := func(failure error, batches ...*tensor.Tensor) func(string) error {
		return func(path string) error {
			return WriteRows(path, func(add func(*tensor.Tensor) error) error {
				for _, batch := range batches {
					_ = add(batch) // a failure counts even if it is ignored
				}
				return failure
			})
		}
	}
	for _, c := range []struct {
		name, want string
		write      func(string) error
	}{
		{"a.txt", "ends in .npy, .npz", write(Named{"x", x})},
		{"a.npy", "one tensor, not 2", write(Named{"x", x}, Named{"y", x})},
		{"a.npy", "zero byte", write(Named{"x", tensor.Scalar("a\x00")})},
		{"a.NPZ", "two tensors", write(Named{"x", x}, Named{"x", x})},
		{"a.NPZ", "not text", write(Named{"\xff", x})},
		{"a.pb", "nil", write(Named{"x", nil})},
		{"a.pb", "released", write(Named{"x", released})},
		{"a.safetensors", "reserves", write(Named{"__metadata__", x})},
		{"a.pb", "ends in .npy", rows(nil, x)},
		{"a.npy", "stopped", rows(errors.New("stopped"), x)},
		{"a.npy", "cannot add float32[2] to float32[1, 2]", rows(nil, x, x.Reshape(2), x)},
		{"a.npy", "no rows", rows(nil, tensor.Scalar(true))},
	} {
		path := filepath.Join(dir, c.name)
		must(0, os.WriteFile(path, []byte("old"), 0o600))
		refused(t, c.write(path), c.want)
		if string(must(os.ReadFile(path))) != "old" || len(must(os.ReadDir(dir))) != 1 {
			t.Errorf("%s: the folder changed", c.want)
		}
		must(0, os.Remove(path))
	}
}

func TestWriteRowsEqualsWrite(t *testing.T) {
	path, all := filepath.Join(t.TempDir(), "rows.npy"), tensor.Zeros(tensor.Float32, 12345, 3)
	randomize(rand.New(rand.NewPCG(3, 4)), all)
	must(0, WriteRows(path, func(add func(*tensor.Tensor) error) error {
		return errors.Join(add(all.Slice(0, 0)), add(all.Slice(0, 7)), add(all.Slice(7, 12345)))
	}))
	if string(must(os.ReadFile(path))) != string(encoded(NPY, Named{Tensor: all})) {
		t.Error("the files differ")
	}
	must(0, WriteRows(path, func(func(*tensor.Tensor) error) error { return nil }))
	if got := must(Read(path)).Tensors[0].Tensor; !equal(got, tensor.Zeros(tensor.Float32, 0)) {
		t.Errorf("with no rows, got %v", got)
	}
}
