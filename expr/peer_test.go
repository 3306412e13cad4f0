package expr_test

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/skiff/skiff/expr" // the table reads as formulas
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func TestAgainstNumPy(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cases.npz")
	command := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/peer.py", path)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	file, err := tensorfile.Read(path)
	check(t, err)
	inEveryMode(t, func(t *testing.T, ex *Executor) {
		given, wanted := map[string]*Var{}, map[string]*tensor.Tensor{}
		for _, named := range file.Tensors {
			if named.Name[0] < 'a' {
				wanted[named.Name] = named.Tensor
				continue
			}
			given[named.Name] = inputOf(t, ex, named.Tensor)
			if named.Name == "m" {
				given["sequences"] = inputOf(t, ex, withLoD(t, named.Tensor, tensor.LoD{{0, 2, 2, 5}}))
			}
		}
		results := formulas(given)
		for name, build := range imageFormulas(given) {
			results[name] = build(given["image"])
			results[name+" in NHWC"] = ToLayout(build(ToLayout(given["image"], tensor.NHWC)), tensor.NCHW)
		}
		for name, want := range wanted {
			for _, name := range []string{name, name + " in NHWC"} {
				if got := results[name]; got != nil {
					testenv.Near(t, name, eval(t, got), want, 1e-5)
				} else if !strings.HasSuffix(name, "NHWC") {
					t.Errorf("no formula for %s", name)
				}
				delete(results, name)
			}
		}
		equal(t, len(results), 0)
	})
}

func formulas(given map[string]*Var) map[string]*Var {
	a, b, row, m, pos, unit := given["a"], given["b"], given["row"], given["m"], given["pos"], given["unit"]
	i := given["i"]
	j := given["j"]
	along := given["along"]
	tuples := given["tuples"]
	sequences := given["sequences"]
	q, k, v, seen := given["q"], given["k"], given["v"], given["seen"]
	top, _ := TopK(a, 2, 1)
	before, after := []int{1, 2}, []int{0, 3}
	return map[string]*Var{
		"Add": Add(a, b), "Sub": Sub(1, a), "Mul": Mul(a, 2.5), "Div": Div(a, row),
		"Mod": Mod(i, j), "Pow": Pow(pos, b),
		"Maximum": Maximum(a, b), "Minimum": Minimum(i, 2), "Clip": Clip(a, -0.5, 1),
		"Equal": Equal(i, 3), "NotEqual": NotEqual(i, j), "Less": Less(a, b), "LessEqual": LessEqual(i, j),
		"Greater": Greater(a, 0), "GreaterEqual": GreaterEqual(i, j), "IsNaN": IsNaN(Sqrt(a)),
		"And": And(i, j), "Or": Or(Less(a, b), Greater(a, 1)), "Xor": Xor(i, j), "Not": Not(seen),
		"Where": Where(Greater(a, b), row, 0), "Cast": Cast(Mul(a, 9), tensor.Int16),

		"Neg": Neg(i), "Abs": Abs(a), "Sign": Sign(a), "Square": Square(a), "Floor": Floor(a), "Ceil": Ceil(a),
		"Round": Round(Div(Cast(i, tensor.Float32), 2)), "Reciprocal": Reciprocal(pos), "Sqrt": Sqrt(pos),
		"Exp": Exp(a), "Log": Log(pos), "Log1p": Log1p(pos), "Sin": Sin(a), "Cos": Cos(a), "Tan": Tan(unit),
		"Asin": Asin(unit), "Acos": Acos(unit), "Atan": Atan(a), "Sinh": Sinh(a), "Cosh": Cosh(a), "Tanh": Tanh(a),
		"Erf": Erf(a), "Sigmoid": Sigmoid(a), "Softplus": Softplus(a),
		"Silu": Silu(a), "Gelu": Gelu(a), "Relu": Relu(i),
		"LeakyRelu": LeakyRelu(a, 0.1), "Elu": Elu(a, 0.7), "HardSwish": HardSwish(Mul(a, 3)),

		"Full": Full(tensor.Uint8, 7, 2, 3), "FullLike": FullLike(a, 0.5), "Arange": Arange(tensor.Float32, 0, 1, 0.1),
		"Linspace": Linspace(tensor.Float64, -1, 2, 7), "Eye": Eye(tensor.Int32, 2, 3),

		"Sum": Sum(a, 0, -1), "Sum.bool": Sum(seen), "Prod": Prod(a, 1), "Mean": Mean(i, 0), "Variance": Variance(a, 1),
		"Max": Max(a), "Min": Min(i, -1), "Any": Any(Greater(a, 1.5), 2), "All": All(seen, 0),
		"KeepDims": KeepDims(Sum, a, 0, -1),
		"ArgMax":   ArgMax(i, 1), "ArgMin": ArgMin(a, 0), "CumSum": CumSum(a, 1), "TopK": top,
		"Sort": Sort(a, -1), "ArgSort": ArgSort(i, 1), "NonZero": NonZero(seen),

		"MatMul": MatMul(a, m), "MatMul.vector": MatMul(row, m), "Einsum": Einsum("abc,adc->bd", a, b),
		"Attention":        Attention(q, k, v, AttentionOptions{}),
		"Attention.mask":   Attention(q, k, v, AttentionOptions{Mask: seen, Scale: 0.2}),
		"Attention.causal": Attention(q, k, v, AttentionOptions{Causal: true}),
		"Softmax":          Softmax(a, 1), "LogSoftmax": LogSoftmax(a, -1),
		"LayerNorm": LayerNorm(a, row, row, 1e-3), "RMSNorm": RMSNorm(a, row, 1e-3),

		"ToLayout": ToLayout(given["image"], tensor.NHWC), "ShapeOf": ShapeOf(a), "Reshape": Reshape(a, -1, 6),
		"Flatten": Flatten(a, 2), "Squeeze": Squeeze(b), "Unsqueeze": Unsqueeze(a, 0, -1), "Transpose": Transpose(a),
		"BroadcastTo": BroadcastTo(b, 2, 3, 2, 5), "Tile": Tile(b, Ints(2, 3)), "Tile.longer": Tile(row, Ints(2, 1, 3)),
		"Split": Split(a, []int{1, -1, 2}, 2)[1], "SplitEqual": SplitEqual(a, 2, 1)[1],
		"Concat": Concat([]*Var{a, b}, 1), "Stack": Stack([]*Var{a, pos}, -2),
		"Slice": Slice(a, 1, -1, 1), "SliceStep": SliceStep(a, 3, -End, -2, -1), "Flip": Flip(a, 0),
		"Pad": Pad(m, before, after, 7), "PadEdge": PadEdge(m, before, after),
		"PadReflect": PadReflect(m, before, after), "PadWrap": PadWrap(m, before, after),

		"Gather": Gather(a, tuples, 1), "GatherElements": GatherElements(a, along, 2), "GatherND": GatherND(a, tuples),
		"ScatterElements":    ScatterElements(a, along, Slice(a, 0, 2, 2), 2),
		"ScatterAddElements": ScatterAddElements(a, along, Slice(a, 0, 2, 2), 2),
		"ScatterND":          ScatterND(a, tuples, Squeeze(b)), "ScatterAddND": ScatterAddND(a, tuples, Squeeze(b)),
		"OneHot": OneHot(tuples, 4, tensor.Float32),

		"SequencePad": SequencePad(sequences, -1, 9), "SequenceUnpad": SequenceUnpad(a, []int{2, 0, 4}),
		"SequenceSoftmax":    SequenceSoftmax(sequences),
		"SequencePool.Sum":   SequencePool(sequences, SequenceSum),
		"SequencePool.Mean":  SequencePool(sequences, SequenceMean),
		"SequencePool.Sqrt":  SequencePool(sequences, SequenceSqrt),
		"SequencePool.Max":   SequencePool(sequences, SequenceMax),
		"SequencePool.First": SequencePool(sequences, SequenceFirst),
		"SequencePool.Last":  SequencePool(sequences, SequenceLast),
	}
}

func imageFormulas(given map[string]*Var) map[string]func(*Var) *Var {
	filters, four, one, two := given["filters"], given["four"], []int{1}, []int{2}
	return map[string]func(*Var) *Var{
		"BatchNorm": func(x *Var) *Var { return BatchNorm(x, Neg(four), four, four, four, 1e-3) },
		"GroupNorm": func(x *Var) *Var { return GroupNorm(x, 2, four, four, 1e-3) },
		"Conv": func(x *Var) *Var {
			window := Window{Strides: []int{2, 1}, Pads: one, Dilations: []int{1, 2}}
			return Conv(x, filters, ConvOptions{Window: window, Groups: 2, Bias: given["six"]})
		},
		"Conv.same": func(x *Var) *Var { return Conv(x, filters, ConvOptions{Window: Window{Same: true}, Groups: 2}) },
		"ConvTranspose": func(x *Var) *Var {
			return ConvTranspose(x, Slice(filters, 0, 4, 0), ConvOptions{Window: Window{Strides: two, Pads: one}})
		},
		"MaxPool":       func(x *Var) *Var { return MaxPool(x, two, Window{}) },
		"AvgPool":       func(x *Var) *Var { return AvgPool(x, []int{3, 3}, Window{Strides: two, Pads: one}) },
		"GlobalAvgPool": GlobalAvgPool,
		"ResizeNearest": func(x *Var) *Var { return ResizeNearest(x, 13, 5) },
		"ResizeLinear":  func(x *Var) *Var { return ResizeLinear(x, 13, 5) },
	}
}
