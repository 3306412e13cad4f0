package mnn

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

const poolFields = "padX padY isGlobal kernelX kernelY strideX strideY type padType dataType ceilModel=1 pads countType"

func init() {
	define("Pooling", poolFields, pool)
	except("Pooling", func(o *operation) string { return generic.Pick(len(o.outputs) > 1, "with indices", "") })
	define("Pooling3D", "strides kernels pads type padType isGlobal", pool3D)
	define("ROIPooling", regionFields, func(n *node) value {
		regions, images := n.regions()
		return n.restore(n.Op(ops.RoiPool{Bins: n.bins()}, n.image(4), regions, images))
	})
	define("ROIAlign", regionFields, func(n *node) value {
		regions, images := n.regions()
		op := ops.RoiAlign{Bins: n.bins(), Samples: max(n.int("samplingRatio"), 0), HalfPixel: n.flag("aligned")}
		return n.restore(n.Op(op, n.image(4), regions, images))
	})
	except("ROIAlign", func(o *operation) string {
		return generic.Pick(o.parameters.flag("poolType"), "", "by maximum")
	})
}

func (n *node) poolFunction() ops.Reduction {
	return among("type", n.byte("type"), ops.Maximum, ops.Mean)
}

func (n *node) poolAll() value {
	axes := n.spatialAxes()
	return n.Reduce(n.poolFunction(), n.in(0), axes...)
}

func pool(n *node) value {
	if n.in(0).DType == tensor.Int8 {
		return n.asOutput(n.poolCodes(n.in(0)))
	}
	return n.poolFloats(true)
}

func (n *node) poolFloats(mayCountPadding bool) value {
	const unstated, withPadding = 0, 1
	if n.flag("isGlobal") {
		return n.poolAll()
	}
	lone := n.in(0).Rank() == 3 // a line, which MNN takes for a column of pixels
	if lone {
		n.inputs[0].value = n.Unsqueeze(n.in(0), generic.Pick(n.tag == nhwc, 2, 3))
	}
	x := n.image(4)
	listed := n.ints("pads")
	mode := n.byte("padType")
	counting := n.byte("countType")
	pads := slices.Repeat(n.pair("pad"), 2)
	switch len(listed) {
	case 2:
		pads = []int{listed[0], 0, listed[1], 0}
	case 4:
		pads = listed
	}
	strides := []int{cmp.Or(n.int("strideY"), 1), cmp.Or(n.int("strideX"), 1)} // the converter leaves a default at 0
	op := ops.Pool{
		Window: padded(ops.Window{Strides: strides}, mode, pads), Fn: n.poolFunction(), Kernel: n.pair("kernel"),
		Ceil: mode == explicitPadding && n.flag("ceilModel"),
	}
	countsByDefault := counting == unstated && mode == explicitPadding && !n.has("pads")
	op.CountPadding = mayCountPadding && op.Fn == ops.Mean && (counting == withPadding || countsByDefault)
	for axis, side := range x.Dims[1:3] {
		if side.IsConst() && mode != samePadding { // MNN cuts a window down to the image
			op.Kernel[axis] = min(op.Kernel[axis], side.Int()+pads[axis]+pads[axis+2])
		}
	}
	y := n.Op(op, x)
	if lone {
		y = n.Squeeze(y, 2)
	}
	return n.restore(y)
}

func pool3D(n *node) value {
	if n.flag("isGlobal") {
		return pool(n)
	}
	kernel, pads := n.ints("kernels"), n.ints("pads")
	if len(pads) == len(kernel) {
		pads = slices.Repeat(pads, 2)
	}
	window := padded(ops.Window{Strides: n.ints("strides")}, n.byte("padType"), pads)
	op := ops.Pool{Window: window, Fn: n.poolFunction(), Kernel: kernel}
	op.CountPadding = op.Fn == ops.Mean && op.Pads != nil
	x := n.image(n.in(0).KnownRank())
	return n.restore(n.Op(op, x))
}

const regionFields = "pooledWidth pooledHeight spatialScale samplingRatio=-1 aligned poolType=1"

func (n *node) bins() ops.Bins {
	return ops.Bins{Rows: n.int("pooledHeight"), Columns: n.int("pooledWidth"), Scale: float32(n.float("spatialScale"))}
}

// regions returns the corners of each, and its image: a third input, or else a first column.
func (n *node) regions() (corners, images value) {
	images = n.optional(2)
	if images != nil {
		return n.Reshape(n.in(1), -1, 4), n.Cast(n.list(images), tensor.Int64)
	}
	rows := n.Reshape(n.in(1), -1, 5)
	return n.Slice(rows, 1, 1, toEnd), n.Cast(n.At(rows, 1, 0), tensor.Int64)
}
