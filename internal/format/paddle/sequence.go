package paddle

import (
	"fmt"
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// offsetsSlot is the slot in which the importer gives the last level of X's LoD.
const offsetsSlot = "Offsets"

var offsetsType = graph.TensorType(tensor.Int64, graph.Unknown)

func init() {
	defineForModels("sequence_pool", "X Offsets -> Out MaxIndex~", sequencePool,
		word("pooltype", "AVERAGE", "SUM", "SQRT", "MAX", "FIRST", "LAST"), attr("pad_value", 0.0)).keepsLoD("X")
	defineForModels("sequence_softmax", "X Offsets -> Out", sequenceSoftmax).keepsLoD("X")
	define("sequence_mask", "X MaxLenTensor@? -> Y", sequenceMask, attr("maxlen", -1), elementType("out_dtype", 3))
}

// lod says that a variable's rows are cut as the first levels of an input's are.
type lod struct {
	input  string
	levels int
}

func (o *Operator) needsOffsets() bool {
	return slices.ContainsFunc(o.Inputs, func(s Slot) bool { return s.Name == offsetsSlot && !s.Setting })
}

// offsetsOf returns the last level of a LoD, which becomes an input of the model.
func (s *scope) offsetsOf(l lod) value {
	if l.levels < 1 {
		graph.Failf("its input has no LoD that comes from an input of the model")
	}
	if s.parent != nil {
		return s.closure.Capture(s.parent.offsetsOf(l))
	}
	name := fmt.Sprintf("%s.lod%d", l.input, l.levels-1)
	if s.offsets[name] == nil {
		s.offsets[name] = s.symbols.Input(name, offsetsType)
	}
	return s.offsets[name]
}

// runs cuts rows into sequences.
type runs struct {
	starts, lengths value // of each sequence
	owners          value // the sequence of each row
}

func (n *node) runs() runs { return n.cutAt(n.in(offsetsSlot), n.Dim(n.in("X"), 0)) }

// cutAt fails, when it runs, unless the offsets go from 0 up to rows.
func (n *node) cutAt(offsets, rows value) runs {
	offsets = n.checkedOffsets(offsets, rows)
	starts := n.Slice(offsets, 0, 0, -1)
	ends := n.Slice(offsets, 0, 1, toEnd)
	endingAt := n.tally(ends, n.Add(rows, ops.Int(1)))
	ended := n.Op(ops.CumSum{}, endingAt, ops.Int(0))
	return runs{starts: starts, lengths: n.Sub(ends, starts), owners: n.Slice(ended, 0, 0, -1)}
}

// checkedOffsets wants no step from 0 through the offsets to rows to be negative,
// and neither the first nor the last to be positive.
func (n *node) checkedOffsets(offsets, rows value) value {
	steps := n.Sub(n.Concat(0, offsets, rows), n.Concat(0, ops.Ints(0), offsets))
	outerSteps := n.Op(ops.Gather{}, steps, ops.Ints(0, -1))
	slack := n.Concat(0, steps, n.Sub(ops.Int(0), outerSteps))
	valid := n.Op(ops.LessOrEqual, ops.Int(0), n.Reduce(ops.Minimum, slack, 0))
	fail := func(*format.Closure) []value {
		graph.Failf("the offsets of the sequences must start at 0, never decrease, and end at the number of rows")
		return nil
	}
	return format.Choose(n.Builder, valid, giving(offsets), fail)[0]
}

// tally counts how often each number below a limit is in a list.
func (n *node) tally(list, limit value) value { return n.addIntoBins(list, ops.Int(1), limit) }

// fold adds, or takes the greatest of, the rows of each sequence.
func (n *node) fold(by ops.Binary, x value, r runs) value {
	identity := ops.Like(x, generic.Pick(by == ops.Max, math.Inf(-1), 0))
	shape := n.Concat(0, n.Shape(r.starts), n.Dims(x, 1, toEnd))
	start := n.Op(ops.Expand{}, identity, shape)
	return n.Op(ops.ScatterND{Scattering: ops.Scattering{Combine: true, By: by}}, start, n.Unsqueeze(r.owners, 1), x)
}

func sequenceSoftmax(n *node) value {
	x, runs := n.in("X"), n.runs()
	foldForEachRow := func(by ops.Binary, x value) value {
		return n.Op(ops.Gather{}, n.fold(by, x, runs), runs.owners)
	}
	powers := n.Apply(ops.Exp, n.Sub(x, foldForEachRow(ops.Max, x)))
	return n.Div(powers, foldForEachRow(ops.Add, powers))
}

func sequencePool(n *node) value {
	x, runs := n.in("X"), n.runs()
	lengths := n.align(runs.lengths, 0, x.KnownRank())
	row := func(at value) value { // an empty sequence may start past the last row
		spare := n.Op(ops.Pad{}, x, ops.Ints(0, 1), ops.Like(x, 0), ops.Ints(0))
		return n.Op(ops.Gather{}, spare, at)
	}
	var y value
	switch n.text("pooltype") {
	case "SUM":
		y = n.fold(ops.Add, x, runs)
	case "AVERAGE":
		y = n.Div(n.fold(ops.Add, x, runs), n.Cast(lengths, x.DType))
	case "SQRT":
		y = n.Div(n.fold(ops.Add, x, runs), n.Apply(ops.Sqrt, n.Cast(lengths, x.DType)))
	case "MAX":
		y = n.fold(ops.Max, x, runs)
	case "FIRST":
		y = row(runs.starts)
	default:
		lastOffsets := n.Sub(runs.lengths, ops.Int(1))
		y = row(n.Add(runs.starts, lastOffsets))
	}
	isEmpty := n.Op(ops.Equal, lengths, ops.Int(0))
	return n.Where(isEmpty, ops.Like(x, n.float("pad_value")), y)
}

func sequenceMask(n *node) value {
	lengths := n.Cast(n.in("X"), tensor.Int64)
	width := n.integers("maxlen", "MaxLenTensor")
	if known, ok := width.Ints(); ok && len(known) == 1 && known[0] < 0 {
		width = n.Op(ops.Reduce{Fn: ops.Maximum}, lengths)
	}
	mask := n.Op(ops.Less, n.UpTo(width), n.Unsqueeze(lengths, -1))
	return n.Cast(mask, n.dtype("out_dtype", tensor.Int64))
}
