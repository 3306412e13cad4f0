package paddle

import (
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/formula"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	defineForModels("grid_sampler", "X Grid -> Output", gridSample, word("mode", "bilinear", "nearest"),
		word("padding_mode", "zeros", "border", "reflection"), attr("align_corners", true))
	defineForModels("affine_grid", "Theta OutputShape@? -> Output", affineGrid,
		ints("output_shape"), attr("align_corners", true))
	pair := func(name string) Attr { return ints(name, 1, 1).atLeast(1, 2).required() }
	patches := []Attr{
		pair("kernel_sizes"), pair("strides"), pair("dilations"), perAxis("paddings", 4, 0).atLeast(0, 4),
	}
	defineForModels("unfold", "X -> Y", unfold, patches...)
	defineForModels("fold", "X -> Y", func(n *node) value {
		sides, block := n.integers("output_sizes"), n.integers("kernel_sizes")
		return formula.Col2Im(n.Builder, n.in("X"), sides, block, n.patchWindow())
	}, append(patches, pair("output_sizes"))...)
}

// patchWindow has its paddings at the top, the left, the bottom and the right, unlike a convolution's.
func (n *node) patchWindow() ops.Window {
	return ops.Window{Strides: n.ints("strides"), Dilations: n.ints("dilations"), Pads: n.ints("paddings")}
}

func unfold(n *node) value {
	columns := formula.Im2Col(n.Builder, n.in("X"), n.integers("kernel_sizes"), n.patchWindow())
	return n.unless(n.equals(n.Dim(columns, 2), 0), "the window is larger than the padded image", columns)
}

var beyondEdges = map[string]ops.PadMode{
	"zeros": ops.PadConstant, "border": ops.PadEdge, "reflection": ops.PadReflect,
}

func gridSample(n *node) value {
	x, grid := n.floats("X"), n.widen(n.floats("Grid"))
	s := formula.Sampler{
		Interpolation: generic.Pick(n.text("mode") == "nearest", ops.NearestHalfDown, ops.Linear),
		Beyond:        beyondEdges[n.text("padding_mode")],
		Aligned:       n.flag("align_corners"),
	}
	coordinates := s.Coordinates(n.Builder, x, grid)
	if s.Interpolation != ops.Linear && s.Beyond == ops.PadReflect && !s.Aligned {
		// Paddle rounds after it reflects, which decides the pixel for a point halfway between two.
		for i, at := range coordinates {
			coordinates[i] = n.reflectAtEdges(at, n.Cast(n.Dim(x, 2+i), at.DType))
		}
	}
	y := s.Sample(n.Builder, x, coordinates)
	return n.MoveAxis(y, x.Rank(), -1, 1)
}

// reflectAtEdges folds pixel coordinates into the range from -½ to side - ½.
func (n *node) reflectAtEdges(at, side value) value {
	period := n.Scale(side, 2)
	fromEdge := n.Op(ops.Mod, n.plus(at, 0.5), period)
	folded := n.Op(ops.Min, fromEdge, n.Sub(period, fromEdge))
	return n.plus(folded, -0.5)
}

func affineGrid(n *node) value {
	size := n.integers("output_shape", "OutputShape")
	return n.widened(n.floats("Theta"), func(theta value) value {
		return formula.AffineGrid(n.Builder, theta, size, n.flag("align_corners"))
	})
}
