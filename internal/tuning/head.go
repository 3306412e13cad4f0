package tuning

import (
	"context"
	"fmt"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// Head is sentence-transformers' modules after the transformer.
type Head struct {
	// Pooling has that library's names of the modes whose results are joined.
	Pooling []string
	Dense   []*Dense
	// Kept is how many of a vector's first elements count.
	Kept int
}

// Dense is a module of that name.
type Dense struct {
	Model *skiff.Model
	// NormalizesInput stands for a Normalize module before this one.
	NormalizesInput bool
	// IsTrained asks for its weights, which must be float32, to be trained.
	IsTrained bool

	tunable *expr.Tunable
	names   []string // of its parameters, in its own file
}

func (h Head) adopt(m *nn.Module) (err error) {
	for i, d := range h.Dense {
		if !d.IsTrained {
			continue
		}
		d.tunable, err = m.Executor().Tune(d.Model, func(w expr.Weight) bool { return w.Name != "" })
		if err != nil {
			return err
		}
		for _, param := range d.tunable.Params() {
			d.names = append(d.names, param.Name())
		}
		m.Sub(fmt.Sprint("dense_module.", i)).Adopt(d.tunable.Params()...)
	}
	return nil
}

// Weights returns those of a module that is trained.
func (d *Dense) Weights(ctx context.Context) (*tensorfile.File, error) {
	contents, err := expr.Eval(ctx, d.tunable.Params()...)
	file := &tensorfile.File{}
	for i, t := range contents {
		file.Tensors = append(file.Tensors, tensorfile.Named{Name: d.names[i], Tensor: t})
	}
	return file, err
}

func (d *Dense) apply(x *expr.Var) *expr.Var {
	if d.NormalizesInput {
		x = normalized(x)
	}
	inputs, output := map[string]*expr.Var{d.Model.Inputs()[0].Name: x}, d.Model.Outputs()[0].Name
	if d.IsTrained {
		return d.tunable.Call(inputs)[output]
	}
	return expr.Call(d.Model, inputs)[output]
}

// vectors returns one of length 1 for each text, from states [texts, longest, width] and which of those are shown.
func (h Head) vectors(states, shown *expr.Var) *expr.Var {
	var parts []*expr.Var
	for _, mode := range h.Pooling {
		parts = append(parts, pool(mode, states, expr.Cast(shown, tensor.Float32)))
	}
	x := expr.Concat(parts, 1)
	for _, d := range h.Dense {
		x = d.apply(x)
	}
	if h.Kept > 0 {
		x = expr.Slice(x, 0, h.Kept, 1)
	}
	return normalized(x)
}

func pool(mode string, states, shown *expr.Var) *expr.Var {
	if mode == "max" {
		return expr.Max(expr.Where(expr.Greater(expr.Unsqueeze(shown, 2), 0), states, unseen), 1)
	}
	total := func(x *expr.Var) *expr.Var { return expr.KeepDims(expr.Sum, x, 1) }
	// only is 1 for the token that has some place among those shown, counting from 1.
	only := func(place *expr.Var) *expr.Var { return expr.Where(expr.Equal(expr.CumSum(shown, 1), place), shown, 0) }
	var weights *expr.Var
	switch mode {
	case "cls":
		weights = only(expr.FullLike(shown, 1))
	case "lasttoken":
		weights = only(total(shown))
	case "mean_sqrt_len_tokens":
		weights = expr.Div(shown, expr.Sqrt(total(shown)))
	case "weightedmean":
		positions := expr.Mul(expr.CumSum(expr.FullLike(shown, 1), 1), shown)
		weights = expr.Div(positions, total(positions))
	default:
		weights = expr.Div(shown, total(shown))
	}
	return expr.Sum(expr.Mul(states, expr.Unsqueeze(weights, 2)), 1)
}

func normalized(x *expr.Var) *expr.Var {
	const floor = 1e-12 // PyTorch's, for a length
	squares := expr.KeepDims(expr.Sum, expr.Square(x), 1)
	return expr.Div(x, expr.Sqrt(expr.Maximum(squares, floor*floor)))
}
