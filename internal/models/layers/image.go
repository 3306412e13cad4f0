package layers

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Images adds the input pixel_values, which has its channels first, and returns it with them last.
func (m Module) Images(channels int, height, width graph.Dim) Value {
	pixels := m.Input("pixel_values", tensor.Float32, graph.Named("batch"), graph.Int(channels), height, width)
	return m.Transpose(pixels, 0, 2, 3, 1)
}

// Conv2D is PyTorch's Conv2d with no bias, for channels last.
func (m Module) Conv2D(x Value, outputs int, kernel [2]int, window ops.Window) Value {
	return m.Op(ops.Conv{Window: window, Groups: 1}, x, m.Weight("weight", outputs, Width(x), kernel[0], kernel[1]))
}

// Centred returns the window that pads a square kernel by half on each side.
func Centred(kernel, stride int) ops.Window {
	half := kernel / 2
	return ops.Window{Strides: []int{stride, stride}, Pads: []int{half, half, half, half}}
}
