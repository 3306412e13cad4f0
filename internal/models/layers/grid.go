package layers

import (
	"math"

	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Tokens lays a grid of [batch, rows, columns, width] out as [batch, cells, width].
func (m Module) Tokens(grid Value) Value {
	return m.ReshapeTo(grid, m.Dim(grid, 0), m.Mul(m.Dim(grid, 1), m.Dim(grid, 2)), ops.Ints(Width(grid)))
}

// Crossed joins the vectors of rows and of columns into a grid of one image. Either may come first.
// Those of the rows are [rows, 1, width], and those of the columns [columns, width].
func (m Module) Crossed(first, second Value) Value {
	both := func(x, other Value) Value {
		return m.Op(ops.Expand{}, x, m.Concat(0, m.Dims(other, 0, other.Rank()-1), ops.Ints(1)))
	}
	return m.Unsqueeze(m.Concat(2, both(first, second), both(second, first)), 0)
}

// PixelMask adds the input pixel_mask, which has 0 where an image is padded and may be left out.
// It returns float32[batch, rows, columns]: 1 or 0 for each cell of a grid that was made from the images.
func (m Module) PixelMask(grid Value) Value {
	n := m.network
	images := n.ports[0].Type.Dims
	mask := m.Input("pixel_mask", tensor.Int64, images[0], images[2], images[3])
	port := &n.ports[len(n.ports)-1]
	port.Fill, port.FillAxes = ops.Int(1), []int{0, 2, 3}
	nearest := ops.Resize{Axes: []int{1, 2}, Interpolation: ops.NearestFloor, Coordinates: ops.Asymmetric}
	cells := m.Op(nearest, m.Cast(mask, tensor.Float32), m.Dims(grid, 1, 3))
	return m.Cast(m.Cast(cells, tensor.Bool), tensor.Float32)
}

// Masked returns a batch that only attends. It hides the keys for which seen, of [batch, keys], is 0.
func Masked(m Module, seen Value) Padded {
	hidden := m.Op(ops.Equal, m.Unsqueeze(seen, 1, 2), ops.Like(seen, 0))
	// It is finite, so that a row that is all padding gives no NaN.
	lowest := ops.Scalar(tensor.Float32, -math.MaxFloat32)
	return Padded{root: m, mask: m.Where(hidden, lowest, ops.Like(lowest, 0))}
}
