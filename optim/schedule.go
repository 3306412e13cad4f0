package optim

import (
	"fmt"
	"math"

	"github.com/skiff/skiff/tensor"
)

// Schedule gives the learning rate for the step that follows done others.
type Schedule func(done int) float64

// Constant keeps one rate.
func Constant(rate float64) Schedule { return func(int) float64 { return rate } }

// StepDecay multiplies a rate by factor after every so many steps, like PyTorch's StepLR.
func StepDecay(rate, factor float64, every int) Schedule {
	needSteps("StepDecay", every, 1)
	return func(done int) float64 { return rate * math.Pow(factor, float64(done/every)) }
}

// Cosine falls from one rate to another along half a wave of some steps, like
// PyTorch's CosineAnnealingLR, and then stays.
func Cosine(from, to float64, steps int) Schedule {
	needSteps("Cosine", steps, 1)
	return func(done int) float64 {
		angle := math.Pi * float64(min(done, steps)) / float64(steps)
		return to + (from-to)*(1+math.Cos(angle))/2
	}
}

// Linear goes from one rate to another in equal steps, like PyTorch's LinearLR, and then stays.
func Linear(from, to float64, steps int) Schedule {
	needSteps("Linear", steps, 1)
	return func(done int) float64 {
		left := float64(steps-min(done, steps)) / float64(steps)
		return to + (from-to)*left
	}
}

// Warmup rises in equal steps to the first rate of another schedule, which then begins.
func Warmup(steps int, then Schedule) Schedule {
	needSteps("Warmup", steps, 0)
	if then == nil {
		panic(&tensor.Error{Op: "optim.Warmup", Err: errNoSchedule})
	}
	return func(done int) float64 {
		if done < steps {
			return then(0) * float64(done+1) / float64(steps+1)
		}
		return then(done - steps)
	}
}

func needSteps(op string, steps, least int) {
	if steps < least {
		panic(&tensor.Error{Op: "optim." + op, Err: fmt.Errorf("it has %d steps, want at least %d", steps, least)})
	}
}
