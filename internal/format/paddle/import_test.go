package paddle_test

import (
	"errors"
	"io/fs"
	"strings"
	"testing"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/testing/modeltest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// Both programs are x·w2 + w10, and w10 has the first record.
var (
	affineLegacy = legacy([]int{-1}, variable("w2", floatType, 1, 2), variable("w10", floatType, 1, 1),
		operator("elementwise_mul", "X=x Y=w2 -> Out=y", attribute("use_mkldnn", 6, number(10, 1))),
		operator("elementwise_add", "X=y Y=w10 -> Out=y"))
	affinePIR = pir("-1", parameter(2, "w2", "2"), parameter(3, "w10", "1"),
		step("1.multiply", []int{1, 2}, result(4, "f32", "2"), ""),
		step("1.add", []int{4, 3}, result(9, "f32", "2"), ""))
	w2, w10 = record([]int{2}, 2, 3), record([]int{1}, 10)
)

func TestWaysToGiveAModel(t *testing.T) {
	for program, data := range map[string]string{"m.pdmodel": affineLegacy, "m.json": affinePIR} {
		in, want := tensors{"x": floats(1, 2)}, floats(12, 16)
		for _, name := range []string{".", program, "m.pdiparams"} {
			folder{program: data, "m.pdiparams": w10 + w2, "config.json": "{}"}.gives(t, name, in, want)
		}
		folder{program: data, "w2": w2, "w10": w10}.gives(t, program, in, want)
		folder{"__model__": data, "__params__": w10 + w2}.gives(t, ".", in, want)
	}
}

func TestWrongFiles(t *testing.T) {
	const checkpoint = "\x80\x04\x95\x10\x00\x00\x00\x00\x00\x00\x00}\x94."
	const pointer = "version https://git-lfs.github.com/spec/v1\n"
	for _, program := range []string{affineLegacy, affinePIR} {
		with := func(weights string) folder { return folder{"m.pdmodel": program, "m.pdiparams": weights} }
		truncated := program[:len(program)-9]
		for want, files := range map[string]folder{
			"the weights are missing: put m.pdiparams beside m.pdmodel":          {"m.pdmodel": program},
			`that of "w2" is missing: copy the whole folder`:                     {"m.pdmodel": program, "w10": w10},
			`end within "w2", tensor 2 of 2; download it again`:                  with(w10 + w2[:len(w2)-1]),
			"it ends after 1 of 2 tensors; use the two files of one export":      with(w10),
			`"w10" should be float32[1], but is float32[2]`:                      with(w2 + w10),
			"it has 28 bytes more than the 2 tensors need":                       with(w10 + w2 + w10),
			"m.pdiparams: the file is empty":                                     with(""),
			"m.pdiparams: the file is a Git LFS pointer":                         with(pointer),
			"m.pdiparams: the file is a Python pickle":                           with(checkpoint),
			"m.pdiparams is damaged":                                             with(w10 + "\x01" + w2),
			"holds Paddle weights but no network":                                {"m.pdiparams": w10},
			"checkpoint, which holds weights but no network: export the model w": {"m.pdparams": checkpoint},
			"the file is truncated":                                              {"m.pdmodel": truncated},
		} {
			_, err := files.load(".")
			expect(t, err, want)
		}
		if _, err := (folder{"m.pdmodel": program}).load("."); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v, want fs.ErrNotExist", err)
		}
	}
}

func TestUnsupportedOperatorsAreListedAtOnce(t *testing.T) {
	inLegacy := legacy(nil,
		operator("swish", "X=x -> Out=a", floatAttr("beta", 2)),
		operator("while", "", subBlock(1)),
		operator("conv2d", "Input=x Filter=x Bias=x -> Output=y")) + block(1, operator("warp", ""))
	body := region("", step("3.bend", nil, "", ""))
	inPIR := pir("", step("1.warp", nil, "", ""), step("1.if", []int{1}, "", body))
	for program, want := range map[string]string{
		inLegacy: "conv2d (with the input Bias), swish (with beta 2), warp",
		inPIR:    "custom_op.bend, warp",
	} {
		_, err := folder{"m.pdmodel": program}.load(".")
		expect(t, err, "unsupported operators: "+want)
	}
}

// Both programs double x until it reaches 20, and then negate it if it is over 30.
var (
	flowLegacy = legacy([]int{1},
		operator("fill_any_like", "X=x -> Out=low", floatAttr("value", 20)),
		operator("less_than", "X=x Y=low -> Out=going"),
		operator("while", "Condition=going", subBlock(1)),
		operator("fill_any_like", "X=x -> Out=high", floatAttr("value", 30)),
		operator("less_than", "X=high Y=x -> Out=over"),
		variable("negated", floatType, 0, 1), variable("over", boolType, 0, 1), variable("mask", intType, 0, 1),
		operator("conditional_block", "Cond=over -> Out=negated",
			subBlock(2), attribute("is_scalar_condition", 6, number(10, 1))),
		operator("cast", "X=over -> Out=mask", attribute("out_dtype", 0, number(3, intType))),
		operator("select_input", "X=x,negated Mask=mask -> Out=y")) +
		block(1, operator("sum", "X=x,x -> Out=x"), operator("less_than", "X=x Y=low -> Out=going")) +
		block(2, operator("scale", "X=x -> Out=negated", floatAttr("scale", -1)))
	flowPIR = pir("1",
		step("1.full", nil, result(2, "f32", ""), "", "value", "20.0"),
		step("1.less_than", []int{1, 2}, result(3, "bool", "1"), ""),
		step("1.while", []int{3, 1}, result(4, "f32", "1"), region(typed("#", -1, "f32", "1"),
			step("1.add", []int{-1, -1}, result(10, "f32", "1"), ""),
			step("1.less_than", []int{10, 2}, result(11, "bool", "1"), ""),
			step("2.yield", []int{11, 10}, "", ""))),
		step("1.full", nil, result(5, "f32", ""), "", "value", "30.0"),
		step("1.less_than", []int{5, 4}, result(6, "bool", "1"), ""),
		step("1.if", []int{6}, "", region("", step("1.full", nil, result(12, "f32", "1"), "", "value", "-1.0"),
			step("1.scale_", []int{4, 12}, result(13, "f32", "1"), ""))+","+region("")),
		step("1.assign", []int{4}, result(9, "f32", "1"), ""))
)

func TestControlFlow(t *testing.T) {
	for _, program := range []string{flowLegacy, flowPIR} {
		for x, want := range map[float32]float32{3: 24, 1: -32, 25: 25} {
			folder{"m.pdmodel": program}.gives(t, ".", tensors{"x": floats(x)}, floats(want))
		}
	}
}

func TestAttributeGivenAtRunTime(t *testing.T) {
	program := legacy([]int{-1},
		operator("shape", "Input=x -> Out=n"),
		operator("tile", "X=x -> Out=y", attribute("repeat_times", 14, nested(18, "n"))))
	folder{"m.pdmodel": program}.gives(t, ".", tensors{"x": floats(1, 2)}, floats(1, 2, 1, 2))
}

var pooled = legacy([]int{-1},
	operator("square", "X=x -> Out=a"),
	operator("sequence_pool", "X=a -> Out=y", floatAttr("pad_value", 7)))

func TestSequences(t *testing.T) {
	files, x := folder{"m.pdmodel": pooled}, floats(-1, 2, 4)
	files.gives(t, ".", tensors{"x": x, "x.lod0": tensor.Of([]int64{0, 1, 1, 3}, 4)}, floats(1, 7, 10))
	cut, err := x.WithLoD(tensor.LoD{{0, 1, 1, 3}})
	check(t, err)
	files.gives(t, ".", tensors{"x": cut}, floats(1, 7, 10))
	for _, offsets := range [][]int64{{1, 3}, {0, 2}, {0, 4}, {0, 2, 1, 3}, {}} {
		_, err := files.run(t, ".", tensors{"x": x, "x.lod0": tensor.Of(offsets, len(offsets))})
		expect(t, err, "must start at 0, never decrease, and end at the number of rows")
	}
}

func TestMalformedPrograms(t *testing.T) {
	deep := ""
	for range 101 {
		deep = step("1.if", []int{1}, "", region("", deep))
	}
	for want, program := range map[string]string{
		`nothing computes the variable "z"`:      legacy(nil, operator("relu", "X=z -> Out=y")),
		`node "y" (relu): the input slot "X" is`: legacy(nil, operator("relu", "-> Out=y")),
		"block 0 is missing, or belongs to two":  legacy(nil, operator("while", "Condition=x", subBlock(0))),
		"the body never changes the condition":   legacy(nil, operator("while", "Condition=x", subBlock(1))) + block(1),
		"the program has no outputs":             block(0),
		"blocks nest over 100 deep":              pir("", deep),
		"JSON, but not a Paddle program":         strings.Replace(affinePIR, `"pir"`, `"other"`, 1),
	} {
		_, err := folder{"m.pdmodel": program}.load(".")
		expect(t, err, want)
	}
}

func fuzzFormat(f *testing.F, name, affine string, others ...string) {
	examples := [][2][]byte{{[]byte(affine), []byte(w10 + w2)}}
	for _, program := range others {
		examples = append(examples, [2][]byte{[]byte(program)})
	}
	modeltest.Fuzz(f, name, "m.pdiparams", examples...)
}

func FuzzLegacy(f *testing.F) { fuzzFormat(f, "m.pdmodel", affineLegacy, flowLegacy, pooled) }

func FuzzPIR(f *testing.F) {
	fuzzFormat(f, "m.json", affinePIR, flowPIR)
}

func TestACallFollowsTheLoDOfAnInput(t *testing.T) {
	model, err := folder{"m.pdmodel": pooled}.load(".")
	check(t, err)
	defer model.Close()
	ex, err := expr.NewExecutor(expr.LazyFull)
	check(t, err)
	defer ex.Close()
	cut := func(offsets ...int) *tensor.Tensor {
		x, err := floats(-1, 2, 4).WithLoD(tensor.LoD{offsets})
		check(t, err)
		return x
	}
	x := ex.Param(cut(0, 1, 3))
	y := expr.Call(model, map[string]*expr.Var{"x": x})["y"]
	gradients, err := expr.Grad(expr.Sum(y), x)
	check(t, err)
	for _, want := range [][]*tensor.Tensor{{floats(1, 10), floats(-2, 2, 4)}, {floats(2.5, 16), floats(-1, 2, 8)}} {
		got, err := expr.Eval(t.Context(), y, gradients[0])
		check(t, err)
		testenv.Near(t, "y", got[0], want[0], 1e-6)
		testenv.Near(t, "gradient", got[1], want[1], 1e-6)
		check(t, x.Set(cut(0, 2, 3)))
	}
}
