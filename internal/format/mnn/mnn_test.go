package mnn_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/mnn"
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/modeltest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

func floats(dims []int, values ...float32) *tensor.Tensor { return tensor.Of(values, dims...) }

func dims(sizes ...int) []int { return sizes }

// linear is a layer of so many inputs and outputs, as MNN's converter spells it.
func linear(inputs, outputs int, weights table) table {
	parameters := table{0: table{10: outputs}}
	maps.Copy(parameters, weights)
	return net(
		input(0, nchw, 1, inputs),
		op(opReshape, table{0: dims(-1, inputs, 1, 1)}, 2, 0), op(opConvert, table{1: nc4hw4}, 3, 2),
		op(opConv, parameters, 4, 3),
		op(opConvert, table{1: nchw}, 5, 4), op(opReshape, table{0: dims(-1, outputs)}, 1, 5),
	)
}

type example struct {
	net  table
	x, y *tensor.Tensor
}

// weighted shows four weights, by multiplying the identity with them.
func weighted(weights table, a, b, c, d float32) example {
	return example{linear(2, 2, weights), floats(dims(2, 2), 1, 0, 0, 1), floats(dims(2, 2), a, c, b, d)}
}

// header starts the codes of a 2×2 matrix.
func header(rest ...byte) []byte { return append([]byte{2, 2, 0, 2, 0}, rest...) }

// threeBits has the table -4, -1, 0, 2, 3 out of order, and the codes 0, 4, 1, 3.
var threeBits = header(5, 3, 0xfc, 0, 2, 0xff, 0b000_100_00, 0b1_011_0000)

// sparseCodes has two codes, after the steps 1 and 2, from the table -2, 7.
var sparseCodes = header(2, 0, 0, 0, 2, 0b01_10_0000, 2, 0xfe, 7, 0b1_0_000000)

var plainBytes = table{0: []byte{0x80, 0x81, 0, 1}, 1: []float32{5, 1, 0, 2}, 2: 4}

func quantised(kind int, buffer []byte, alpha ...float32) table {
	return table{0: buffer, 1: alpha, 2: kind, 4: float32(1)}
}

func asymmetric(q table, lowest int) table {
	q[8], q[9] = lowest, 1
	return q
}

func branches(then, otherwise table) table {
	parameters := table{0: "a", 1: "b", 2: []table{names(), names("p")}, 3: []table{names("q", "q")}}
	n := net(input(0, nchw, 2), op(opIf, parameters, 1, 0, 0))
	n[10] = []table{
		subgraph("a", []string{"p", "q"}, input(0, nchw), then),
		subgraph("b", []string{"p", "q"}, input(0, nchw), otherwise),
	}
	return n
}

var negateOrSquare = branches(op(opUnary, table{0: 1}, 1, 0), op(opUnary, table{0: 4}, 1, 0))

// squareWhileSmall is TensorFlow's loop: while p < 100, p = p².
func squareWhileSmall() table {
	parameters := table{0: "c", 1: "b", 2: []table{names("p")}, 3: []string{"q"}, 4: []table{names("q", "p")}}
	n := net(input(0, nchw, 1), op(opWhile, parameters, 1, 0))
	less := op(opBinary, table{0: 12}, 1, 0, 2)
	condition := subgraph("c", []string{"p", "go"}, input(0, nchw), constant(2, nil, 100), less)
	condition[2] = []int{1}
	n[10] = []table{condition, subgraph("b", []string{"p", "q"}, input(0, nchw), op(opUnary, table{0: 4}, 1, 0))}
	return n
}

func raster(shape []int, region ...int) table {
	attributes := []table{{3: "shape", 7: table{1: shape}}, {3: "region", 7: table{1: region}}}
	return net(input(0, nchw, 6), op(opRaster, table{3: attributes}, 1, 0))
}

var six = floats(dims(6), 1, 2, 3, 4, 5, 6)

var examples = map[string]example{
	"float32 and a bias": weighted(table{1: []float32{1, 2, 3, 4}, 2: []float32{10, 20}}, 11, 12, 23, 24),
	"float16":            weighted(table{3: quantised(3, []byte{0, 0x3c, 0, 0xc0, 0, 0x38, 0, 0})}, 1, -2, 0.5, 0),
	"symmetric":          weighted(table{3: quantised(1, threeBits, 1, 0.5)}, -4, 3, -0.5, 1),
	"asymmetric":         weighted(table{3: asymmetric(quantised(1, threeBits, 10, 1, 20, 2), -4)}, 10, 17, 26, 32),
	"blocks":             weighted(table{3: quantised(1, threeBits, 1, 2, 3, 4)}, -4, 6, -3, 8),
	"plain bytes":        weighted(table{3: plainBytes}, 5, 6, 256, 258),
	"sparse":             weighted(table{3: quantised(2, sparseCodes, 1, 3)}, 0, 7, 0, -6),
	"listed floats":      weighted(table{3: table{1: []float32{5, 6}, 12: 4, 13: []int{3, 0}}}, 6, 0, 0, 5),
	"channels last": {
		net(input(0, nhwc, 1, 1, 3, 2), op(opConvert, table{1: nc4hw4}, 2, 0),
			op(opPool, table{3: 2, 4: 1, 5: 1, 6: 1, 7: 1}, 3, 2), op(opConvert, table{1: nhwc}, 1, 3)),
		floats(dims(1, 1, 3, 2), 1, 2, 3, 4, 5, 8), floats(dims(1, 1, 2, 2), 2, 3, 4, 6),
	},
	"reshape of blocked channels": {
		net(input(0, nc4hw4, 1, 2, 1, 3), op(opReshape, table{0: dims(1, 6, 1, 1), 1: nhwc}, 1, 0)),
		floats(dims(1, 2, 1, 3), 1, 2, 3, 4, 5, 6), floats(dims(1, 6, 1, 1), 1, 4, 2, 5, 3, 6),
	},
	"integer inputs": {
		net(op(opInput, table{0: dims(-1), 1: 3}, 0), constant(2, dims(3), 7, 8, 9), op(opGather, table{}, 1, 2, 0)),
		tensor.Of([]int32{2, 0}, 2), floats(dims(2), 9, 7),
	},
	"then":         {negateOrSquare, floats(dims(2), 2, 3), floats(dims(2), -2, -3)},
	"else":         {negateOrSquare, floats(dims(2), -2, 3), floats(dims(2), 4, 9)},
	"while":        {squareWhileSmall(), floats(dims(1), 2), floats(dims(1), 256)},
	"while, never": {squareWhileSmall(), floats(dims(1), 200), floats(dims(1), 200)},
	"transposing raster": {
		raster(dims(3, 2), 0, 0, 1, 3, 0, 0, 2, 1, 1, 3, 2),
		six, floats(dims(3, 2), 1, 4, 2, 5, 3, 6),
	},
	"raster with gaps": {raster(dims(5), 5, 0, 0, -2, 0, 0, 0, 2, 1, 1, 3), six, floats(dims(5), 6, 0, 4, 0, 2)},
}

func run(t *testing.T, files fstest.MapFS, x *tensor.Tensor, place device.Place) (*tensor.Tensor, error) {
	m, err := skiff.LoadFS(files, "m.mnn", skiff.WithDevice(place))
	if err != nil {
		return nil, err
	}
	defer m.Close()
	got, err := m.Run(t.Context(), tensors{"x": x})
	return got["y"], err
}

func folder(n table, weights []byte) fstest.MapFS {
	files := fstest.MapFS{"m.mnn": {Data: encode(n)}}
	if weights != nil {
		files["m.mnn.weight"] = &fstest.MapFile{Data: weights}
	}
	return files
}

func (e example) check(t *testing.T, weights []byte) {
	t.Helper()
	for _, place := range []device.Place{device.Reference, device.CPU} {
		got, err := run(t, folder(e.net, weights), e.x, place)
		if err != nil {
			t.Fatal(err)
		}
		testenv.Near(t, place.String(), got, e.y, 1e-6)
	}
}

func checkAll(t *testing.T, family map[string]example) {
	for name, e := range family {
		t.Run(name, func(t *testing.T) { e.check(t, nil) })
	}
}

func TestExamples(t *testing.T) { checkAll(t, examples) }

// expectErrors runs each net on x, and looks for its key in the error.
func expectErrors(t *testing.T, x *tensor.Tensor, nets map[string]table) {
	t.Helper()
	for want, n := range nets {
		if _, err := run(t, folder(n, nil), x, device.CPU); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// The weights are threeBits and two scales, from offset 1.
var (
	extents    = []int64{1, int64(len(threeBits)), 8, 0, 0}
	apart      = weighted(table{3: table{2: 1, 4: float32(1)}, 6: extents}, -4, 3, -2, 4)
	weightFile = slices.Concat([]byte{9}, threeBits, []byte{0, 0, 0x80, 0x3f, 0, 0, 0, 0x40})
)

func TestExternalWeights(t *testing.T) { apart.check(t, weightFile) }

// A large matrix stays in its codes. Every other run of weights has no scale.
func TestLargeQuantisedMatrix(t *testing.T) {
	const side, block = 1024, 32
	for _, bits := range []int{4, 8} {
		buffer := []byte{2, 0, side >> 8, 0, side >> 8, byte(1 << bits)}
		for code := range 1 << bits {
			buffer = append(buffer, byte(code-1<<(bits-1)))
		}
		var alpha []float32
		want := make([]float32, side)
		for i := range side * side {
			code, lowest, scale := i*i/7%(1<<bits), float32(i/block%5-2), float32(i/block%2)/4
			if i%block == 0 {
				alpha = append(alpha, lowest, scale)
			}
			if bits == 8 || i%2 == 0 {
				buffer = append(buffer, byte(code<<(8-bits)))
			} else {
				buffer[len(buffer)-1] |= byte(code)
			}
			want[i/side] += lowest + float32(code)*scale
		}
		n := linear(side, side, table{3: asymmetric(quantised(1, buffer, alpha...), -1<<(bits-1))})
		example{n, tensor.Of(slices.Repeat([]float32{1}, side), 1, side), tensor.Of(want, 1, side)}.check(t, nil)
	}
}

func TestErrors(t *testing.T) {
	escaping := weighted(table{6: []int64{0, 16, 0}}, 0, 0, 0, 0).net
	escaping[3].([]table)[3][7] = "../secret"
	recursive := op(opIf, table{0: "a", 1: "a", 2: []table{names("p")}, 3: []table{names("q", "q")}}, 1, 0)
	pastTable := quantised(1, header(3, 1, 2, 3, 0xff), 1)
	unknown := net(input(0, nchw, 1), op(153, table{}, 2, 0), op(9999, table{}, 3, 2), op(opUnary, table{0: 27}, 1, 3))
	for want, files := range map[string]fstest.MapFS{
		"put that file beside it":         folder(apart.net, nil),
		"it is cut short or another":      folder(apart.net, weightFile[:10]),
		"that was converted with this":    folder(apart.net, append(slices.Clone(weightFile), 0)),
		"damaged or another model's":      folder(apart.net, make([]byte, len(weightFile))),
		"leaves the model's folder":       folder(escaping, nil),
		"saved without weights":           folder(linear(2, 2, nil), nil),
		"3 weights do not make 2 filters": folder(linear(2, 2, table{1: []float32{1, 2, 3}}), nil),
		"cannot share 3 scales":           folder(linear(2, 2, table{3: quantised(1, threeBits, 1, 2, 3)}), nil),
		"end early":                       folder(linear(2, 2, table{3: quantised(1, threeBits[:12], 1)}), nil),
		"not in its table":                folder(linear(2, 2, table{3: pastTable}), nil),
		"the file holds 8":                folder(net(constant(1, dims(3), 1, 2)), nil),
		"nothing defines the tensor":      folder(net(op(opUnary, table{}, 1, 7)), nil),
		"but the tensor has 6":            folder(raster(dims(3), 4, 0, 0, 1, 0, 0, 0, 1, 1, 1, 3), nil),
		"one runs itself":                 folder(branches(recursive, recursive), nil),

		"unsupported operators: Svd, UnaryOp (function 27), operator 9999": folder(unknown, nil),
	} {
		if _, err := run(t, files, apart.x, device.CPU); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func importBytes(data []byte) (*format.Model, error) {
	return mnn.Import(format.InMemory(data), "m.mnn", nil, memory.Budget(1<<24))
}

func TestLinearLayerIsOneProduct(t *testing.T) {
	m, err := importBytes(encode(examples["symmetric"].net))
	if err != nil {
		t.Fatal(err)
	}
	// All other nodes only decode the weights.
	y := m.Graph.Outputs[0].Node
	if _, multiplies := y.Op.(ops.MatMul); !multiplies || y.In[0] != m.Graph.Inputs[0] {
		t.Errorf("the output is a %s of %v, want a MatMul of the input", graph.OpName(y.Op), y.In[0].Type)
	}
}

func TestEveryTruncationIsAnError(t *testing.T) {
	data := encode(examples["symmetric"].net)
	for size := range len(data) {
		if _, err := importBytes(data[:size]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Fatalf("with %d of %d bytes, got %v", size, len(data), err)
		}
	}
}

func TestIs(t *testing.T) {
	model := encode(negateOrSquare)
	if !mnn.Is(model, int64(len(model))) {
		t.Error("a model is not recognised")
	}
	tflite := slices.Concat(model[:4], []byte("TFL3"), model[8:])
	onnx := onnxtest.Model(17, onnxtest.Input("x", tensor.Float32, 1, 2, 3))
	for _, other := range [][]byte{nil, make([]byte, 64), tflite, onnx} {
		if mnn.Is(other, int64(len(other))) {
			t.Errorf("%q is taken for a model", other)
		}
	}
}

func FuzzImport(f *testing.F) {
	var files [][2][]byte
	for _, family := range []map[string]example{examples, int8Examples, arrayExamples, detectionExamples} {
		for _, name := range slices.Sorted(maps.Keys(family)) {
			files = append(files, [2][]byte{encode(family[name].net)})
		}
	}
	// Every operator is seeded, on inputs and parameters that few of them can use.
	for kind := range 605 {
		if kind < 160 || kind > 255 && kind < 310 || kind > 511 && kind < 520 || kind > 599 {
			constant := op(opConst, table{0: dims(2), 2: 3, 5: dims(1, 2)}, 2)
			operands := []int{0, 2, 2, 2}[:1+kind%4]
			n := net(input(0, nchw, 1, 2, 2, 2), constant, op(kind, table{}, 1, operands...))
			files = append(files, [2][]byte{encode(n)})
		}
	}
	modeltest.Fuzz(f, "m.mnn", "m.mnn.weight", files...)
}
