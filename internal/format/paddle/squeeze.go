package paddle

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/paddlefile"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Paddle's squeeze drops an axis only if its length is 1. Where that length is open,
// the rank of all that follows depends on the input, and converters need ranks. So
// the rest of the program is converted once for each outcome, and an If chooses.

// maxForks bounds those copies. It is enough for three open axes.
const maxForks = 7

// squeeze takes an open axis to be as Paddle's declarations do: of length 1 if it
// is listed, and longer if none is. A run in which that is untrue fails.
func squeeze(n *node) value {
	x, listed := n.in("X"), n.fixed("axes")
	if len(listed) == 0 {
		return n.Op(ops.Squeeze{}, x)
	}
	ones, open := squeezable(x, listed)
	return n.Squeeze(x, slices.Concat(ones, open)...)
}

// squeezable returns the listed axes that have length 1, and those that may. An empty list means all.
func squeezable(x value, listed []int) (ones, open []int) {
	rank := x.KnownRank()
	listed = generic.Map(listed, func(axis int) int { return graph.Axis(axis, max(rank, 1)) })
	for axis, length := range x.Dims {
		switch {
		case len(listed) > 0 && !slices.Contains(listed, axis):
		case length == graph.Int(1):
			ones = append(ones, axis)
		case !length.Differs(graph.Int(1)):
			open = append(open, axis)
		}
	}
	return ones, open
}

// finish converts the last calls of the main block, and returns the values of some variables.
func (s *scope) finish(calls []*call, results []string) []value {
	for i, c := range calls {
		if f := s.forkAt(c, calls[i+1:], results); f != nil {
			values := f.choose(s, f.open, f.ones)
			if f.needed {
				return values
			}
		}
		s.convert(c)
	}
	return s.all(results)
}

// fork is a squeeze of open axes, with what follows it.
type fork struct {
	builder    *ops.Builder
	from, to   string // the variables
	ones, open []int
	// assumed is how many axes squeeze would drop.
	assumed int
	rest    []*call
	results []string
	// needed says that the rest can run after another outcome too. Often it cannot,
	// as when it transposes, and the program then stays in one piece.
	needed bool
}

// forkAt returns nil unless c is a squeeze whose outcomes are several, and few enough.
func (s *scope) forkAt(c *call, rest []*call, results []string) *fork {
	if c.kind != "squeeze2" || len(c.inputs["X"]) != 1 || len(c.outputs["Out"]) != 1 {
		return nil
	}
	defer graph.Blame(func() string { return c.origin })
	f := &fork{
		builder: &ops.Builder{Origin: c.origin}, from: c.inputs["X"][0], to: c.outputs["Out"][0],
		rest: rest, results: results,
	}
	x, row := s.find(f.from).value, table[c.kind]
	if !x.Ranked {
		return nil
	}
	attrs, err := row.Complete(s.attributes(f.builder, row, c))
	graph.Check(err)
	listed := (&node{Builder: f.builder, attrs: attrs}).fixed("axes")
	f.ones, f.open = squeezable(x, listed)
	if declared := s.declared(f.from); declared != nil && len(declared.Dims) == x.Rank() && len(listed) > 0 {
		// Paddle may know a length that our symbols have lost.
		if !slices.ContainsFunc(f.open, func(axis int) bool { return declared.Dims[axis] != 1 }) {
			return nil
		}
	}
	f.assumed = len(f.ones) + generic.Pick(len(listed) > 0, len(f.open), 0)
	copies := 1<<len(f.open) - 1
	if copies == 0 || copies > s.forks {
		return nil
	}
	s.forks -= copies
	return f
}

// choose returns the program's results, with a branch for each outcome of the open axes.
func (f *fork) choose(s *scope, open, dropped []int) []value {
	b, x := f.builder, s.find(f.from)
	if len(open) == 0 {
		s.set(b, f.to, variable{b.Squeeze(x.value, dropped...), x.lod})
		values := s.finish(f.rest, f.results)
		f.needed = f.needed || len(dropped) != f.assumed
		return values
	}
	branch := func(dropped []int) format.Branch {
		return func(closure *format.Closure) []value {
			noVariables := &block{Block: &paddlefile.Block{}}
			return f.choose(s.newScope(s, noVariables, closure), open[1:], dropped)
		}
	}
	isOne := b.Op(ops.Equal, b.Dim(x.value, open[0]), ops.Int(1))
	return format.Choose(b, isOne, branch(slices.Concat(dropped, open[:1])), branch(dropped))
}
