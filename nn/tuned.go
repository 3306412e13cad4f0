package nn

import "github.com/skiff/skiff/expr"

// Tuned makes a layer of a model, whose chosen weights become parameters of m. In training mode,
// a checkpoint of transformers has the dropout that its config.json asks for.
func Tuned(m *Module, model *expr.Tunable) func(inputs map[string]*expr.Var) map[string]*expr.Var {
	if model == nil {
		panic(misuse("Tuned", "the model is nil"))
	}
	m.Adopt(model.Params()...)
	return func(inputs map[string]*expr.Var) map[string]*expr.Var {
		if !m.IsTraining() {
			return model.Call(inputs)
		}
		return model.CallWithDropout(inputs, m.nextSeed())
	}
}
