package optim

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/tensor"
)

// rule is how the parameters of one group move.
type rule struct {
	optimizer Optimizer
	rate      Schedule
	// factors are inputs, so that a new rate compiles nothing.
	factors []*expr.Var
}

// trained is a parameter with its rule and its optimizer's state.
type trained struct {
	param *expr.Var
	rule  *rule
	slots []*expr.Var
}

// assignRules gives each parameter the rule of its group, or else the trainer's.
func (t *Trainer) assignRules() error {
	t.trained = make([]trained, len(t.options.Params))
	for i, group := range t.options.Groups {
		if err := t.addGroup(group); err != nil {
			return fmt.Errorf("in Groups[%d]: %w", i, err)
		}
	}
	var rest Group
	for i, param := range t.options.Params {
		if t.trained[i].rule == nil {
			rest.Params = append(rest.Params, param)
		}
	}
	return t.addGroup(rest)
}

func (t *Trainer) addGroup(group Group) error {
	if len(group.Params) == 0 {
		return nil
	}
	r, err := t.newRule(group)
	if err != nil {
		return err
	}
	t.rules = append(t.rules, r)
	for i, param := range group.Params {
		at := slices.Index(t.options.Params, param)
		if at < 0 {
			return fmt.Errorf("its Params[%d] is not among the parameters that are trained", i)
		}
		if t.trained[at].rule != nil {
			return fmt.Errorf("%q is in a group already", param.Name())
		}
		t.trained[at] = trained{param: param, rule: r}
	}
	return nil
}

func (t *Trainer) newRule(group Group) (*rule, error) {
	r := &rule{optimizer: t.options.Optimizer, rate: t.options.Rate}
	if group.Optimizer != nil {
		r.optimizer = group.Optimizer
	}
	if group.Rate != nil {
		r.rate = group.Rate
	}
	switch {
	case r.optimizer == nil:
		return nil, errors.New("there is no optimizer: try optim.Adam{}")
	case r.rate == nil:
		return nil, errNoSchedule
	}
	if err := r.optimizer.Validate(); err != nil {
		return nil, fmt.Errorf("%s: %w", r.optimizer.Name(), err)
	}
	slots := r.optimizer.Slots()
	for i, name := range slots {
		if name == "" || strings.Contains(name, "/") || slices.Contains(slots[:i], name) {
			return nil, fmt.Errorf("%s has the slots %q, want distinct names with no slash", r.optimizer.Name(), slots)
		}
	}
	for range r.optimizer.Factors(1, 0) {
		r.factors = append(r.factors, t.module.Executor().Input(tensor.Float64))
	}
	return r, nil
}

func (t *Trainer) addSlots() {
	for i, p := range t.trained {
		for _, name := range p.rule.optimizer.Slots() {
			slot := t.zerosLike(p.param).Named(slotPrefix + name + "/" + p.param.Name())
			t.trained[i].slots = append(t.trained[i].slots, slot)
		}
	}
}

func (t *Trainer) zerosLike(param *expr.Var) *expr.Var {
	return t.module.Executor().Param(tensor.Zeros(param.DType(), param.Shape().Dims()...))
}

// optimizerName is that of the one kind of optimizer, or those of several joined.
func (t *Trainer) optimizerName() string {
	var names []string
	for _, r := range t.rules {
		names = append(names, r.optimizer.Name())
	}
	slices.Sort(names)
	return strings.Join(slices.Compact(names), "+")
}

// setFactors writes those of the next step.
func (t *Trainer) setFactors() error {
	for _, r := range t.rules {
		rate := r.rate(t.done)
		if err := finite("the rate", rate); err != nil {
			return err
		}
		factors := r.optimizer.Factors(t.done+1, rate)
		if len(factors) != len(r.factors) {
			return fmt.Errorf("%s gave %d factors, but %d at first", r.optimizer.Name(), len(factors), len(r.factors))
		}
		for i, factor := range factors {
			if err := r.factors[i].Set(tensor.Scalar(factor)); err != nil {
				return err
			}
		}
	}
	return nil
}

// updates returns the changes to the parameters and their slots that follow from the gradients.
func (t *Trainer) updates(gradients []*expr.Var) (changes []expr.Assignment, err error) {
	t.clip(gradients)
	type use struct {
		rule  *rule
		dtype tensor.DType
	}
	factors := map[use][]*expr.Var{}
	for i, p := range t.trained {
		u := use{p.rule, p.param.DType()}
		if factors[u] == nil {
			for _, factor := range p.rule.factors {
				factors[u] = append(factors[u], expr.Cast(factor, u.dtype))
			}
		}
		// The lists are copies, since an optimizer may well write its results into them.
		next, slots := p.rule.optimizer.Update(p.param, gradients[i], slices.Clone(p.slots), slices.Clone(factors[u]))
		if next == nil || len(slots) != len(p.slots) || slices.Contains(slots, nil) {
			return nil, fmt.Errorf("%s's Update must return %q and its %d slots, none of them nil",
				p.rule.optimizer.Name(), p.param.Name(), len(p.slots))
		}
		for j, slot := range slots {
			changes = append(changes, expr.Assignment{To: p.slots[j], From: slot})
		}
		changes = append(changes, expr.Assignment{To: p.param, From: next})
	}
	return changes, nil
}

// clip is PyTorch's clip_grad_value_ and then its clip_grad_norm_.
func (t *Trainer) clip(gradients []*expr.Var) {
	if bound := t.options.ClipValue; bound != 0 {
		for i, g := range gradients {
			gradients[i] = expr.Clip(g, -bound, bound)
		}
	}
	if t.options.ClipNorm == 0 {
		return
	}
	squares := make([]*expr.Var, len(gradients))
	for i, g := range gradients {
		squares[i] = expr.Cast(expr.Sum(expr.Square(g)), gradients[0].DType())
	}
	norm := expr.Sqrt(expr.Sum(expr.Stack(squares, 0)))
	ratio := expr.Div(t.options.ClipNorm, expr.Add(norm, 1e-6))
	scale := expr.Minimum(ratio, 1)
	for i, g := range gradients {
		gradients[i] = expr.Mul(g, expr.Cast(scale, g.DType()))
	}
}
