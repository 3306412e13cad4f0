package format

import (
	"cmp"
	"fmt"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Weight is a constant that could be trained.
type Weight struct {
	Name  string // unique in the model
	Node  string // the origin of its first reader
	Value *graph.Value
}

// Weights lists the constants of floats, in the order of their use. It leaves out
// lone numbers that have no name, statistics, a resize's settings, and those that a
// body reads.
func (m *Model) Weights() (weights []Weight) {
	met := map[value]bool{}
	defaults := map[value]value{}
	named := map[string]int{}
	for i, port := range m.Inputs {
		defaults[m.Graph.Inputs[i]] = port.Default
	}
	markInBodies(m.Graph, met, false)
	for _, n := range m.Graph.Nodes {
		for i, v := range n.In {
			if _, resizes := n.Op.(ops.Resize); resizes && i > 0 || v.Statistic {
				continue
			}
			v = cmp.Or(defaults[v], v)
			if met[v] || !isTrainable(v) {
				continue
			}
			name := cmp.Or(v.Name, fmt.Sprintf("%s, input %d", n.Origin, i))
			named[name]++
			if named[name] > 1 {
				name = fmt.Sprintf("%s #%d", name, named[name])
			}
			met[v] = true
			weights = append(weights, Weight{name, n.Origin, v})
		}
	}
	return weights
}

func isTrainable(v value) bool {
	isLoneNumber := v.Name == "" && v.Rank() == 0
	return v.Constant != nil && v.DType.IsFloat() && graph.IsReal(v.DType) && !isLoneNumber
}

// MarkStatistics keeps a batch norm's mean and variance out of [Model.Weights]. A
// step along its gradient could make a variance negative.
func MarkStatistics(values ...value) {
	for _, v := range values {
		v.Statistic = true
	}
}

func markInBodies(g *graph.Graph, marks map[value]bool, inside bool) {
	if inside {
		for v := range g.Users() {
			marks[v] = true
		}
	}
	for _, n := range g.Nodes {
		if nested, ok := n.Op.(ops.Nested); ok {
			for _, body := range nested.Bodies() {
				markInBodies(body, marks, true)
			}
		}
	}
}

// SmallBytes is the size up to which a constant is read at once, so that shape rules can see it.
const SmallBytes = 4 << 10
