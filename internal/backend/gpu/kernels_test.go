package gpu_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/gguftest"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/tensor"
)

var reached = map[string]string{
	"MatMul": "gemm", "Conv": "implicit gemm", "Depthwise": "direct", "Winograd": "implicit gemm",
	"Pointwise": "implicit gemm", "ConvTranspose": "implicit gemm", "Pool": "pool", "Chain": "element-wise",
	"Softmax": "softmax", "Norm": "norm", "Reduce": "reduce", "Attention": "attention", "Resize": "resize",
	"Copy": "copy", "WeightOnly": "gemm", "Conversion": "element-wise", "FilterGradient": "filter gradient",
	"Unpool": "pool gradient", "NormGradient": "reduce", "AttentionGradient": "gemm",
	"PackedAttention": "sequence attention", "PagedAttention": "write pages", "Rotary": "rotary",
	"SequenceConv": "sequence convolution", "DeltaRule": "delta rule",
}

// The sweeps are short, since each new chain is a compilation. -parity.cases makes them longer.
func TestKernels(t *testing.T) {
	place := onGPU(t)
	families := maps.Clone(parity.Kernels)
	maps.Copy(families, parity.CarriedKernels)
	for _, family := range slices.Sorted(maps.Keys(families)) {
		t.Run(family, func(t *testing.T) {
			ran := parity.Sweep(t, place, 12, families[family])
			if !slices.ContainsFunc(ran, func(name string) bool { return strings.HasPrefix(name, reached[family]) }) {
				t.Errorf("no case ran %q, only %q", reached[family], ran)
			}
		})
	}
}

func TestRandomGraphsOnGPU(t *testing.T) { parity.Sweep(t, onGPU(t), 12, parity.Tangle) }

type value = *graph.Value

// whole makes integers from -n up to n out of random floats.
func whole(c *parity.Case, dtype tensor.DType, n float64, dims ...any) value {
	return c.Cast(c.Apply(ops.Floor, c.Scale(c.Input(dims...), n*0.999)), dtype)
}

// others cover what the shared sweeps leave out.
var others = map[string]func(c *parity.Case){
	"functions": func(c *parity.Case) {
		x := c.Input(9, 10)
		var functions []ops.Unary
		for fn := range ops.Functions {
			partial := fn == ops.Log || fn == ops.Log1p || fn == ops.Sqrt ||
				fn == ops.Acosh || fn == ops.Atanh || fn == ops.Reciprocal
			if !partial {
				functions = append(functions, ops.Unary{Fn: fn, Alpha: 0.25, Beta: 0.5})
			}
		}
		each(c, functions, x)
		shifted := c.Op(ops.Unary{Fn: ops.Affine, Alpha: 1, Beta: 3}, x)
		each(c, []ops.Unary{
			{Fn: ops.Log}, {Fn: ops.Log1p}, {Fn: ops.Sqrt}, {Fn: ops.Acosh}, {Fn: ops.Reciprocal},
		}, shifted)
		c.Output(c.Apply(ops.Atanh, c.Scale(x, 0.5)))
	},
	"float pairs": func(c *parity.Case) {
		x, y := c.Input(9, 10), c.Op(ops.Unary{Fn: ops.Affine, Alpha: 0.125, Beta: -0.375}, c.Input(10))
		each(c, []ops.Binary{ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Mod, ops.Rem, ops.Max, ops.Min, ops.PRelu}, x, y)
		each(c, []ops.Compare{ops.Equal, ops.NotEqual, ops.Less, ops.LessOrEqual}, x, c.Input(9, 1))
		c.Output(c.Op(ops.Pow, y, whole(c, tensor.Float32, 3, 9, 10)))
	},
	"integers": func(c *parity.Case) {
		for _, dtype := range []tensor.DType{tensor.Int8, tensor.Uint32} {
			x := c.Cast(whole(c, tensor.Int64, 300, 9, 10), dtype)
			odd := c.Op(ops.Or, c.Cast(whole(c, tensor.Int64, 5, 10), dtype), ops.Scalar(dtype, 1))
			each(c, []ops.Binary{
				ops.Add, ops.Sub, ops.Mul, ops.Div, ops.Mod, ops.Rem, ops.Max, ops.Min, ops.PRelu,
				ops.And, ops.Xor, ops.ShiftLeft, ops.ShiftRight,
			}, x, odd)
			each(c, []ops.Unary{{Fn: ops.Neg}, {Fn: ops.Abs}, {Fn: ops.Sign}, {Fn: ops.Square}}, x)
			c.Output(c.Reduce(ops.Maximum, x, 0), c.Reduce(ops.Mean, x, 1))
			c.Output(c.Op(ops.CumSum{Reverse: true}, x, ops.Ints(1)))
		}
	},
	"search": func(c *parity.Case) {
		x := whole(c, tensor.Float32, 2, 3, 700, 5)
		c.Output(c.Op(ops.ArgMax{Axis: 1}, x), c.Op(ops.ArgMax{Axis: 1, Least: true, Last: true}, x))
		c.Output(c.Op(ops.ArgMax{Axis: 2}, x))
		c.Output(c.Op(ops.CumSum{Exclusive: true}, x, ops.Ints(1)))
	},
	"top-k": func(c *parity.Case) {
		// The quotients have ties, NaN and -0.
		x := c.Op(ops.Div, whole(c, tensor.Float32, 40, 2, 5000, 3), whole(c, tensor.Float32, 2, 5000, 3))
		for _, k := range []int{1, 300} {
			c.Output(c.Node(ops.TopK{Axis: 1}, x, ops.Ints(k))[1])
			c.Output(c.Node(ops.TopK{Axis: 1, Least: true}, x, ops.Ints(k))[1])
		}
		c.Output(c.Node(ops.TopK{Axis: -1}, c.Input(7, 900), ops.Ints(900))...)
	},
	"long rows, with prologues": func(c *parity.Case) {
		x := c.Input(c.Symbol(1, 3, 19, 40), 4203)
		normed := c.Op(ops.Norm{Axes: 1, Epsilon: 1e-5, RMS: true}, x, c.Weights(4203))
		halves := c.Node(ops.Split{Axis: 1, Parts: 2}, c.Scale(c.Op(ops.MatMul{}, normed, c.Weights(4203, 38)), 0.05))
		gated := c.Mul(c.Apply(ops.Silu, halves[0]), halves[1])
		c.Output(c.Op(ops.MatMul{TransposeB: true}, gated, c.Weights(21, 19)))
	},
	"indices": func(c *parity.Case) {
		x, few, tuples := c.Input(4, 6, 5), whole(c, tensor.Int64, 4, 3, 9, 4), whole(c, tensor.Int64, 4, 4, 7, 2)
		c.Output(c.Op(ops.Gather{Axis: 1}, x, few), c.Op(ops.GatherElements{Axis: 1}, x, few))
		c.Output(c.Op(ops.GatherND{}, x, tuples), c.Op(ops.GatherND{Batch: 1}, x, tuples))
		for _, how := range []ops.Scattering{{}, {Combine: true, By: ops.Add}, {Combine: true, By: ops.Max}} {
			c.Output(c.Op(ops.ScatterElements{Axis: 1, Scattering: how}, x, few, c.Input(3, 9, 4)))
			c.Output(c.Op(ops.ScatterND{Scattering: how}, x, tuples, c.Input(4, 7, 5)))
		}
	},
	"long sums": func(c *parity.Case) {
		x := c.Op(ops.Unary{Fn: ops.Affine, Alpha: 1e-6, Beta: 1.1}, c.Input(400_000, 3))
		c.Output(c.Reduce(ops.Mean, x, 0), c.Reduce(ops.Mean, x, 0, 1), c.Op(ops.CumSum{}, x, ops.Ints(0)))
		scatterMax := ops.ScatterND{Scattering: ops.Scattering{Combine: true, By: ops.Max}}
		c.Output(c.Op(scatterMax, c.Input(4), whole(c, tensor.Int64, 4, 70_000, 1), c.Input(70_000)))
	},
	"made": func(c *parity.Case) {
		x := c.Input(c.Symbol(70, 300))
		c.Output(c.Op(ops.Range{}, ops.Ints(5), c.Dim(x, 0), ops.Ints(3)))
		c.Output(c.Op(ops.Random{DType: tensor.Float32}, c.Shape(x), ops.Ints(-7)))
	},
	"pads": func(c *parity.Case) {
		for mode := ops.PadConstant; mode <= ops.PadWrap; mode++ {
			pads := ops.Ints(7, 2, -1, -1, 0, 9)
			c.Output(c.Op(ops.Pad{Mode: mode}, c.Input(3, 1, 5), pads, ops.Scalar(tensor.Float32, 2)))
		}
	},
	"gradients of wide and narrow filters": func(c *parity.Case) {
		x, conv := c.Input(3, 17, 16, 4), ops.Conv{Groups: 2}
		for _, outputs := range []int{4, 18} {
			c.Output(c.Op(ops.FilterGradient{Conv: conv}, x, c.Input(3, 15, 15, outputs), ops.Ints(outputs, 2, 3, 2)))
		}
	},
}

// each applies some operators to inputs of [9, 10], each to a column of its own. They
// make few chains, since a compilation takes longer than a case.
func each[T graph.Op](c *parity.Case, operators []T, in ...value) {
	for chunk := range slices.Chunk(operators, 9) {
		operands := append(slices.Clone(in), ops.Filled(tensor.Float32, []int64{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}, 10))
		for i := range chunk {
			operands = append(operands, ops.Scalar(tensor.Float32, float64(i)))
		}
		chain, dtype, y := ops.Chain{}, in[0].DType, 0
		link := func(op graph.Op, args ...int) int {
			_, compares := op.(ops.Compare)
			result := generic.Pick(compares, tensor.Bool, dtype)
			chain.Links = append(chain.Links, ops.Link{Op: op, Args: args, DType: result})
			return len(operands) + len(chain.Links) - 1
		}
		for i, op := range chunk {
			result := link(ops.Cast{To: dtype}, link(op, ops.Sequence(len(in))...))
			y = link(ops.Where{}, link(ops.Equal, len(in), len(in)+1+i), result, y)
		}
		c.Output(c.Op(chain, operands...))
	}
}

func TestOtherKernels(t *testing.T) {
	place := onGPU(t)
	for _, name := range slices.Sorted(maps.Keys(others)) {
		t.Run(name, func(t *testing.T) {
			ran := parity.Sweep(t, place, 1, others[name])
			if slices.ContainsFunc(ran, func(kernel string) bool { return strings.HasSuffix(kernel, "on the CPU") }) {
				t.Errorf("the CPU did some of the work: %q", ran)
			}
		})
	}
}

// blocks returns seeded weights that are stored in one of GGUF's formats.
func blocks(c *parity.Case, format quant.Format, outputs, inputs int) value {
	file := (&gguftest.File{Tensors: []*gguftest.Tensor{
		gguftest.Floats("w", make([]float32, outputs*inputs), outputs, inputs),
	}}).SeedBlocks(format)
	data := file.Tensor("w").Data
	return c.Op(ops.DecodeBlocks{Format: format}, graph.Const(graph.ArrayOf(data, outputs, len(data)/outputs)))
}

func TestEveryFormatOfBlocks(t *testing.T) {
	place := onGPU(t)
	for _, format := range quant.Formats {
		const outputs, inputs = 19, 512
		ran := parity.Sweep(t, place, 1, func(c *parity.Case) {
			weights := blocks(c, format, outputs, inputs)
			c.Output(c.Op(ops.MatMul{TransposeB: true}, c.Input(9, inputs), weights))
			if format == quant.Q4_K { // the other ways read a matrix by the same function
				c.Output(c.Op(ops.MatMul{TransposeB: true}, c.Input(40, inputs), weights))
				c.Output(c.Op(ops.MatMul{}, c.Input(3, outputs), weights))
				ids := c.Cast(c.Apply(ops.Abs, c.Scale(c.Input(5), 18)), tensor.Int64)
				c.Output(c.Op(ops.Gather{IDs: true}, weights, ids))
			}
		})
		if slices.ContainsFunc(ran, func(kernel string) bool { return strings.HasSuffix(kernel, "on the CPU") }) {
			t.Errorf("%v: the CPU did some of the work: %q", format, ran)
		}
	}
}

func TestUnsoundOffsetsAreReported(t *testing.T) {
	for _, offsets := range [][]int{{0, 9, 4, 6}, {1, 2, 3, 6}, {0, 2, 3, 1 << 30}, {0, -5, 3, 6}, {0}} {
		c := parity.NewCase(1)
		x := c.Input(6, 2, 4)
		c.Output(c.Op(ops.SequenceAttention{Scale: 1}, x, x, x, ops.Ints(offsets...), ops.Ints(offsets...)))
		plan, err := exec.NewPlan(c.Graph(), parity.Config(t, onGPU(t), 1))
		check(t, err)
		frame := plan.Acquire()
		frame.In, _ = c.Data(0)
		wantError(t, frame.Run(t.Context()), "do not fit the tokens")
		plan.Release(frame)
		plan.Close()
	}
}
