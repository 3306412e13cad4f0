package onnx_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// idlers give back a float32[2, 8] unchanged.
var idlers = []struct {
	op, rest string
	options  []Option
}{
	{"Identity", "", nil},
	{"Dropout", "", nil},
	{"Sum", "", nil},
	{"Clip", "", nil},
	{"Flatten", "", nil},
	{"Split", "", nil},
	{"Cast", "", []Option{Attr("to", 1)}},
	{"Concat", "", []Option{Attr("axis", 0)}},
	{"Transpose", "", []Option{Attr("perm", []int{0, 1})}},
	{"Reshape", "dims", nil},
	{"Expand", "dims", nil},
	{"Tile", "ones", nil},
	{"Slice", "zeros dims", nil},
	{"Pad", "pads", nil},
	{"Resize", "_ _ dims", nil},
	{"Mul", "one", nil},
	{"ReduceSum", "", []Option{Attr("noop_with_empty_axes", 1)}},
}

func TestNodesThatChangeNothing(t *testing.T) {
	x, w := sixteenths(1, 2, 8), sixteenths(2, 8, 8)
	a := x.matMul(w)
	for _, idler := range idlers {
		idle := func(from, to string) Part { return Node(idler.op, from+" "+idler.rest, to, idler.options...) }
		check := func(name string, want array, nodes ...Part) {
			nodes = append(nodes, w.stored("w"), Node("MatMul", "x w", "a"),
				Initializer("dims", ints(2, 8)), Initializer("ones", ints(1, 1)), Initializer("zeros", ints(0, 0)),
				Initializer("pads", ints(0, 0, 0, 0)), Initializer("one", floats(1)))
			checkExamples(t, []example{{
				name: idler.op + " " + name, opset: 17, parts: nodes,
				in: tensors{"x": x.floats(), "yes": tensor.Scalar(true)}, want: tensors{"y": want.floats()},
			}})
		}
		check("into a concat", array{[]int{10, 8}, slices.Concat(a.values, x.values, a.values, a.values, x.values)},
			idle("a", "b"), idle("x", "c"), Node("Concat", "b c a b x", "y", Attr("axis", 0)))
		check("outlives steps in place", a.relu().matMul(w).affine(-1, 0).matMul(w).plus(a),
			idle("a", "b"),
			Node("Unsqueeze", "b first", "c"), Node("Squeeze", "c first", "d"),
			idle("d", "alias"), Initializer("first", ints(0)),
			Node("Relu", "b", "e"), Node("MatMul", "e w", "f"), Node("Neg", "f", "g"), Node("MatMul", "g w", "h"),
			Node("Add", "h alias", "y"))
		negating := subgraph(nil, names("minus"), Node("Neg", "b", "minus"))
		check("is read by a branch", a.affine(-1, 0),
			idle("a", "b"), ifNode("yes", "y", negating, subgraph(nil, names("b"))))
		adding := subgraph(names("i", "go", "sum"), names("go", "next"), Node("Add", "sum b", "next"))
		check("is read by a loop", a.plus(x), idle("a", "b"), Initializer("once", tensor.Scalar[int64](1)),
			Node("Loop", "once yes x", "y", Attr("body", adding)))
	}
}

func TestKVCacheGrowsFromEmptyOnOneModel(t *testing.T) {
	data := Model(17,
		Input("past", tensor.Float32, 1, "before", 4), Input("x", tensor.Float32, 1, "new", 4),
		OutputOf("y", nil), OutputOf("present", nil),
		Node("Concat", "past x", "present", Attr("axis", 1)),
		Node("Transpose", "present", "keys", Attr("perm", []int{0, 2, 1})),
		Node("MatMul", "x keys", "scores"),
		Node("Softmax", "scores", "shares"),
		Node("MatMul", "shares present", "y"),
	)
	all := sixteenths(1, 40, 4)
	rows := func(from, to int) array { return array{[]int{to - from, 4}, all.values[from*4 : to*4]} }
	batch := func(a array) *tensor.Tensor { return a.shaped(1, a.dims[0], 4).floats() }
	for _, place := range []device.Place{device.Reference, device.CPU} {
		m, err := skiff.LoadBytes(data, skiff.WithDevice(place))
		if err != nil {
			t.Fatal(err)
		}
		defer m.Close()
		for _, step := range [][2]int{{0, 3}, {3, 4}, {4, 5}, {5, 40}, {0, 1}, {1, 2}} {
			x, present := rows(step[0], step[1]), rows(0, step[1])
			powers := x.matMul(present.transposed()).each(math.Exp)
			weighted := powers.matMul(present)
			want := batch(weighted.with(powers.sum(1), func(y, total float64) float64 { return y / total }))
			got, err := m.Run(t.Context(), tensors{"past": batch(rows(0, step[0])), "x": batch(x)})
			if err != nil || !near(got["y"], want) || !near(got["present"], batch(present)) {
				t.Errorf("on %v, positions %v give %v and %v, want %v", place, step, got, err, want)
			}
		}
	}
}

func TestEmptyAxes(t *testing.T) {
	empty := func(dims ...int) *tensor.Tensor { return tensor.Zeros(tensor.Float32, dims...) }
	weights := parts(
		Initializer("w", counting(8, 8)),
		Initializer("b", counting(8)),
		Initializer("filters", counting(8, 8, 3, 3)),
		Initializer("depthwise", counting(8, 1, 3, 3)),
		Initializer("codes", tensor.Zeros(tensor.Int8, 8, 8)),
		Initializer("none", empty(0, 8)),
	)
	for name, c := range map[string]struct {
		x, y  *tensor.Tensor
		nodes []Part
	}{
		"MatMul": {empty(2, 0, 8), empty(2, 0, 8), parts(
			Node("MatMul", "x w", "p"),
			Node("Add", "p b", "q"),
			Node("Relu", "q", "y"),
		)},
		"Gemm":          {empty(0, 8), empty(0, 8), parts(Node("Gemm", "x w b", "y", Attr("transB", 1)))},
		"a sum of none": {empty(1, 0), counting(1, 8), parts(Node("Gemm", "x none b", "y"))},
		"Conv":          {empty(0, 8, 5, 5), empty(0, 8, 3, 3), parts(Node("Conv", "x filters b", "y"))},
		"depthwise": {empty(0, 8, 5, 5), empty(0, 8, 3, 3), parts(
			Node("Conv", "x depthwise", "y", Attr("group", 8)),
		)},
		"ConvTranspose": {empty(0, 8, 5, 5), empty(0, 8, 7, 7), parts(Node("ConvTranspose", "x filters b", "y"))},
		"pools": {empty(0, 8, 5, 5), empty(0, 8, 1, 1), parts(
			Node("MaxPool", "x", "p", Attr("kernel_shape", []int{2, 2})),
			Node("GlobalAveragePool", "p", "y"),
		)},
		"rows": {empty(0, 8), empty(0, 8), parts(
			Node("LayerNormalization", "x b b", "p"),
			Node("Softmax", "p", "y"),
		)},
		"InstanceNorm": {empty(0, 8, 3), empty(0, 8, 3), parts(Node("InstanceNormalization", "x b b", "y"))},
		"GroupNorm": {empty(0, 8, 3), empty(0, 8, 3), parts(
			Node("GroupNormalization", "x b b", "y", Attr("num_groups", 2)),
		)},
		"LRN": {empty(0, 8, 3, 3), empty(0, 8, 3, 3), parts(Node("LRN", "x", "y", Attr("size", 3)))},
		"MatMulInteger": {empty(0, 8), empty(0, 8), parts(
			Node("DynamicQuantizeLinear", "x", "q scale point"),
			Node("MatMulInteger", "q codes point", "sums"),
			Node("Cast", "sums", "wide", Attr("to", 1)),
			Node("Mul", "wide scale", "y"),
		)},
	} {
		checkExamples(t, []example{{
			name: name, opset: 21,
			parts: append(c.nodes, weights...),
			in:    tensors{"x": c.x},
			want:  tensors{"y": c.y},
		}})
	}
}

func TestShapeArguments(t *testing.T) {
	checkExamples(t, []example{
		{
			name: "targets made of moved dimensions", opset: 17,
			parts: parts(
				Initializer("swap", ints(1, 0)),
				Initializer("rest", ints(-1)),
				Initializer("one", floats(1)),
				Node("Shape", "x", "dims"),
				Node("Gather", "dims swap", "moved"),
				Node("Concat", "moved rest", "target", Attr("axis", 0)),
				Node("Reshape", "x target", "y"),
				Node("Concat", "rest moved", "shifted", Attr("axis", 0)),
				Node("Reshape", "x shifted", "z"),
				Node("Expand", "one moved", "ones"),
			),
			in: tensors{"x": counting(2, 3, 4)},
			want: tensors{
				"y": counting(3, 2, 4), "z": counting(4, 3, 2), "ones": floats(1, 1, 1, 1, 1, 1).Reshape(3, 2),
			},
		},
		{
			name: "a zero in the second of two reshapes", opset: 17,
			parts: parts(
				Initializer("first", ints(4, 0, 3)),
				Initializer("second", ints(0, 5)),
				Initializer("third", ints(0, 0, 7)),
				Node("Reshape", "x first", "a", Attr("allowzero", 1)),
				Node("Reshape", "a second", "literal", Attr("allowzero", 1)),
				Node("Reshape", "a third", "copied"),
			),
			in: tensors{"x": counting(0, 6)}, want: tensors{"literal": counting(0, 5), "copied": counting(4, 0, 7)},
		},
		{
			name: "a zero copies from the reshape before it", opset: 17,
			parts: parts(
				Initializer("first", ints(3, 4)),
				Initializer("second", ints(0, 2, -1)),
				Node("Reshape", "x first", "a"),
				Node("Reshape", "a second", "y"),
			),
			in: tensors{"x": counting(2, 6)}, want: tensors{"y": counting(3, 2, 2)},
		},
		{
			name: "optional inputs left out", opset: 18,
			parts: parts(
				Node("Squeeze", "x", "squeezed"),
				Node("Clip", "x _ _", "clipped"),
				Node("Pad", "x pads _ _", "padded"),
				Node("Split", "x _", "left right", Attr("axis", 1), Attr("num_outputs", 2)),
				Node("Trilu", "x _", "upper"),
				Node("Dropout", "x _ _", "kept"),
			),
			in: tensors{"x": counting(1, 3), "pads": ints(0, 1, 0, 0)},
			want: tensors{
				"squeezed": counting(3), "clipped": counting(1, 3), "padded": floats(0, 1, 2, 3).Reshape(1, 4),
				"left":  counting(1, 2),
				"right": floats(3).Reshape(1, 1),
				"upper": counting(1, 3),
				"kept":  counting(1, 3),
			},
		},
	})
}

func TestReductionsWithoutAxes(t *testing.T) {
	for op, c := range map[string]struct {
		all  float64
		each [2]float64
	}{
		"Sum":       {7, [2]float64{3, 4}},
		"Mean":      {3.5, [2]float64{3, 4}},
		"Prod":      {12, [2]float64{3, 4}},
		"Max":       {4, [2]float64{3, 4}},
		"Min":       {3, [2]float64{3, 4}},
		"L1":        {7, [2]float64{3, 4}},
		"L2":        {5, [2]float64{3, 4}},
		"SumSquare": {25, [2]float64{9, 16}},
		"LogSum":    {math.Log(7), [2]float64{math.Log(3), math.Log(4)}},
		"LogSumExp": {3 + math.Log(1+math.E), [2]float64{3, 4}},
	} {
		for _, inputs := range []string{"x", "x _", "x axes"} {
			checkExamples(t, []example{{
				name: op + " of " + inputs, opset: 18, in: tensors{"x": floats(3, 4).Reshape(2, 1), "axes": ints()},
				parts: parts(
					Node("Reduce"+op, inputs, "all", Attr("keepdims", 0)),
					Node("Reduce"+op, inputs, "each", Attr("noop_with_empty_axes", 1)),
				),
				want: tensors{"all": tensor.Scalar(float32(c.all)), "each": array{[]int{2, 1}, c.each[:]}.floats()},
			}})
		}
	}
}

func TestSliceBounds(t *testing.T) {
	const least, most = math.MinInt64, math.MaxInt64
	for _, c := range []struct {
		start, end, step int64
		want             []int64
	}{
		{-1, least, -1, []int64{5, 4, 3, 2, 1}},
		{most, least, -2, []int64{5, 3, 1}},
		{4, -1, -1, nil},
		{3, 0, -1, []int64{4, 3, 2}},
		{-2, -6, -3, []int64{4, 1}},
		{3, math.MinInt32, -2, []int64{4, 2}},
		{1, 3, -1, nil},
		{least, least, -1, []int64{1}},
		{least, most, 2, []int64{1, 3, 5}},
		{1, most, most, []int64{2}},
		{3, least, least, []int64{4}},
		{3, 1, 1, nil},
		{most, most, 1, nil},
	} {
		// The dimensions of x are its elements too, so that folding shapes meets the same bounds.
		bounds := tensors{"start": ints(c.start), "end": ints(c.end), "step": ints(c.step)}
		nodes := parts(
			Node("Slice", "list start end _ step", "y"),
			Node("Shape", "x", "dims"),
			Node("Slice", "dims start end _ step", "z"),
		)
		in := tensors{"list": ints(1, 2, 3, 4, 5), "x": counting(1, 2, 3, 4, 5)}
		want := tensors{"y": ints(c.want...), "z": ints(c.want...)}
		fixed := slices.Clone(nodes)
		free := tensors{"list": in["list"], "x": in["x"]}
		for name, bound := range bounds {
			fixed = append(fixed, Initializer(name, bound))
			free[name] = bound
		}
		checkExamples(t, []example{
			{name: fmt.Sprint("fixed ", c), opset: 17, parts: fixed, in: in, want: want},
			{name: fmt.Sprint("free ", c), opset: 17, parts: nodes, in: free, want: want},
		})
	}
}
