package grad_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/grad"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

type value = *graph.Value

var b = &ops.Builder{}

// function makes some results of some inputs.
type function func(in []value) []value

// example is a function, and the shapes of inputs that are drawn from a range.
type example struct {
	name      string
	f         function
	shapes    [][]int
	low, high float64
	// fixed says that the gradient needs the shapes before the run.
	fixed bool
}

// weighted is a number that every element of every float result has its own share in.
func weighted(results []value) (total value) {
	for i, v := range results {
		if !v.DType.IsFloat() {
			continue
		}
		weights := b.Op(ops.Random{DType: tensor.Float32}, b.Shape(v), ops.Ints(i))
		sum := b.Op(ops.Reduce{Fn: ops.Sum}, b.Mul(b.Apply(ops.Sin, v), b.Cast(weights, v.DType)))
		if total != nil {
			sum = b.Add(total, b.Cast(sum, total.DType))
		}
		total = sum
	}
	return total
}

// gradients is the function that differentiates the weighted results of f.
func gradients(f function) function {
	return func(in []value) []value {
		total := weighted(f(in))
		found := grad.Pull([]value{total}, []value{ops.Scalar(total.DType, 1)}, in, nil)
		for i, v := range found {
			if v == nil {
				found[i] = grad.Zeros(b, in[i])
			}
		}
		return found
	}
}

// compiled returns f as a Go function. Open dimensions are each a symbol of their own.
func (e example) compiled(
	t *testing.T, f function, place device.Place, dtype tensor.DType, open bool,
) func([][]float64) [][]float64 {
	t.Helper()
	var frame *exec.Frame
	var err error
	func() {
		defer graph.Catch(&err)
		var scope graph.Scope
		var in []value
		for i, shape := range e.shapes {
			dims := graph.Dims(shape)
			if open && (i == 0 || !strings.Contains(e.name, "Conv")) {
				dims = graph.Unknowns(len(shape))
			}
			in = append(in, scope.Input("", graph.TensorType(dtype, dims...)))
		}
		var outputs []graph.Output
		for _, v := range f(in) {
			outputs = append(outputs, graph.Output{Value: v})
		}
		config := parity.Config(t, place, 1)
		plan, err := exec.NewPlan(compile.Optimize(graph.New(in, outputs), config), config)
		graph.Check(err)
		frame = plan.Acquire()
	}()
	if err != nil {
		t.Fatal(err)
	}
	return func(data [][]float64) (results [][]float64) {
		for i, shape := range e.shapes {
			frame.In[i] = *ops.Filled(dtype, data[i], shape...).Data
		}
		clear(frame.Out)
		if err := frame.Run(t.Context()); err != nil {
			t.Fatal(err)
		}
		areGradients := len(frame.Out) == len(e.shapes) && len(frame.Out[0].Dims) > 0
		for i := range frame.Out {
			if areGradients && !slices.Equal(frame.Out[i].Dims, e.shapes[i]) {
				t.Fatalf("gradient %d has the shape %v, want %v", i, frame.Out[i].Dims, e.shapes[i])
			}
			results = append(results, graph.Values[float64](&frame.Out[i]))
		}
		return results
	}
}

// check holds the gradients of f to central differences in float64.
func (e example) check(t *testing.T, f function, singleTolerance float64) {
	random, data := rand.New(rand.NewPCG(7, 7)), make([][]float64, len(e.shapes))
	for i, shape := range e.shapes {
		for range graph.Size(shape) {
			data[i] = append(data[i], float64(float32(e.low+(e.high-e.low)*random.Float64())))
		}
	}
	weightedSum := func(in []value) []value { return []value{weighted(f(in))} }
	total := e.compiled(t, weightedSum, device.Reference, tensor.Float64, false)
	want, largest := make([][]float64, len(data)), 1.0
	for i, elements := range data {
		for j, x := range elements {
			const step = 1e-6
			elements[j] = x + step
			above := total(data)[0][0]
			elements[j] = x - step
			want[i], elements[j] = append(want[i], (above-total(data)[0][0])/(2*step)), x
			largest = max(largest, math.Abs(want[i][j]))
		}
	}
	for _, way := range []struct {
		place     device.Place
		dtype     tensor.DType
		open      bool
		tolerance float64
	}{
		{device.Reference, tensor.Float64, false, 1e-6},
		{device.CPU, tensor.Float64, !e.fixed, 1e-6},
		{device.CPU, tensor.Float32, false, singleTolerance},
	} {
		near := func(x, y float64) bool { return math.Abs(x-y) <= way.tolerance*largest }
		for i, got := range e.compiled(t, gradients(f), way.place, way.dtype, way.open)(data) {
			if !slices.EqualFunc(got, want[i], near) {
				t.Fatalf("%v: gradient %d is\n%.6g, want\n%.6g", way, i, got, want[i])
			}
		}
	}
}

func TestGradientsAreFiniteDifferences(t *testing.T) {
	for i, e := range examples() {
		t.Run(fmt.Sprint(e.name, "/", i), func(t *testing.T) {
			t.Parallel()
			e.check(t, e.f, 2e-5)
			t.Run("second", func(t *testing.T) { e.check(t, gradients(e.f), 2e-4) })
		})
	}
}

// noGradient lists the operators that the table leaves out, by the reason.
var noGradient = map[string]string{
	"they give no floats, so nothing flows back": "ArgMax ChangeCase Compare DecodeImage Formula IntegerProduct " +
		"JoinText Length Lookup MatchText NonZero Shape SplitText Suppress Tokenize",
	"they take no floats": "DecodeBlocks Draw Fault NGrams OneHot Random",
	"only the compiler makes them": "Chain ChosenProduct EncodedProduct ExpandedDepthwise Fused Group " +
		"Prologued TiedRows WriteRotated",
	"only variants for inference have them": "SequenceAttention WritePages",
	"their own tests are in package op":     "Custom",
	"finite differences see through it":     "Detach",
	"they are parts of other operators":     "Bins",
	"to differentiate them is a clear error": "Append BitCast Collect Couple DynamicQuantize Entries Forest " +
		"DeltaRule ItemAt Mixture Quantize RoiAlign RoiPool SequenceConv Splice Zip",
}

func TestEveryOperatorIsInTheTableOrHasNoGradient(t *testing.T) {
	accounted := map[string]bool{}
	for _, e := range examples() {
		var scope graph.Scope
		var in []value
		for _, shape := range e.shapes {
			in = append(in, scope.Input("", graph.TensorType(tensor.Float64, graph.Dims(shape)...)))
		}
		// The gradients' own operators are checked by the second derivatives.
		for _, n := range graph.Between(nil, slices.Concat(e.f(in), gradients(e.f)(in))) {
			accounted[reflect.TypeOf(n.Op).Name()] = true
		}
	}
	known := append(testenv.OperatorTypes(t, "../ops", "Infer", "Run"), "Detach")
	for _, names := range noGradient {
		for _, name := range strings.Fields(names) {
			accounted[name] = true
			if !slices.Contains(known, name) {
				t.Errorf("%s is listed, but is no operator", name)
			}
		}
	}
	for _, name := range known {
		if !accounted[name] {
			t.Errorf("%s is neither in the table nor declared to have no gradient", name)
		}
	}
}

func TestAPathWithNoGradientIsAnError(t *testing.T) {
	one, code := ops.Scalar(tensor.Float32, 1), ops.Scalar(tensor.Uint8, 0)
	for name, f := range map[string]func(x value) value{
		"Quantize": func(x value) value {
			return b.Op(ops.Dequantize{}, b.Op(ops.Quantize{}, x, one, code), one, code)
		},
		"ItemAt": func(x value) value {
			return b.Op(ops.ItemAt{Item: x.Type}, b.Op(ops.Collect{Kind: graph.Sequence, Item: x.Type}, x), ops.Ints(0))
		},
	} {
		var err error
		func() {
			defer graph.Catch(&err)
			x := new(graph.Scope).Input("x", graph.TensorType(tensor.Float32))
			grad.Pull([]value{f(x), x}, []value{one, one}, []value{x}, nil)
		}()
		if err == nil || !strings.Contains(err.Error(), name+" has no gradient") {
			t.Errorf("%s: the error is %v", name, err)
		}
	}
}
