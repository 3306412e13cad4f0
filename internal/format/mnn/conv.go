package mnn

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

const convFields = "common weight bias quanParameter symmetricQuan sparseParameter external"

func init() {
	for kind, convert := range map[string]func(*node) value{
		"Convolution": conv, "ConvolutionDepthwise": conv, "Deconvolution": deconv, "DeconvolutionDepthwise": deconv,
	} {
		define(kind, convFields, ofAnyRank(convert))
	}
	define("Convolution3D", "common weight bias external", conv3D)
	define("ConvTranspose3D", "common weight bias external", conv3D)
}

// ofAnyRank lets the input be a line or an image, where only a run can tell which.
func ofAnyRank(convert func(*node) value) func(*node) value {
	return func(n *node) value {
		x := n.in(0)
		if x.Ranked {
			return convert(n)
		}
		extended := n.Concat(0, n.Shape(x), ones(4))
		imageDims := n.Op(ops.Gather{}, extended, ops.Ints(0, 1, 2, 3))
		n.inputs[0].value = n.Op(ops.Reshape{}, x, imageDims)
		y := convert(n)
		dims := n.Shape(y)
		rank := n.Shape(n.Shape(x))
		dims = n.Op(ops.Slice{}, dims, ops.Ints(0), rank, ops.Ints(0), ones(1))
		return n.Op(ops.Reshape{}, y, dims)
	}
}

var (
	planarFields = fields(`padX padY kernelX=1 kernelY=1 strideX=1 strideY=1 dilateX=1 dilateY=1 padMode group=1
		outputCount inputCount relu relu6 pads outPads hasOutputShape`)
	solidFields = fields(`dilates strides kernels pads padMode inputCount outputCount relu relu6 group=1
		outPads hasOutputShape`)
)

// The ways to pad, for convolution and pooling alike.
const (
	explicitPadding = iota
	noPadding
	samePadding
)

// padded completes a window with its padding.
func padded(w ops.Window, mode int, pads []int) ops.Window {
	switch among("the padding mode", mode, explicitPadding, noPadding, samePadding) {
	case explicitPadding:
		w.Pads = pads
	case samePadding:
		w.Padding = ops.SameUpper
	}
	return w
}

// pair returns two fields, as in padY and padX.
func (r record) pair(name string) []int { return []int{r.int(name + "Y"), r.int(name + "X")} }

// convolution is a layer of one spatial axis or two, with its parts.
type convolution struct {
	window     ops.Window
	kernel     []int
	groups     int
	activation ops.Unary
	// x has its channels where the file does. The bias may be nil.
	x, filters, bias value
}

func (n *node) planar() (convolution, record) {
	common := n.child("common", planarFields)
	pads := common.ints("pads")
	if len(pads) < 4 {
		pads = slices.Repeat(common.pair("pad"), 2)
	}
	axes := 2
	if n.in(0).Rank() == 3 { // a line, which MNN takes for a column of pixels
		axes = 1
		pads = []int{pads[0], pads[2]}
	}
	window := ops.Window{Strides: common.pair("stride")[:axes], Dilations: common.pair("dilate")[:axes]}
	c := convolution{
		window: padded(window, common.byte("padMode"), pads), kernel: common.pair("kernel")[:axes],
		groups: max(common.int("group"), 1), activation: activationOf(common), x: n.Ranked(n.in(0), axes+2),
	}
	if strings.Contains(n.op.kind, "Depthwise") {
		c.groups = common.int("outputCount")
		if channels := c.x.Dims[n.tagAxis(axes+2)]; c.groups == 0 && channels.IsConst() {
			c.groups = channels.Int()
		}
	}
	return c, common
}

func activationOf(common record) ops.Unary {
	if common.flag("relu6") {
		return ops.Unary{Fn: ops.Clip, Beta: 6}
	}
	return generic.Pick(common.flag("relu"), ops.Relu, ops.Unary{})
}

func (n *node) finish(y, bias value, activation ops.Unary) value {
	y = n.Plus(y, bias)
	if activation.Fn != ops.Same {
		return n.Op(activation, y)
	}
	return y
}

// filterDims returns the shape of so many weights. The count of inputs that the
// file states cannot be relied on.
func filterDims(count, outputs, groups int, kernel []int, transposed bool) []int {
	if outputs < 1 || groups < 1 || outputs%groups != 0 || len(kernel) == 0 || slices.Min(kernel) < 1 {
		graph.Failf("it cannot have %d outputs in %d groups, with a kernel of %v", outputs, groups, kernel)
	}
	known := generic.Pick(transposed, outputs/groups, outputs)
	sides := append([]int{known}, kernel...)
	each := graph.Product(graph.Dims(sides))
	if count == 0 || !each.IsConst() || count%each.Int() != 0 {
		refuse(fmt.Errorf("%d weights do not make %d filters of %v: the file is damaged, or was saved without weights",
			count, outputs, kernel))
	}
	inputs := count / each.Int()
	if transposed {
		return append([]int{inputs, known}, kernel...)
	}
	return append([]int{known, inputs}, kernel...)
}

// computed takes filters and a bias from the first of some inputs.
func (n *node) computed(c *convolution, inputs int) {
	c.filters = n.in(1)
	if c.x.Rank() == 3 && c.filters.Rank() == 4 {
		c.filters = n.Squeeze(c.filters, 3)
	}
	c.filters = n.Ranked(c.filters, c.x.Rank())
	if inputs > 2 {
		c.bias = n.list(n.in(2))
	}
}

func conv(n *node) value {
	if n.hasRanges() && n.hasInt8Weights() {
		return convInt8(n)
	}
	c, common := n.planar()
	if len(n.inputs) > 1 {
		n.computed(&c, len(n.inputs))
		return n.convolve(c)
	}
	f, bias := n.filters()
	dims := filterDims(f.count, common.int("outputCount"), c.groups, c.kernel, false)
	unpadded := !slices.ContainsFunc(c.window.Pads, func(p int) bool { return p != 0 })
	pointwise := c.groups == 1 && graph.Size(c.kernel) == 1 && unpadded
	if rows := n.rowsFor(c.x, dims[1]); rows != nil && pointwise {
		y := n.Op(ops.MatMul{TransposeB: true}, rows, n.matrix(f, dims[0]))
		return n.asPixels(n.finish(y, bias, c.activation), n.tag)
	}
	c.filters = f.shaped(dims...)
	c.bias = bias
	return n.convolve(c)
}

func (n *node) convolve(c convolution) value {
	x := n.MoveAxis(c.x, c.x.Rank(), n.tag.channelAxis(), -1)
	y := n.Op(ops.Conv{Window: c.window, Groups: c.groups}, x, c.filters)
	y = n.restore(n.finish(y, c.bias, c.activation))
	n.scope.convolutions[y] = c
	return y
}

// regroup returns the one convolution that MNN's converter cut into one for each
// group, if that is what some values joined along their channels are; or nil.
func (n *node) regroup(parts []value) value {
	whole, ok := n.scope.convolutions[parts[0]]
	if !ok || whole.groups != 1 || !whole.filters.Static() {
		return nil
	}
	split, ok := graph.Producer[ops.Split](whole.x)
	if !ok || split.Parts != len(parts) || graph.Axis(split.Axis, whole.x.Rank()) != n.tagAxis(whole.x.Rank()) {
		return nil
	}
	var filters, biases []value
	for i, part := range parts {
		c, ok := n.scope.convolutions[part]
		if !ok || c.x != whole.x.Node.Out[i] || c.groups != 1 || !c.isLike(whole) {
			return nil
		}
		if c.bias == nil {
			c.bias = n.Op(ops.Expand{}, ops.Like(part, 0), n.Dim(c.filters, 0))
		}
		filters = append(filters, c.filters)
		biases = append(biases, c.bias)
	}
	whole.x = whole.x.Node.In[0]
	whole.groups = len(parts)
	whole.filters = n.joined(filters)
	whole.bias = n.Concat(0, biases...)
	return n.convolve(whole)
}

// isLike reports whether two convolutions could be groups of one.
func (c convolution) isLike(other convolution) bool {
	return c.activation == other.activation &&
		reflect.DeepEqual(c.window, other.window) &&
		graph.EqualDims(c.filters.Dims, other.filters.Dims)
}

// joined concatenates filters of one shape. Constants stay in their file, however many.
func (n *node) joined(parts []value) value {
	if slices.ContainsFunc(parts, func(v value) bool { return v.Constant == nil || v.DType != tensor.Float32 }) {
		return n.Concat(0, parts...)
	}
	dims := ops.MustBeKnown(parts[0].Type)
	dims[0] *= len(parts)
	return deferred(tensor.Float32, dims, func(dst []byte) {
		size := len(dst) / len(parts)
		for i, part := range parts {
			part.Constant.ReadInto(dst[i*size:][:size])
		}
	})
}

func deconv(n *node) value {
	c, common := n.planar()
	sized := common.flag("hasOutputShape")
	if inputs := len(n.inputs) - generic.Pick(sized, 1, 0); inputs > 1 {
		n.computed(&c, inputs)
	} else {
		f, bias := n.filters()
		dims := filterDims(f.count, common.int("outputCount"), c.groups, c.kernel, true)
		c.filters = f.shaped(dims...)
		c.bias = bias
	}
	if sized {
		return n.deconvToShape(c)
	}
	op := ops.ConvTranspose{Window: c.window, Groups: c.groups}
	if op.Padding == ops.Explicit {
		op.Extra = append(common.ints("outPads"), 0, 0)[:len(c.kernel)]
	}
	y := n.Op(op, n.image(c.x.Rank()), c.filters)
	return n.restore(n.finish(y, c.bias, c.activation))
}

// deconvToShape is TensorFlow's form: the last input is the result's shape, to which the whole of it is cut.
func (n *node) deconvToShape(c convolution) value {
	op := ops.ConvTranspose{Window: c.window, Groups: c.groups}
	op.Padding, op.Pads = ops.Explicit, nil
	y := n.Op(op, n.image(4), c.filters)
	sides := n.Dims(y, 1, 3)
	wanted := n.list(n.in(len(n.inputs) - 1))
	excess := n.Sub(sides, n.Slice(wanted, 0, 1, 3))
	before := ops.Ints(append(c.window.Pads, 0, 0)[:2]...)
	if c.window.Padding == ops.SameUpper {
		before = n.Div(n.Op(ops.Max, excess, ops.Int(0)), ops.Int(2))
	}
	negativePads := n.Concat(0, n.Sub(ops.Int(0), before), n.Sub(before, excess))
	y = n.Op(ops.Pad{}, y, negativePads, ops.Like(y, 0), ops.Ints(1, 2))
	return n.restore(n.finish(y, c.bias, c.activation))
}

func conv3D(n *node) value {
	common := n.child("common", solidFields)
	pads := common.ints("pads")
	groups := max(common.int("group"), 1)
	transposed := n.op.kind == "ConvTranspose3D"
	if len(pads) == 3 {
		pads = slices.Repeat(pads, 2)
	}
	window := ops.Window{Strides: common.ints("strides"), Dilations: common.ints("dilates")}
	window = padded(window, common.byte("padMode"), pads)
	p := n.scope.piece(n.op, n.record, "weight", 4, 0)
	dims := filterDims(int(p.length/4), common.int("outputCount"), groups, common.ints("kernels"), transposed)
	filters := n.scope.constant(p, tensor.Float32, dims...)
	op := generic.Pick[graph.Op](transposed,
		ops.ConvTranspose{Window: window, Groups: groups, Extra: common.ints("outPads")},
		ops.Conv{Window: window, Groups: groups})
	y := n.Op(op, n.image(5), filters)
	y = n.finish(y, n.bias("bias", 1), activationOf(common))
	return n.restore(y)
}
