package endtoend_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// Rows and columns of very different sizes must each keep about seven bits.
func TestLowPrecisionScalesEachRowAndColumn(t *testing.T) {
	t.Run("float32", func(t *testing.T) { checkLowProduct(t, tensor.Float32, 259, 0) })
	t.Run("bfloat16", func(t *testing.T) { checkLowProduct(t, tensor.BFloat16, 288, 0) })
	t.Run("float16, transposed", func(t *testing.T) { checkLowProduct(t, tensor.Float16, 256, 1) })
}

func checkLowProduct(t *testing.T, dtype tensor.DType, depth, transposed int) {
	const rows, columns = 7, 70
	random := rand.New(rand.NewPCG(1, 1))
	size := func(i int) float64 { return math.Pow(100, float64(i%3-1)) }
	x, w := make([]float32, rows*depth), make([]float32, depth*columns)
	for i := range x[:(rows-1)*depth] { // the last row stays zero
		x[i] = float32(random.NormFloat64() * size(i/depth))
	}
	for i := range w {
		w[i] = float32(random.NormFloat64() * size(i%columns))
	}
	stored := expr.Cast(expr.Const(tensor.Of(w, depth, columns)), dtype)
	weights, err := expr.Transpose(stored, transposed, 1-transposed).Eval(t.Context())
	check(t, err)
	data := onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, "rows", depth), onnxtest.OutputOf("y", nil),
		onnxtest.Initializer("stored", weights),
		onnxtest.Node("Transpose", "stored", "narrow", onnxtest.Attr("perm", []int{transposed, 1 - transposed})),
		onnxtest.Node("Cast", "narrow", "w", onnxtest.Attr("to", 1)), onnxtest.Node("MatMul", "x w", "y"))
	model, err := skiff.LoadBytes(data, skiff.WithPrecision(device.Low))
	check(t, err)
	defer model.Close()

	worst := 0.0
	for i, got := range tensor.Data[float32](run(t, model, tensors{"x": tensor.Of(x, rows, depth)})["y"]) {
		row, column, want := i/columns, i%columns, 0.0
		for k := range depth {
			want += float64(x[row*depth+k]) * float64(w[k*columns+column])
		}
		worst = max(worst, math.Abs(float64(got)-want)/(math.Sqrt(float64(depth))*size(row)*size(column)))
	}
	if !(0.002 < worst && worst < 0.06) {
		t.Errorf("the worst error is %v of a typical sum, want that of bfloat16 or of 8-bit codes", worst)
	}
}

// In GPT-2's last product, one input is hundreds of times the others, and its weights hardly differ.
func TestLowPrecisionKeepsLogitsBesideAnOutlier(t *testing.T) {
	const rows, depth, tokens, outlier = 3, 64, 600, 5
	random := rand.New(rand.NewPCG(1, 1))
	x, w := make([]float32, rows*depth), make([]float32, tokens*depth)
	for i := range x {
		x[i] = float32(random.NormFloat64() * generic.Pick(i%depth == outlier, 300.0, 1))
	}
	for i := range w {
		w[i] = float32(generic.Pick(i%depth == outlier, 0.3+random.NormFloat64()/1000, random.NormFloat64()/8))
	}
	for i := range w[:depth] { // a token with large weights must not spoil the others
		w[i] *= generic.Pick[float32](i == outlier, 1, 100)
	}
	for transposed := range 2 {
		given := expr.Const(tensor.Of(w, tokens, depth))
		stored, err := expr.Transpose(given, 1-transposed, transposed).Eval(t.Context())
		check(t, err)
		data := onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, "rows", depth), onnxtest.OutputOf("y", nil),
			onnxtest.Initializer("w", stored), onnxtest.Node("Gemm", "x w", "y", onnxtest.Attr("transB", transposed)))
		model, err := skiff.LoadBytes(data, skiff.WithPrecision(device.Low))
		check(t, err)
		for i, got := range tensor.Data[float32](run(t, model, tensors{"x": tensor.Of(x, rows, depth)})["y"]) {
			want := 0.0
			for k := range depth {
				want += float64(x[i/tokens*depth+k]) * float64(w[i%tokens*depth+k])
			}
			if i%tokens > 0 && math.Abs(float64(got)-want) > 0.06 { // the logits of a row are about 1 apart
				t.Fatalf("logit %d is %v, want %v", i, got, want)
			}
		}
		check(t, model.Close())
	}
}
