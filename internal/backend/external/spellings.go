package external

import (
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/paddle"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// call is a node as one of Paddle's operators.
type call struct {
	operator string
	inputs   []input
	output   string
	// given are the attributes that do not have their defaults. More may depend on the
	// dimensions of the first input and of the output, which sized takes.
	given ops.Attrs
	sized func(x, y []int) ops.Attrs

	kernel backend.NamedKernel
}

// input puts one of a node's inputs in a slot.
type input struct {
	slot  string
	index int
}

// named returns a call whose slots take the node's first inputs in order.
func named(operator string, given ops.Attrs, output string, slots ...string) call {
	c := call{operator: operator, given: given, output: output}
	for i, slot := range slots {
		c.inputs = append(c.inputs, input{slot, i})
	}
	return c
}

func ofX(operator string, given ops.Attrs) call { return named(operator, given, "Out", "X") }

func ofXY(operator string, given ops.Attrs) call { return named(operator, given, "Out", "X", "Y") }

func (c call) with(sized func(x, y []int) ops.Attrs) call {
	c.sized = sized
	return c
}

func (c call) operands() []int { return generic.Map(c.inputs, func(in input) int { return in.index }) }

// attrs returns every attribute, as a kernel expects.
func (c call) attrs(x, y []int) ops.Attrs {
	given := ops.Attrs{}
	maps.Copy(given, c.given)
	if c.sized != nil {
		maps.Copy(given, c.sized(x, y))
	}
	all, err := paddle.Lookup(c.operator).Complete(given)
	graph.Check(err)
	return all
}

// spellings returns the operators that compute exactly what a node does. Its values are ranked.
func spellings(n *graph.Node) []call {
	if len(n.Out) != 1 {
		return nil
	}
	switch op := n.Op.(type) {
	case ops.Unary:
		return activation(op, n.In[0].DType)
	case ops.Binary:
		return arithmetic(op, n.In[0].DType)
	case ops.Compare:
		return []call{ofXY(comparisons[op], nil)}
	case ops.Where:
		return []call{{operator: "where", output: "Out", inputs: []input{{"X", 1}, {"Y", 2}, {"Condition", 0}}}}
	case ops.MatMul:
		return []call{
			ofXY("matmul_v2", ops.Attrs{"trans_y": op.TransposeB}),
			ofXY("matmul", ops.Attrs{"transpose_Y": op.TransposeB}),
		}
	case ops.Conv:
		return convolution(op, n)
	case ops.Pool:
		return pooling(op, n)
	case ops.Softmax:
		return []call{ofX(generic.Pick(op.Log, "log_softmax", "softmax"), ops.Attrs{"axis": op.Axis})}
	case ops.Norm:
		return layerNorm(op, n)
	case ops.Reduce:
		return reduction(op, n)
	}
	return movement(n)
}

var functions = map[ops.Function][]string{
	ops.Abs: {"abs"}, ops.Sign: {"sign"}, ops.Square: {"square"}, ops.Floor: {"floor"}, ops.Ceil: {"ceil"},
	ops.Reciprocal: {"reciprocal"}, ops.Sqrt: {"sqrt"}, ops.Exp: {"exp"}, ops.Log: {"log"}, ops.Log1p: {"log1p"},
	ops.Sin: {"sin"}, ops.Cos: {"cos"}, ops.Tan: {"tan"}, ops.Asin: {"asin"}, ops.Acos: {"acos"}, ops.Atan: {"atan"},
	ops.Sinh: {"sinh"}, ops.Cosh: {"cosh"}, ops.Tanh: {"tanh"}, ops.Erf: {"erf"}, ops.Sigmoid: {"sigmoid"},
	ops.Softsign: {"softsign"}, ops.Silu: {"silu", "swish"}, ops.Gelu: {"gelu"},
}

func activation(op ops.Unary, dtype tensor.DType) (calls []call) {
	if !dtype.IsFloat() {
		return nil
	}
	switch op.Fn {
	case ops.Clip:
		if op == ops.Relu {
			calls = append(calls, ofX("relu", nil))
		} else if op.Alpha == 0 && op.Beta == 6 {
			calls = append(calls, ofX("relu6", nil))
		}
		if op.Alpha <= op.Beta {
			calls = append(calls, ofX("clip", ops.Attrs{"min": op.Alpha, "max": op.Beta}))
		}
	case ops.GeluTanh:
		calls = append(calls, ofX("gelu", ops.Attrs{"approximate": true}))
	case ops.Neg:
		calls = append(calls, ofX("scale", ops.Attrs{"scale": -1.0}))
	case ops.Affine:
		calls = append(calls, ofX("scale", ops.Attrs{"scale": op.Alpha, "bias": op.Beta}))
	case ops.LeakyRelu:
		calls = append(calls, ofX("leaky_relu", ops.Attrs{"alpha": op.Alpha}))
	case ops.Elu:
		calls = append(calls, ofX("elu", ops.Attrs{"alpha": op.Alpha}))
	case ops.HardSigmoid:
		calls = append(calls, ofX("hard_sigmoid", ops.Attrs{"slope": op.Alpha, "offset": op.Beta}))
	case ops.HardSwish:
		if float32(op.Alpha) == 1.0/6 && op.Beta == 0.5 {
			calls = append(calls, ofX("hard_swish", nil))
		}
	}
	for _, name := range functions[op.Fn] {
		calls = append(calls, ofX(name, nil))
	}
	return calls
}

var (
	binaries = map[ops.Binary]string{
		ops.Add: "elementwise_add", ops.Sub: "elementwise_sub", ops.Mul: "elementwise_mul", ops.Div: "elementwise_div",
		ops.Pow: "elementwise_pow", ops.Max: "elementwise_max", ops.Min: "elementwise_min",
	}
	comparisons = map[ops.Compare]string{
		ops.Equal: "equal", ops.NotEqual: "not_equal", ops.Less: "less_than", ops.LessOrEqual: "less_equal",
	}
	reductions = map[ops.Reduction]string{
		ops.Sum: "reduce_sum", ops.Mean: "reduce_mean", ops.Product: "reduce_prod",
		ops.Maximum: "reduce_max", ops.Minimum: "reduce_min",
	}
)

// arithmetic leaves out the operators that libraries do not agree on for integers.
func arithmetic(op ops.Binary, dtype tensor.DType) []call {
	if binaries[op] == "" || dtype == tensor.Bool || !dtype.IsFloat() && (op == ops.Div || op == ops.Pow) {
		return nil
	}
	return []call{ofXY(binaries[op], nil)}
}

func layerNorm(op ops.Norm, n *graph.Node) []call {
	x := n.In[0]
	begin := x.Rank() - op.Axes
	isUnfit := func(v *graph.Value) bool { return v.Rank() != 1 || !v.Size().Equal(graph.Product(x.Dims[begin:])) }
	const mostEpsilon = 1e-3 // that Paddle takes
	if op.RMS || begin == 0 || float32(op.Epsilon) > mostEpsilon || slices.ContainsFunc(n.In[1:], isUnfit) {
		return nil
	}
	given := ops.Attrs{"begin_norm_axis": begin, "epsilon": op.Epsilon}
	return []call{named("layer_norm", given, "Y", []string{"X", "Scale", "Bias"}[:len(n.In)]...)}
}

func reduction(op ops.Reduce, n *graph.Node) []call {
	axes, known := ops.Sequence(n.In[0].Rank()), true
	if len(n.In) > 1 {
		axes, known = n.In[1].Ints()
	}
	if !known || len(axes) == 0 || !n.In[0].DType.IsFloat() {
		return nil
	}
	return []call{ofX(reductions[op.Fn], ops.Attrs{"dim": axes, "keep_dim": op.Keep})}
}

// movement spells the operators that only move elements. The shapes say how.
func movement(n *graph.Node) []call {
	repeats := func(attribute string) func(x, y []int) ops.Attrs {
		return func(x, y []int) ops.Attrs {
			times := slices.Clone(y)
			for i, length := range x {
				times[len(y)-len(x)+i] /= max(length, 1)
			}
			return ops.Attrs{attribute: times}
		}
	}
	toShape := func(_, y []int) ops.Attrs { return ops.Attrs{"shape": y} }
	if n.Out[0].Rank() == 0 {
		return nil
	}
	tilings := []call{ofX("tile", nil).with(repeats("repeat_times"))}
	if n.In[0].Rank() == n.Out[0].Rank() {
		tilings = append(tilings, ofX("expand", nil).with(repeats("expand_times")))
	}
	switch op := n.Op.(type) {
	case ops.Tile:
		return tilings
	case ops.Expand:
		return append([]call{ofX("expand_v2", nil).with(toShape)}, tilings...)
	case ops.Relabeling:
		return []call{ofX("reshape2", nil).with(toShape)}
	case ops.Transpose:
		return []call{ofX("transpose2", ops.Attrs{"axis": op.Order(n.In[0].Rank())})}
	case ops.Concat:
		return []call{named("concat", ops.Attrs{"axis": op.Axis}, "Out", slices.Repeat([]string{"X"}, len(n.In))...)}
	}
	return nil
}
