package paddle_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func intsAttr(name string, values ...int) string { return attribute(name, 3, number(6, values...)) }

func TestSqueezeLeavesLongerAxes(t *testing.T) {
	for _, c := range []struct{ axes, in, want []int }{
		{[]int{1, -1}, []int{2, 1, 1}, []int{2}},
		{[]int{1, -1}, []int{1, 3, 1}, []int{1, 3}},
		{[]int{1, -1}, []int{2, 1, 4}, []int{2, 4}},
		{[]int{1, -1}, []int{2, 3, 4}, []int{2, 3, 4}},
		{nil, []int{1, 3, 1}, []int{3}},
		{nil, []int{2, 3, 4}, []int{2, 3, 4}},
	} {
		program := legacy([]int{-1, -1, -1}, variable("y", floatType, 0, -1, -1),
			operator("squeeze2", "X=x -> Out=s", intsAttr("axes", c.axes...)), operator("relu", "X=s -> Out=y"))
		original, err := folder{"m.pdmodel": program}.load("m.pdmodel")
		check(t, err)
		path := filepath.Join(t.TempDir(), "m.onnx")
		check(t, original.ExportONNX(path))
		exported, err := skiff.Load(path)
		check(t, err)
		for _, model := range []*skiff.Model{original, exported} {
			got, err := model.Run(t.Context(), tensors{"x": counting(c.in...)})
			check(t, err)
			testenv.Near(t, "y", got["y"], counting(c.want...), 0)
			check(t, model.Close())
		}
	}
}

func TestSqueezeThatTheRestReliesOn(t *testing.T) {
	files := folder{"m.pdmodel": legacy([]int{2, -1, 2},
		operator("squeeze2", "X=x -> Out=s", intsAttr("axes", 1)),
		operator("transpose2", "X=s -> Out=y", intsAttr("axis", 1, 0)))}
	files.gives(t, "m.pdmodel", tensors{"x": counting(2, 1, 2)}, tensor.Of([]float32{0, 2, 1, 3}, 2, 2))
	_, err := files.run(t, "m.pdmodel", tensors{"x": counting(2, 3, 2)})
	expect(t, err, "(squeeze2): axis 1 of float32[2, 3, 2] does not have length 1")
}

func TestManyOpenSqueezesLoadAndNeverGuess(t *testing.T) {
	squeezes := slices.Repeat([]string{operator("squeeze2", "X=x -> Out=y", intsAttr("axes", 1))}, 40)
	files := folder{"m.pdmodel": legacy([]int{2, -1}, strings.Join(squeezes, ""))}
	files.gives(t, "m.pdmodel", tensors{"x": counting(2, 1)}, counting(2))
	if got, err := files.run(t, "m.pdmodel", tensors{"x": counting(2, 3)}); err == nil {
		testenv.Near(t, "y", got, counting(2, 3), 0)
	} else {
		expect(t, err, "does not have length 1")
	}
}
