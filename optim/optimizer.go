package optim

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/skiff/skiff/expr"
)

// Optimizer is a rule that moves parameters along their gradients: [SGD], [Adam] or
// [AdamW], whose fields mean what PyTorch's do, or one of your own. It holds only
// settings. The trainer keeps its state, in slots, and saves that in checkpoints.
type Optimizer interface {
	// Name is kept in checkpoints, which an optimizer with another name refuses.
	Name() string
	// Validate returns an error for settings that make no sense.
	Validate() error
	// Slots names the state that it keeps for each parameter. A slot has the type and
	// the shape of its parameter, and starts at zero.
	Slots() []string
	// Factors returns the numbers that change with the step, which counts from 1. There
	// are always as many. They reach Update as inputs, so new ones compile nothing.
	Factors(step int, rate float64) []float64
	// Update returns the next contents of a parameter and of its slots. The factors are
	// scalars of the parameter's type. A lazy executor calls it once for each parameter.
	Update(param, gradient *expr.Var, slots, factors []*expr.Var) (next *expr.Var, nextSlots []*expr.Var)
}

// SGD is stochastic gradient descent.
type SGD struct {
	// Momentum is the share of the velocity that each step keeps.
	Momentum float64
	// Nesterov looks one step ahead along the velocity.
	Nesterov bool
	// WeightDecay times a parameter is added to its gradient.
	WeightDecay float64
}

func (SGD) Name() string { return "SGD" }

func (o SGD) Validate() error {
	if o.Nesterov && o.Momentum == 0 {
		return errors.New("it has Nesterov, but no Momentum")
	}
	return cmp.Or(below("Momentum", o.Momentum, 1), finite("WeightDecay", o.WeightDecay))
}

func (o SGD) Slots() []string {
	if o.Momentum == 0 {
		return nil
	}
	return []string{"momentum_buffer"}
}

func (SGD) Factors(_ int, rate float64) []float64 { return []float64{-rate} }

func (o SGD) Update(param, gradient *expr.Var, slots, factors []*expr.Var) (*expr.Var, []*expr.Var) {
	direction := addScaled(gradient, param, o.WeightDecay)
	if o.Momentum != 0 {
		velocity := addScaled(direction, slots[0], o.Momentum)
		slots = []*expr.Var{velocity}
		if o.Nesterov {
			direction = addScaled(direction, velocity, o.Momentum)
		} else {
			direction = velocity
		}
	}
	return expr.Add(param, expr.Mul(direction, factors[0])), slots
}

// Adam scales a running mean of the gradient by the root of that of its square.
type Adam struct {
	// Betas are the shares of the two means that each step keeps. Two zeros mean 0.9 and 0.999.
	Betas [2]float64
	// Epsilon is added to the root. Zero means 1e-8.
	Epsilon float64
	// WeightDecay times a parameter is added to its gradient.
	WeightDecay float64
}

func (Adam) Name() string    { return "Adam" }
func (Adam) Slots() []string { return []string{"exp_avg", "exp_avg_sq"} }

func (o Adam) betas() [2]float64 { return cmp.Or(o.Betas, [2]float64{0.9, 0.999}) }

func (o Adam) Validate() error {
	return cmp.Or(
		below("Betas[0]", o.Betas[0], 1),
		below("Betas[1]", o.Betas[1], 1),
		finite("Epsilon", o.Epsilon),
		finite("WeightDecay", o.WeightDecay),
	)
}

func (o Adam) Factors(step int, rate float64) []float64 {
	unbias := func(beta float64) float64 { return 1 / (1 - math.Pow(beta, float64(step))) }
	betas := o.betas()
	return []float64{-rate * unbias(betas[0]), math.Sqrt(unbias(betas[1]))}
}

func (o Adam) Update(param, gradient *expr.Var, slots, factors []*expr.Var) (*expr.Var, []*expr.Var) {
	gradient = addScaled(gradient, param, o.WeightDecay)
	betas := o.betas()
	mean := expr.Add(expr.Mul(slots[0], betas[0]), expr.Mul(gradient, 1-betas[0]))
	square := expr.Add(expr.Mul(slots[1], betas[1]), expr.Mul(expr.Square(gradient), 1-betas[1]))
	stepSize, rootCorrection := factors[0], factors[1]
	root := expr.Mul(expr.Sqrt(square), rootCorrection)
	denominator := expr.Add(root, cmp.Or(o.Epsilon, 1e-8))
	change := expr.Mul(expr.Div(mean, denominator), stepSize)
	return expr.Add(param, change), []*expr.Var{mean, square}
}

// AdamW is [Adam] whose WeightDecay leaves the gradient alone: each step multiplies
// the parameters by 1 - rate·WeightDecay. Zero means no decay, and 0.01 is usual.
type AdamW Adam

func (AdamW) Name() string      { return "AdamW" }
func (o AdamW) Validate() error { return Adam(o).Validate() }
func (o AdamW) Slots() []string { return Adam(o).Slots() }

func (o AdamW) Factors(step int, rate float64) []float64 {
	return append(Adam(o).Factors(step, rate), 1-rate*o.WeightDecay)
}

func (o AdamW) Update(param, gradient *expr.Var, slots, factors []*expr.Var) (*expr.Var, []*expr.Var) {
	decayed := expr.Mul(param, factors[2])
	return Adam{Betas: o.Betas, Epsilon: o.Epsilon}.Update(decayed, gradient, slots, factors)
}

// addScaled returns x + y·scale.
func addScaled(x, y *expr.Var, scale float64) *expr.Var {
	if scale == 0 {
		return x
	}
	return expr.Add(x, expr.Mul(y, scale))
}

func finite(what string, x float64) error {
	if !(x >= 0 && x <= math.MaxFloat32) {
		return fmt.Errorf("%s is %v, want a finite number that is not negative", what, x)
	}
	return nil
}

func below(what string, x, limit float64) error {
	if !(x >= 0 && x < limit) {
		return fmt.Errorf("%s is %v, want at least 0 and less than %v", what, x, limit)
	}
	return nil
}
