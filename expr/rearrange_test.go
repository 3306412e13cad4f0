package expr_test

import (
	"math"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// The results are those of NumPy's functions of the same names.
func TestRearranging(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		x := inputOf(t, ex, tensor.Of([]float32{1, 2, 3, 4, 5, 6}, 2, 3))
		holds(t, expr.Roll(x, 1, -1), 3, 1, 2, 6, 4, 5)
		holds(t, expr.Roll(x, -7, 0), 4, 5, 6, 1, 2, 3)
		holds(t, expr.Roll(expr.Slice(x, 0, 0, 1), 2, 1))
		holds(t, expr.Repeat(x, 2, 0), 1, 2, 3, 1, 2, 3, 4, 5, 6, 4, 5, 6)
		holds(t, expr.Repeat(x, 2, -1), 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6)
		holds(t, expr.Repeat(x, 0, 1))
		holds(t, expr.Diagonal(x, 0), 1, 5)
		holds(t, expr.Diagonal(x, 2), 3)
		holds(t, expr.Diagonal(x, -1), 4)
		holds(t, expr.Diagonal(x, math.MinInt))
		holds(t, expr.Diagonal(expr.Reshape(x, 3, 1, 2), 1), 2, 4, 6)
		holds(t, expr.Diag(expr.Diagonal(x, 1)), 2, 0, 0, 6)
		holds(t, expr.Triu(x, 1), 0, 2, 3, 0, 0, 6)
		holds(t, expr.Tril(x, 0), 1, 0, 0, 4, 5, 0)
		holds(t, expr.Tril(x, math.MaxInt), 1, 2, 3, 4, 5, 6)
		holds(t, expr.FloorDiv(x, -2), -1, -1, -2, -2, -3, -3)
		says(t, expr.Try(func() { expr.Triu(expr.Reshape(x, 6), 0) }), "want at least 2 dimensions")
	})
}

func TestSizesThatAreKnownOnlyAtRunTime(t *testing.T) {
	ex := executor(t, expr.LazyFull)
	x := ex.Input(tensor.Float32, -1).Named("x")
	length := expr.Dim(x, 0)
	firstHalf := expr.SliceAt(x, 0, expr.FloorDiv(length, 2), 0)
	equal(t, expr.Range(0, expr.FloorDiv(expr.Dim(ex.Input(tensor.Float32, 9), 0), 2), 1).Shape(), tensor.ShapeOf(4))
	positives := expr.Range(0, expr.Sum(expr.Greater(x, 0)), 1)
	parts := []*expr.Var{firstHalf, expr.Cast(positives, tensor.Float32), expr.Roll(x, 1, 0)}
	model, err := expr.Compile([]*expr.Var{x}, []*expr.Var{expr.Concat(parts, 0).Named("y")})
	check(t, err)
	defer model.Close()
	for _, test := range [][2][]float32{
		{{5, -6, 7}, {5, 0, 1, 7, 5, -6}},
		{{-1, -2, -3, -4}, {-1, -2, -4, -1, -2, -3}},
	} {
		outputs, err := model.Run(t.Context(), map[string]*tensor.Tensor{"x": list(test[0]...)})
		check(t, err)
		same(t, floats(outputs["y"]), test[1]...)
	}
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		x := inputOf(t, ex, list(3, 4, 5))
		holds(t, expr.SliceAt(x, expr.ArgMin(x, 0), -1, 0), 3, 4)
		holds(t, expr.Range(expr.Min(x), 4, 0.5), 3, 3.5)
		holds(t, expr.SliceAt(x, expr.Const(tensor.Scalar[uint8](1)), expr.End, 0), 4, 5)
		holds(t, expr.SliceAt(x, 1, expr.Const(tensor.Scalar[uint64](math.MaxUint64)), 0), 4, 5)
		holds(t, expr.Range(0, 2.5, 1), 0, 1, 2)
	})
}

func TestFourierTransforms(t *testing.T) {
	inEveryMode(t, func(t *testing.T, ex *expr.Executor) {
		near := func(got *expr.Var, want []float32, dims ...int) {
			t.Helper()
			testenv.Near(t, "the result", eval(t, got), tensor.Of(want, dims...), 1e-6)
		}
		// The powers of -i weigh the four samples.
		x := inputOf(t, ex, list(1, 2, 3, 4))
		near(expr.RFFT(x, -1), []float32{10, 0, -2, 2, -2, 0}, 3, 2)
		near(expr.IRFFT(expr.RFFT(x, 0), 4, -1), []float32{1, 2, 3, 4}, 4)
		pairs := expr.Reshape(x, 2, 2)
		near(expr.FFT(pairs, -1), []float32{4, 6, -2, -2}, 2, 2)
		near(expr.IFFT(pairs, 0), []float32{2, 3, -1, -1}, 2, 2)
		near(expr.STFT(x, expr.Const(list(1, 10)), 2), []float32{21, 0, -19, 0, 43, 0, -37, 0}, 2, 2, 2)
		says(t, expr.Try(func() { expr.FFT(x, 0) }), "use RFFT")
	})
}
