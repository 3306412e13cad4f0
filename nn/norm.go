package nn

import (
	"cmp"
	"slices"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

const defaultEpsilon = 1e-5

// BatchNormOptions are the settings of [BatchNorm]. The zero value is the usual.
type BatchNormOptions struct {
	// Epsilon is added to the variance. Zero means 1e-5.
	Epsilon float64
	// Momentum is each batch's share in the running statistics. Zero means 0.1.
	Momentum float64
}

// BatchNorm normalises each channel, and applies a weight and a bias. In training
// mode it uses the batch's statistics, and folds them into the buffers running_mean
// and running_var, which evaluation mode uses. A batch with one number for each
// channel has no variance, and leaves running_var as it is.
func BatchNorm(m *Module, channels int, options BatchNormOptions) Layer {
	epsilon := cmp.Or(options.Epsilon, defaultEpsilon)
	momentum := cmp.Or(options.Momentum, 0.1)
	checkEpsilon("BatchNorm", epsilon)
	if !(momentum > 0 && momentum <= 1) {
		panic(misuse("BatchNorm", "the momentum is %v, want 0 to 1", momentum))
	}
	weight := m.Param("weight", Constant(1), channels)
	bias := m.Param("bias", Constant(0), channels)
	runningMean := m.Buffer("running_mean", tensor.Zeros(tensor.Float32, channels))
	ones := slices.Repeat([]float32{1}, channels)
	runningVariance := m.Buffer("running_var", tensor.Of(ones, channels))
	towards := func(old, next *expr.Var) *expr.Var {
		change := expr.Mul(expr.Sub(next, old), momentum)
		return expr.Add(old, change)
	}
	return func(x *expr.Var) *expr.Var {
		axis := 1
		if x != nil && x.Layout() == tensor.NHWC {
			axis = -1
		}
		needLength("BatchNorm", x, axis, weight, 0)
		if !m.IsTraining() {
			return expr.BatchNorm(x, runningMean, runningVariance, weight, bias, epsilon)
		}
		y, mean, variance := expr.BatchNormTraining(x, weight, bias, epsilon)
		size := expr.Prod(expr.ShapeOf(x))
		count := expr.Cast(expr.Div(size, channels), tensor.Float32)
		correction := expr.Div(count, expr.Sub(count, 1))
		unbiased := expr.Mul(variance, correction)
		m.Advance(runningMean, func(old *expr.Var) *expr.Var { return towards(old, mean) })
		m.Advance(runningVariance, func(old *expr.Var) *expr.Var {
			return expr.Where(expr.Greater(count, 1), towards(old, unbiased), old)
		})
		return y
	}
}

// NormOptions are the settings of [LayerNorm] and [RMSNorm]. The zero value is the usual.
type NormOptions struct {
	// Epsilon is added to the variance. Zero means 1e-5.
	Epsilon float64
}

// LayerNorm gives the last axis zero mean and unit variance, and applies a weight and a bias.
func LayerNorm(m *Module, width int, options NormOptions) Layer {
	epsilon := cmp.Or(options.Epsilon, defaultEpsilon)
	checkEpsilon("LayerNorm", epsilon)
	weight := m.Param("weight", Constant(1), width)
	bias := m.Param("bias", Constant(0), width)
	return func(x *expr.Var) *expr.Var {
		needLength("LayerNorm", x, -1, weight, 0)
		return expr.LayerNorm(x, weight, bias, epsilon)
	}
}

// RMSNorm is [LayerNorm] that leaves the mean in, and has no bias.
func RMSNorm(m *Module, width int, options NormOptions) Layer {
	epsilon := cmp.Or(options.Epsilon, defaultEpsilon)
	checkEpsilon("RMSNorm", epsilon)
	weight := m.Param("weight", Constant(1), width)
	return func(x *expr.Var) *expr.Var {
		needLength("RMSNorm", x, -1, weight, 0)
		return expr.RMSNorm(x, weight, epsilon)
	}
}

func checkEpsilon(op string, epsilon float64) {
	if !(epsilon > 0) {
		panic(misuse(op, "epsilon is %v, want a small positive number such as 1e-5", epsilon))
	}
}
