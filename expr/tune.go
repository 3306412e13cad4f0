package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Weight is a constant of a model, which holds floats.
type Weight struct {
	// Name is the file's, or is made from Node if the file gives none.
	Name string
	// Node describes the first node that reads it. Exporters often number the
	// weights, and leave a layer's name to its nodes.
	Node  string
	DType tensor.DType
	Shape tensor.Shape
}

// Tunable is a model with Params in place of some of its weights.
type Tunable struct {
	model *engine.Model
	// dropping is the same with dropout, or nil if the model has none.
	dropping *engine.Model
	weights  []value
	params   []*Var
}

// Tune makes a Param of each of a model's weights that choose accepts. The model
// itself does not change, and must stay open. A batch norm's statistics are not
// offered, nor are the weights that a branch or a loop reads.
func (ex *Executor) Tune(model *skiff.Model, choose func(Weight) bool) (*Tunable, error) {
	if model == nil || choose == nil {
		return nil, errors.New("the model or the choice of weights is nil")
	}
	t := &Tunable{model: engine.Of(model)}
	imported, err := t.model.Imported()
	if err != nil {
		return nil, err
	}
	for _, w := range imported.Weights() {
		if !choose(Weight{w.Name, w.Node, w.Value.DType, w.Value.Meta().Shape}) {
			continue
		}
		if err := graph.Try(func() {
			param := ex.Param(w.Value.Constant.Load(ex.config.Budget).Tensor()).Named(w.Name)
			t.weights = append(t.weights, w.Value)
			t.params = append(t.params, param)
		}); err != nil {
			return nil, fmt.Errorf("weight %q: %w", w.Name, err)
		}
	}
	if t.params == nil {
		return nil, fmt.Errorf("none of the model's %d weights was chosen", len(imported.Weights()))
	}
	t.dropping, err = t.model.UncompiledVariant(format.WithDropout)
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Params returns the chosen weights, under their names, in the order of their use.
func (t *Tunable) Params() []*Var { return slices.Clone(t.params) }

// Call is [Call] with the Params as they are. It runs with the executor's options.
func (t *Tunable) Call(inputs map[string]*Var) map[string]*Var { return t.call(t.model, inputs) }

// CallWithDropout is [Tunable.Call] with the dropout that a checkpoint's config.json asks for. What is dropped
// depends on the seed, which is one int64. Models in other formats have no dropout.
func (t *Tunable) CallWithDropout(inputs map[string]*Var, seed *Var) map[string]*Var {
	if t.dropping == nil {
		return t.Call(inputs)
	}
	seeded := map[string]*Var{format.DropoutSeed: seed}
	maps.Copy(seeded, inputs)
	return t.call(t.dropping, seeded)
}

func (t *Tunable) call(model *engine.Model, inputs map[string]*Var) map[string]*Var {
	call, o := callOf(model, inputs)
	o.op = nil
	o.in = append(o.in, t.params...)
	o.build = func(_ *ops.Builder, in []value) []value {
		var w graph.Rewriter
		for i, weight := range t.weights {
			w.Replace(weight, in[len(call.Inputs)+i])
		}
		return call.Inline(&w, in[:len(call.Inputs)])
	}
	return namedOutputs(model, o.results())
}
