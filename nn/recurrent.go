package nn

import (
	"cmp"
	"fmt"

	"github.com/skiff/skiff/expr"
)

// RecurrentOptions are the settings of [LSTM] and [GRU].
type RecurrentOptions struct {
	// Layers is how many are stacked. Zero means one.
	Layers int
	// Bidirectional adds a pass from the end of each sequence, and joins the outputs.
	Bidirectional bool
}

// State is what a [Recurrent] layer carries from step to step: each is
// [layers·directions, batch, hidden], or nil for zeros. Only an LSTM has a Cell.
type State struct{ Hidden, Cell *expr.Var }

// Recurrent runs over x [batch, steps, inputs], and returns [batch, steps,
// directions·hidden]. lengths is nil, or has an integer for each padded sequence.
type Recurrent func(x, lengths *expr.Var, first State) (outputs *expr.Var, last State)

// LSTM is [expr.LSTM] with the parameters weight_ih_l0, weight_hh_l0, bias_ih_l0
// and bias_hh_l0, and the like for further layers. Those of a second direction end
// in _reverse.
func LSTM(m *Module, inputs, hidden int, options RecurrentOptions) Recurrent {
	return recurrent("LSTM", m, 4, inputs, hidden, options, expr.LSTM)
}

// GRU is [LSTM] for [expr.GRU].
func GRU(m *Module, inputs, hidden int, options RecurrentOptions) Recurrent {
	return recurrent("GRU", m, 3, inputs, hidden, options, gruCell)
}

func gruCell(x *expr.Var, weights expr.RecurrentWeights, options expr.RecurrentOptions) (outputs, hidden, _ *expr.Var) {
	outputs, hidden = expr.GRU(x, weights, options)
	return outputs, hidden, nil
}

type cell func(*expr.Var, expr.RecurrentWeights, expr.RecurrentOptions) (outputs, hidden, cell *expr.Var)

func recurrent(op string, m *Module, gates, inputs, hidden int, options RecurrentOptions, run cell) Recurrent {
	layers := cmp.Or(options.Layers, 1)
	directions := []string{""}
	if layers < 1 {
		panic(misuse(op, "it has %d layers", layers))
	}
	if options.Bidirectional {
		directions = append(directions, "_reverse")
	}
	var weights []expr.RecurrentWeights
	for layer := range layers {
		for _, direction := range directions {
			suffix := fmt.Sprint("_l", layer, direction)
			weights = append(weights, recurrentWeights(m, suffix, gates, inputs, hidden))
		}
		inputs = len(directions) * hidden
	}
	return func(x, lengths *expr.Var, first State) (*expr.Var, State) {
		hiddens := unstack(op, first.Hidden, len(weights))
		cells := unstack(op, first.Cell, len(weights))
		for layer := range layers {
			outputs := make([]*expr.Var, len(directions))
			for d := range directions {
				i := layer*len(directions) + d
				from := expr.RecurrentOptions{Hidden: hiddens[i], Cell: cells[i], Lengths: lengths, Reverse: d == 1}
				outputs[d], hiddens[i], cells[i] = run(x, weights[i], from)
			}
			x = expr.Concat(outputs, -1)
		}
		last := State{Hidden: expr.Stack(hiddens, 0)}
		if cells[0] != nil {
			last.Cell = expr.Stack(cells, 0)
		}
		return x, last
	}
}

// recurrentWeights adds the parameters of one pass, whose names end in suffix.
func recurrentWeights(m *Module, suffix string, gates, inputs, hidden int) expr.RecurrentWeights {
	init := scaledTo(hidden)
	return expr.RecurrentWeights{
		Input:      m.Param("weight_ih"+suffix, init, gates*hidden, inputs),
		Hidden:     m.Param("weight_hh"+suffix, init, gates*hidden, hidden),
		InputBias:  m.Param("bias_ih"+suffix, init, gates*hidden),
		HiddenBias: m.Param("bias_hh"+suffix, init, gates*hidden),
	}
}

// unstack returns the state of each pass, or nils.
func unstack(op string, state *expr.Var, passes int) []*expr.Var {
	if state == nil {
		return make([]*expr.Var, passes)
	}
	if state.Rank() != 3 || differ(state.StaticShape().At(0), passes) {
		panic(misuse(op, "a first state is %v, want [%d, batch, hidden]", typeOf(state), passes))
	}
	parts := expr.SplitEqual(state, passes, 0)
	for i, part := range parts {
		parts[i] = expr.Squeeze(part, 0)
	}
	return parts
}
