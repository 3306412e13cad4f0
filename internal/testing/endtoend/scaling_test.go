package endtoend_test

import (
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func compiled(t testing.TB, build func(x *expr.Var) *expr.Var, dims ...int) *skiff.Model {
	t.Helper()
	ex, err := expr.NewExecutor(expr.LazyFull)
	check(t, err)
	x := ex.Input(tensor.Float32, dims...).Named("x")
	model, err := expr.Compile([]*expr.Var{x}, []*expr.Var{build(x)}, skiff.WithThreads(1))
	check(t, err)
	return model
}

func TestAttentionMemoryIsLinear(t *testing.T) {
	allocated := func(tokens int) float64 {
		model := compiled(t, func(x *expr.Var) *expr.Var {
			return expr.MatMul(expr.Softmax(expr.MatMul(x, expr.Transpose(x, 0, 2, 1)), -1), x)
		}, 1, -1, 8)
		inputs := map[string]*tensor.Tensor{"x": tensor.Zeros(tensor.Float32, 1, tokens, 8)}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := model.Run(t.Context(), inputs)
		check(t, err)
		runtime.ReadMemStats(&after)
		return float64(after.TotalAlloc - before.TotalAlloc)
	}
	if testing.Short() {
		t.Skip("slow on the portable kernels")
	}
	short, long := allocated(512), allocated(5120)
	t.Logf("%.0f bytes at 512 tokens, and %.0f at 5,120", short, long)
	if long > 10.5*short {
		t.Error("memory grows faster than the tokens")
	}
}

// ratio reports the median of the time of one job over that of another, run in turns.
func ratio(b *testing.B, unit string, prepare, over, under func()) {
	b.Helper()
	var ratios []float64
	timed := func(job func()) float64 {
		start := time.Now()
		job()
		return time.Since(start).Seconds()
	}
	for b.Loop() {
		prepare()
		ratios = append(ratios, timed(over)/timed(under))
	}
	slices.Sort(ratios)
	b.ReportMetric(ratios[len(ratios)/2], unit)
}

func runner(b *testing.B, model *skiff.Model, inputs map[string]*tensor.Tensor) func() {
	return func() {
		_, err := model.Run(b.Context(), inputs)
		check(b, err)
	}
}

func BenchmarkNewShape(b *testing.B) {
	model, err := skiff.Load(filepath.Join(testenv.Models(b), "minilm"), skiff.WithThreads(1))
	check(b, err)
	on := func(tokens int) func() {
		ones := tensor.Of(slices.Repeat([]int64{1}, tokens), 1, tokens)
		inputs := map[string]*tensor.Tensor{"input_ids": ones, "attention_mask": ones, "token_type_ids": ones}
		return runner(b, model, inputs)
	}
	for _, tokens := range []int{16, 128} {
		b.Run(fmt.Sprint(tokens), func(b *testing.B) { ratio(b, "new/repeated", on(tokens-1), on(tokens), on(tokens)) })
	}
}

func BenchmarkDenormals(b *testing.B) {
	weights := func(dims ...int) *expr.Var { return expr.Mul(expr.RandomUniform(1, dims...), 0.01) }
	model := compiled(b, func(x *expr.Var) *expr.Var {
		padded := expr.Window{Pads: []int{1}}
		x = expr.Silu(expr.Conv(x, weights(32, 32, 3, 3), expr.ConvOptions{Window: padded}))
		x = expr.Conv(x, weights(32, 1, 3, 3), expr.ConvOptions{Window: padded, Groups: 32})
		return expr.Gelu(expr.Mul(expr.MatMul(x, weights(64, 64)), x))
	}, 1, 32, 64, 64)
	on := func(value float32) func() {
		x := tensor.Of(slices.Repeat([]float32{value}, 32*64*64), 1, 32, 64, 64)
		return runner(b, model, map[string]*tensor.Tensor{"x": x})
	}
	ratio(b, "denormal/normal", func() {}, on(1000*math.SmallestNonzeroFloat32), on(1))
}

// graphsOf returns models of about n nodes, each of a form that strains another part of the compiler.
func graphsOf(n int) map[string]func() []byte {
	v := func(i int) string { return fmt.Sprint("v", i) }
	chain := func(nodes int, link func(i int, from, to string) []onnxtest.Part) func() []byte {
		return func() []byte {
			parts := []onnxtest.Part{input("v0", "n", 8), weight("axis", ints(1))}
			for i := range n / nodes {
				parts = append(parts, link(i, v(i), v(i+1))...)
			}
			return modelOf(v(n/nodes), parts...)
		}
	}
	wide := func(finish func(names string) ([]onnxtest.Part, string)) func() []byte {
		return func() []byte {
			parts, names := []onnxtest.Part{input("v0", "n", 8)}, []string{}
			for i := 1; i <= n; i++ {
				parts, names = append(parts, node("Elu", "v0", v(i), attr("alpha", float64(i)))), append(names, v(i))
			}
			last, outputs := finish(strings.Join(names, " "))
			return modelOf(outputs, append(parts, last...)...)
		}
	}
	type parts = []onnxtest.Part
	return map[string]func() []byte{
		"element-wise": chain(1, func(_ int, from, to string) parts { return parts{node("Tanh", from, to)} }),
		"layers": chain(4, func(i int, from, to string) parts {
			return parts{
				weight("w"+to, random(i, 8, 8)), node("MatMul", from+" w"+to, "a"+to),
				node("Relu", "a"+to, "b"+to), node("Add", "b"+to+" "+from, "c"+to), node("Softmax", "c"+to, to),
			}
		}),
		"shapes": chain(4, func(_ int, from, to string) parts {
			return parts{
				node("Shape", from, "a"+to), node("Transpose", from, "b"+to),
				node("Neg", "b"+to, "c"+to), node("Reshape", "c"+to+" a"+to, to),
			}
		}),
		"open sizes": chain(4, func(_ int, from, to string) parts {
			return parts{
				node("ReduceSum", from+" axis", "a"+to, attr("keepdims", 0)),
				node("Cast", "a"+to, "b"+to, attr("to", 9)),
				node("Compress", from+" b"+to, "c"+to, attr("axis", 0)),
				node("Cos", "c"+to, to),
			}
		}),
		"skips": chain(2, func(i int, from, to string) parts {
			return parts{node("Softmax", from, "a"+to), node("Add", "a"+to+" "+v(max(min(i, n/2-1-i), 0)), to)}
		}),
		"ports": func() []byte {
			all, outputs := parts{}, []string{}
			for i := range n {
				all, outputs = append(all, input(v(i), "n", 8), node("Neg", v(i), "y"+v(i))), append(outputs, "y"+v(i))
			}
			return modelOf(strings.Join(outputs, " "), all...)
		},
		"concat": wide(func(names string) (parts, string) {
			return parts{node("Concat", names, "y", attr("axis", 1))}, "y"
		}),
		"sum":     wide(func(names string) (parts, string) { return parts{node("Sum", names, "y")}, "y" }),
		"outputs": wide(func(names string) (parts, string) { return nil, names }),
	}
}

// BenchmarkGraphSize loads, compiles and runs once.
func BenchmarkGraphSize(b *testing.B) {
	for _, form := range slices.Sorted(maps.Keys(graphsOf(0))) {
		for _, n := range []int{5_000, 50_000} {
			b.Run(fmt.Sprint(form, "/", n), func(b *testing.B) {
				data := graphsOf(n)[form]()
				for b.Loop() {
					model, err := skiff.LoadBytes(data)
					check(b, err)
					inputs := tensors{}
					for _, port := range model.Inputs() {
						inputs[port.Name] = random(1, 2, 8)
					}
					runner(b, model, inputs)()
				}
			})
		}
	}
}
