package optim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

// maxAccumulate keeps the numbers of batches far from overflow.
const maxAccumulate = 1 << 20

var errNoSchedule = errors.New("there is no schedule of rates: try optim.Constant(1e-3)")

// TrainerOptions are the settings of a [Trainer]. Each parameter needs an Optimizer and a Rate.
type TrainerOptions struct {
	Optimizer Optimizer
	Rate      Schedule
	// ClipValue, unless it is zero, bounds the magnitude of each element of the gradients.
	ClipValue float64
	// ClipNorm, unless it is zero, then scales the gradients so that the Euclidean
	// norm of them all is no greater.
	ClipNorm float64
	// Params are those of the module's parameters that are trained. Nil means all.
	Params []*expr.Var
	// Groups give some of those another Optimizer or another Rate.
	Groups []Group

	// Batches, if set, feeds each step. With neither it nor Feed, the caller writes the inputs.
	Batches *nn.Batches
	// Feed, in place of Batches, writes a batch to the inputs, and returns its weight: the
	// count of whatever the loss is a mean of, such as labelled tokens. A weight of 0 skips
	// the batch. Batches count from 0 through all epochs. What Feed writes must depend on
	// that number alone, since a resumed run, or one of several ranks, asks for only some.
	Feed func(batch int) (weight float64, err error)
	// Weight, in place of Feed's result, computes one number from the inputs, as
	// [nn.CrossEntropyOptions.TotalWeight] does. Without it a batch of Batches weighs
	// as much as it has rows, and inputs that the caller wrote weigh 1.
	Weight func() *expr.Var
	// Accumulate is how many batches make one step. Their gradients and losses are averaged
	// by weight, so that they act as one large batch. Zero means 1.
	Accumulate int
}

// Group is some parameters with settings of their own. It may be empty.
type Group struct {
	Params []*expr.Var
	// Optimizer is the trainer's if it is nil. If not, it replaces all of that one's settings.
	Optimizer Optimizer
	// Rate is the trainer's if it is nil.
	Rate Schedule
}

func (o TrainerOptions) check() error {
	switch {
	case o.Feed != nil && o.Batches != nil:
		return errors.New("it has both Batches and Feed, want one of them")
	case o.Feed != nil && o.Weight != nil:
		return errors.New("it has both Feed and Weight, but Feed returns the weight")
	case o.Accumulate < 0 || o.Accumulate > maxAccumulate:
		return fmt.Errorf("it has an Accumulate of %d, want 1 to %d", o.Accumulate, maxAccumulate)
	case o.Accumulate > 1 && o.Feed == nil && o.Batches == nil:
		return errors.New("it has Accumulate, but neither Batches nor Feed to get the batches from")
	}
	return cmp.Or(finite("ClipValue", o.ClipValue), finite("ClipNorm", o.ClipNorm))
}

func checkParams(m *nn.Module, params []*expr.Var) error {
	if len(params) == 0 {
		return errors.New("there are no parameters to train")
	}
	all := m.Params()
	for i, v := range params {
		switch {
		case !slices.Contains(all, v):
			return fmt.Errorf("the module lacks Params[%d]: add it with Adopt", i)
		case slices.Contains(params[:i], v):
			return fmt.Errorf("%q is listed twice", v.Name())
		case v.DType() != tensor.Float32 && v.DType() != tensor.Float64:
			return fmt.Errorf("%q is %v, want float32 or float64", v.Name(), v.DType())
		}
	}
	return nil
}
