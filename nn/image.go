package nn

import (
	"cmp"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

// ConvOptions are the settings of [Conv].
type ConvOptions struct {
	expr.Window
	// Groups cuts the channels into groups that do not mix. Zero means one.
	Groups int
	// NoBias leaves the bias out, as suits a layer before a [BatchNorm].
	NoBias bool
}

// Conv convolves images in either layout with a weight [outputs, inputs/Groups,
// kernel...]. The kernel has a length for each spatial axis.
func Conv(m *Module, inputs, outputs int, kernel []int, options ConvOptions) Layer {
	settings := expr.ConvOptions{Window: options.Window, Groups: cmp.Or(options.Groups, 1)}
	if settings.Groups < 1 || inputs%settings.Groups != 0 || outputs%settings.Groups != 0 {
		panic(misuse("Conv", "cannot cut %d inputs and %d outputs into %d groups", inputs, outputs, settings.Groups))
	}
	if len(kernel) == 0 {
		panic(misuse("Conv", "the kernel is empty, want a length for each spatial axis"))
	}
	filter := append([]int{inputs / settings.Groups}, kernel...)
	init := scaledTo(tensor.ShapeOf(filter...).Size())
	weight := m.Param("weight", init, append([]int{outputs}, filter...)...)
	if !options.NoBias {
		settings.Bias = m.Param("bias", init, outputs)
	}
	return func(x *expr.Var) *expr.Var { return expr.Conv(x, weight, settings) }
}

// MaxPool is [expr.MaxPool] as a layer.
func MaxPool(kernel []int, window expr.Window) Layer {
	return func(x *expr.Var) *expr.Var { return expr.MaxPool(x, kernel, window) }
}

// AvgPool is [expr.AvgPool] as a layer. It does not count padding, like PyTorch's
// with count_include_pad=False.
func AvgPool(kernel []int, window expr.Window) Layer {
	return func(x *expr.Var) *expr.Var { return expr.AvgPool(x, kernel, window) }
}

// Flatten is the [Layer] that makes a row of each item of a batch. An image's row
// goes channel by channel, whatever its layout.
func Flatten(x *expr.Var) *expr.Var { return expr.Flatten(expr.ToLayout(x, tensor.NCHW), 1) }
