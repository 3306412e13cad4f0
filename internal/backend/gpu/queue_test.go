package gpu_test

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/expr"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/op"
	"github.com/skiff/skiff/tensor"
)

func onHost(t *testing.T, scope *op.Scope, name string) (*tensor.Tensor, error) {
	t.Helper()
	found, _ := scope.Get(name)
	return found.To(device.CPU)
}

func runOperator(t *testing.T, scope *op.Scope, place device.Place, name string, in op.Slots, out string) {
	t.Helper()
	o, err := op.Create(name, in, op.Slots{"Out": {out}}, nil)
	check(t, err)
	check(t, o.Run(t.Context(), scope, place))
}

func TestQueuedFailureStaysWithItsResults(t *testing.T) {
	place, scope := onGPU(t), op.NewScope()
	scope.Set("x", tensor.Of([]float32{1, -2, 3}, 3))
	scope.Set("good", tensor.Of([]int64{2, 1}, 2))
	scope.Set("bad", tensor.Of([]int64{0, 7}, 2))
	runOperator(t, scope, place, "gather", op.Slots{"X": {"x"}, "Index": {"bad"}}, "failed")
	runOperator(t, scope, place, "relu", op.Slots{"X": {"failed"}}, "after")
	runOperator(t, scope, place, "gather", op.Slots{"X": {"x"}, "Index": {"good"}}, "sound")
	const message = "index 7 is out of range for an axis of length 3"
	context, err := device.Get(place)
	check(t, err)
	wantError(t, context.Wait(t.Context()), message)
	check(t, context.Wait(t.Context()))
	for _, name := range []string{"failed", "after"} {
		_, err := onHost(t, scope, name)
		wantError(t, err, message)
	}

	runOperator(t, scope, place, "relu", op.Slots{"X": {"sound"}}, "after") // fills the tensor that failed
	got, err := onHost(t, scope, "after")
	check(t, err)
	testenv.Near(t, "after", got, tensor.Of([]float32{3, 0}, 2), 0)
}

func TestBadIndexIsBadInput(t *testing.T) {
	ex, err := expr.NewExecutor(expr.LazyFull)
	check(t, err)
	ids := ex.Input(tensor.Int64, -1).Named("ids")
	rows := expr.Gather(expr.Const(waves(100, 2)), ids, 0)
	model, err := expr.Compile([]*expr.Var{ids}, []*expr.Var{rows}, skiff.WithDevice(onGPU(t)))
	check(t, err)
	defer model.Close()
	_, err = model.Run(t.Context(), map[string]*tensor.Tensor{"ids": tensor.Of([]int64{-101}, 1)})
	if wantError(t, err, "expr.Gather: index -101 is out of range"); !errors.Is(err, skiff.ErrBadInput) {
		t.Errorf("%v is not bad input", err)
	}
	_, err = model.Run(t.Context(), map[string]*tensor.Tensor{"ids": tensor.Of([]int64{-100}, 1)})
	check(t, err)
}

func TestExhaustedMemory(t *testing.T) {
	place := newPlace(t, &spy{memory: 1 << 20}, nil)
	model := network(t, skiff.WithDevice(place))
	defer model.Close()
	_, err := model.Run(t.Context(), map[string]*tensor.Tensor{"x": waves(2000, 3, 6, 6)})
	if wantError(t, err, "out of device memory"); errors.Is(err, skiff.ErrBadInput) {
		t.Errorf("%v is blamed on the input", err)
	}
	testenv.Near(t, "a smaller batch", predict(t, model, 2), predict(t, network(t), 2), 1e-4)
	for range 8 { // forgotten tensors make room
		_, err := waves(100_000).To(place)
		check(t, err)
	}
}

func TestSelfCheckRefusesWrongResults(t *testing.T) {
	_, err := device.Get(newPlace(t, &spy{rewrite: strings.NewReplacer("erfc(", "erf(")}, nil))
	wantError(t, err, "failed its self-check, and will not be used: Gelu: element")
}

func TestProgramsAreCachedOnDisk(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("SKIFF_GPU_CACHE", folder)
	open := func() int {
		s := &spy{}
		_, err := device.Get(newPlace(t, s, nil))
		check(t, err)
		_, compilations := s.counts()
		return compilations
	}
	first := open()
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	if again := open(); first == 0 || len(files) != first || again != 0 {
		t.Fatalf("%d compilations left %d files, and then came %d more", first, len(files), again)
	}
	check(t, os.Truncate(files[0], 100))
	if n := open(); n != 1 {
		t.Errorf("one damaged file cost %d compilations", n)
	}
}

// slowLibrary multiplies on the host, by the definition of a [driver.Product].
type slowLibrary struct {
	*spy
	calls, narrow int
}

func (l *slowLibrary) Multiply(p driver.Product) (err error) {
	l.calls++
	factors := [...]tensor.DType{tensor.Float32, tensor.Float16, tensor.BFloat16}[p.Factors]
	if factors != tensor.Float32 {
		l.narrow++
	}
	read := func(dtype tensor.DType, m driver.Matrix, batch, count, length int) (all [][]float32) {
		for row := range count {
			stored := graph.NewArray(dtype, []int{length}, memory.DefaultBudget())
			err = cmp.Or(err, l.Read(stored.Bytes, m.Memory, m.Offset+dtype.Bits()/8*(batch*m.Next+row*m.Pitch)))
			widened := graph.Values[float64](&stored)
			all = append(all, generic.Map(widened, func(x float64) float32 { return float32(x) }))
		}
		return all
	}
	rows := func(m driver.Matrix, batch, count, length int) [][]float32 {
		return read(factors, m, batch, count, length)
	}
	for batch := range p.Batch {
		var at func(k, n int) float32
		if p.TransposeB {
			b := rows(p.B, batch, p.N, p.K)
			at = func(k, n int) float32 { return b[n][k] }
		} else {
			b := rows(p.B, batch, p.K, p.N)
			at = func(k, n int) float32 { return b[k][n] }
		}
		for m, a := range rows(p.A, batch, p.M, p.K) {
			y := make([]float32, p.N)
			if p.Accumulates {
				y = read(tensor.Float32, p.Y, batch, m+1, p.N)[m]
			}
			for n := range y {
				for k, x := range a {
					y[n] += x * at(k, n)
				}
			}
			err = cmp.Or(err, l.Write(p.Y.Memory, p.Y.Offset+4*(batch*p.Y.Next+m*p.Y.Pitch), memory.Cast[byte](y)))
		}
	}
	return err
}

func TestProductsGoToTheVendorsLibrary(t *testing.T) {
	library := &slowLibrary{spy: &spy{}}
	place := newPlace(t, library.spy, library)
	for _, family := range []string{"MatMul", "Conv", "Pointwise", "Attention"} {
		library.calls = 0
		if parity.Sweep(t, place, 6, parity.Kernels[family]); library.calls < 2 {
			t.Errorf("%s made %d calls", family, library.calls)
		}
	}
	// Weights of bfloat16 meet both parts of a split input.
	parity.Sweep(t, place, 1, func(c *parity.Case) {
		weights := ops.Filled(tensor.BFloat16, graph.Values[float64](c.Weights(140, 130).Data), 140, 130)
		c.Output(c.Op(ops.MatMul{TransposeB: true}, c.Input(40, 130), c.Cast(weights, tensor.Float32)))
	})
	if library.narrow == 0 {
		t.Error("no product had factors of 16 bits")
	}
	for _, isLow := range []bool{false, true} {
		library.calls, library.narrow = 0, 0
		parity.Sweep(t, place, 1, func(c *parity.Case) {
			const inputs = 64
			if isLow {
				c.Low(inputs)
			}
			product := c.Op(ops.MatMul{TransposeB: true}, c.Input(40, inputs), blocks(c, quant.Q4_0, 19, inputs))
			c.Output(c.Add(product, c.Weights(19)))
		})
		if want := generic.Pick(isLow, library.calls, 0); library.calls == 0 || library.narrow != want {
			t.Errorf("%d of %d products by blocks had factors of 16 bits, want %d", library.narrow, library.calls, want)
		}
	}
	library.narrow = 0
	low := network(t, skiff.WithDevice(place), skiff.WithPrecision(device.Low))
	defer low.Close()
	// Both sides have 11 bits.
	testenv.Near(t, "low precision", predict(t, low, 64), predict(t, network(t), 64), 8.0/(1<<11))
	if library.narrow != 2 {
		t.Errorf("at low precision, %d of the 2 products had factors of 16 bits", library.narrow)
	}
}
