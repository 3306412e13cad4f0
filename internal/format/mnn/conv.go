package mnn

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	const planar = "common weight bias quanParameter symmetricQuan sparseParameter external"
	for kind, convert := range map[string]func(*node) value{
		"Convolution": conv, "ConvolutionDepthwise": conv, "Deconvolution": deconv, "DeconvolutionDepthwise": deconv,
	} {
		define(kind, planar, ofAnyRank(convert))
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
		n.inputs[0].value = n.Op(ops.Reshape{}, x, n.Op(ops.Gather{}, n.Concat(0, n.Shape(x), ones(4)), ops.Ints(0, 1, 2, 3)))
		y := convert(n)
		return n.Op(ops.Reshape{}, y, n.Op(ops.Slice{}, n.Shape(y), ops.Ints(0), n.Shape(n.Shape(x)), ops.Ints(0), ones(1)))
	}
}

var (
	planarFields = fields(`padX padY kernelX=1 kernelY=1 strideX=1 strideY=1 dilateX=1 dilateY=1 padMode group=1
		outputCount inputCount relu relu6 pads outPads hasOutputShape`)
	solidFields = fields("dilates strides kernels pads padMode inputCount outputCount relu relu6 group=1 outPads hasOutputShape")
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
		axes, pads = 1, []int{pads[0], pads[2]}
	}
	window := ops.Window{Strides: common.pair("stride")[:axes], Dilations: common.pair("dilate")[:axes]}
	c := convolution{
		window: padded(window, common.byte("padMode"), pads), kernel: common.pair("kernel")[:axes],
		groups: max(common.int("group"), 1), activation: activationOf(common), x: n.Ranked(n.in(0), axes+2),
	}
	if n.op.kind == "ConvolutionDepthwise" || n.op.kind == "DeconvolutionDepthwise" {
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
	each := graph.Product(graph.Dims(append([]int{known}, kernel...)))
	if count == 0 || !each.IsConst() || count%each.Int() != 0 {
		refuse(fmt.Errorf("%d weights do not make %d filters of %v: the file is damaged, or was saved without weights", count, outputs, kernel))
	}
	return append(generic.Pick(transposed, []int{count / each.Int(), known}, []int{known, count / each.Int()}), kernel...)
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
	c, common := n.planar()
	if len(n.inputs) > 1 {
		n.computed(&c, len(n.inputs))
		return n.convolve(c)
	}
	f, bias := n.filters()
	dims := filterDims(f.count, common.int("outputCount"), c.groups, c.kernel, false)
	unpadded := !slices.ContainsFunc(c.window.Pads, func(p int) bool { return p != 0 })
	if rows := n.rowsFor(c.x, dims[1]); rows != nil && c.groups == 1 && graph.Size(c.kernel) == 1 && unpadded {
		y := n.Op(ops.MatMul{TransposeB: true}, rows, n.matrix(f, dims[0]))
		return n.asPixels(n.finish(y, bias, c.activation), n.tag)
	}
	c.filters, c.bias = f.shaped(dims...), bias
	return n.convolve(c)
}

func (n *node) convolve(c convolution) value {
	x := n.MoveAxis(c.x, c.x.Rank(), generic.Pick(n.tag == nhwc, -1, 1), -1)
	y := n.restore(n.finish(n.Op(ops.Conv{Window: c.window, Groups: c.groups}, x, c.filters), c.bias, c.activation))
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
		if !ok || c.x != whole.x.Node.Out[i] || c.groups != 1 || c.activation != whole.activation ||
			!reflect.DeepEqual(c.window, whole.window) || !graph.EqualDims(c.filters.Dims, whole.filters.Dims) {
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

// joined concatenates filters of one shape. Constants stay in their file, however many.
func (n *node) joined(parts []value) value {
	if slices.ContainsFunc(parts, func(v value) bool { return v.Constant == nil || v.DType != tensor.Float32 }) {
		return n.Concat(0, parts...)
	}
	dims := ops.MustBeKnown(parts[0].Type)
	dims[0] *= len(parts)
	return deferred(tensor.Float32, dims, func(dst []byte) {
		for i, part := range parts {
			part.Constant.ReadInto(dst[i*len(dst)/len(parts):][:len(dst)/len(parts)])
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
		c.filters = f.shaped(filterDims(f.count, common.int("outputCount"), c.groups, c.kernel, true)...)
		c.bias = bias
	}
	op := ops.ConvTranspose{Window: c.window, Groups: c.groups}
	if !sized {
		if op.Padding == ops.Explicit {
			op.Extra = append(common.ints("outPads"), 0, 0)[:len(c.kernel)]
		}
		return n.restore(n.finish(n.Op(op, n.image(c.x.Rank()), c.filters), c.bias, c.activation))
	}
	// TensorFlow gives the result's shape, to which the whole of it is cut.
	op.Padding, op.Pads = ops.Explicit, nil
	y := n.Op(op, n.image(4), c.filters)
	excess := n.Sub(n.Dims(y, 1, 3), n.Slice(n.list(n.in(len(n.inputs)-1)), 0, 1, 3))
	before := ops.Ints(append(c.window.Pads, 0, 0)[:2]...)
	if c.window.Padding == ops.SameUpper {
		before = n.Div(n.Op(ops.Max, excess, ops.Int(0)), ops.Int(2))
	}
	y = n.Op(ops.Pad{}, y, n.Concat(0, n.Sub(ops.Int(0), before), n.Sub(before, excess)), ops.Like(y, 0), ops.Ints(1, 2))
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
	window := padded(ops.Window{Strides: common.ints("strides"), Dilations: common.ints("dilates")}, common.byte("padMode"), pads)
	p := n.scope.piece(n.op, n.record, "weight", 4, 0)
	filters := n.scope.constant(p, tensor.Float32, filterDims(int(p.length/4), common.int("outputCount"), groups, common.ints("kernels"), transposed)...)
	op := generic.Pick[graph.Op](transposed, ops.ConvTranspose{Window: window, Groups: groups, Extra: common.ints("outPads")}, ops.Conv{Window: window, Groups: groups})
	return n.restore(n.finish(n.Op(op, n.image(5), filters), n.bias("bias", 1), activationOf(common)))
}
