package expr

import (
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// ToLayout moves the channels of a batch of images to where a layout has them.
func ToLayout(x *Var, layout tensor.Layout) *Var {
	o := compose("ToLayout", func(b *ops.Builder, in []value) value {
		switch {
		case layout != tensor.NCHW && layout != tensor.NHWC:
			graph.Failf("%v is not a layout", layout)
		case layout == x.layout || rankOf(in[0]) < 3:
			return b.Op(ops.Identity{}, in[0])
		case layout == tensor.NHWC:
			return b.MoveAxis(in[0], in[0].Rank(), 1, -1)
		}
		return b.MoveAxis(in[0], in[0].Rank(), -1, 1)
	}, x)
	o.label = func(_ int, result *Var) { result.layout = layout }
	return o.along().result()
}

// WithLayout says how to read the dimensions of x, and moves nothing.
func WithLayout(x *Var, layout tensor.Layout) *Var {
	if layout != tensor.NCHW && layout != tensor.NHWC {
		panic(misuse("WithLayout", "%v is not a layout", layout))
	}
	o := operation{name: "WithLayout", op: ops.Identity{}, in: []*Var{x}}
	o.label = func(_ int, result *Var) { result.layout = layout }
	return o.along().result()
}

// commonLayout returns the layout of the operands that have some rank. NCHW is
// also the label of what is no image, so such an operand may give way.
func commonLayout(operands []*Var, rank int) (tensor.Layout, error) {
	layout := tensor.NCHW
	for _, last := range operands {
		if last.layout != tensor.NHWC || last.rank() != rank {
			continue
		}
		image := last.known()
		clash := slices.IndexFunc(operands, func(v *Var) bool {
			mayBeImage := rank >= 3 && v.layout == tensor.NCHW && v.rank() == rank
			return mayBeImage && !spreadsOver(v.known().Dims[1:], image.Dims[1:])
		})
		if clash < 0 {
			layout = tensor.NHWC
		} else if graph.Product(image.Dims[1:]) != graph.Int(1) { // one number reads the same in both
			const advice = "convert one with ToLayout, or label it with WithLayout"
			return layout, fmt.Errorf("%v is NHWC, but %v is NCHW: "+advice, image, operands[clash].known())
		}
	}
	return layout, nil
}

// spreadsOver reports whether dims are those of a bias or a mask for an image:
// one has length 1, and none stretches the image's.
func spreadsOver(dims, image []graph.Dim) bool {
	one := graph.Int(1)
	for axis, d := range dims {
		if image[axis] == one && d != one {
			return false
		}
	}
	return slices.Contains(dims, one)
}
