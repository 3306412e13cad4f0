package expr

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// sequences is the last level of a LoD: where each sequence starts, and the last ends.
type sequences []int

func sequencesOf(x *Var) sequences {
	if len(x.lod) == 0 {
		graph.Failf("the operand has no LoD: give its tensor one with WithLoD")
	}
	return x.lod[len(x.lod)-1]
}

// onSequences is compose for a recipe that calls sequencesOf.
func onSequences(name string, build func(b *ops.Builder, in []value) value, in ...*Var) *operation {
	o := compose(name, build, in...)
	o.readsLoD = true
	return o
}

// offsetsOf returns one level of x's LoD, as a list.
func offsetsOf(x *Var, level int) *Var {
	return onSequences("Call", func(*ops.Builder, []value) value {
		if level >= len(x.lod) {
			graph.Failf("the model reads level %d of an input's LoD, which has %d levels", level, len(x.lod))
		}
		return ops.Ints(x.lod[level]...)
	}, x).result()
}

func (s sequences) count() int { return len(s) - 1 }

func (s sequences) length(i int) int { return s[i+1] - s[i] }

// each returns a list with a number for each sequence.
func (s sequences) each(of func(i int) int) []int {
	list := make([]int, s.count())
	for i := range list {
		list[i] = of(i)
	}
	return list
}

// owners returns, for each row, its sequence.
func (s sequences) owners() value {
	var owners []int
	for i := range s.count() {
		owners = append(owners, slices.Repeat([]int{i}, s.length(i))...)
	}
	return ops.Ints(owners...)
}

// rowsOf returns count rows like those of x, filled with one value.
func rowsOf(b *ops.Builder, x, fill value, count int) value {
	shape := b.Concat(0, ops.Ints(count), b.Dims(x, 1, End))
	return b.Op(ops.Expand{}, fill, shape)
}

// fold combines the rows of each sequence, from a starting value.
func (s sequences) fold(b *ops.Builder, by ops.Binary, x, start value) value {
	op := ops.ScatterND{Scattering: ops.Scattering{Combine: true, By: by}}
	return b.Op(op, rowsOf(b, x, start, s.count()), b.Unsqueeze(s.owners(), 1), x)
}

// take returns some rows of x, where -1 is a row of fill.
func take(b *ops.Builder, x, fill, rows value) value {
	return b.Op(ops.Gather{}, b.Concat(0, x, rowsOf(b, x, fill, 1)), rows)
}

// SequencePad turns the sequences in the last level of x's LoD into [sequences,
// length, ...], filling up the shorter ones. A length of -1 is the longest's.
func SequencePad[F Operand](x *Var, length int, fill F) *Var {
	x, constant := pair("SequencePad", x, fill)
	return onSequences("SequencePad", func(b *ops.Builder, in []value) value {
		s := sequencesOf(x)
		lengths := s.each(s.length)
		longest := slices.Max(lengths)
		length := length // the recipe may be followed again, for another LoD
		if length == -1 {
			length = longest
		} else if length < longest {
			graph.Failf("a sequence has %d rows, more than the length %d", longest, length)
		}
		steps := b.Op(ops.Range{}, ops.Ints(0), ops.Ints(length), ops.Ints(1))
		column := func(list []int) value {
			return b.Unsqueeze(ops.Ints(list...), 1)
		}
		within := b.Op(ops.Less, steps, column(lengths))
		starts := column(s[:s.count()])
		rows := b.Where(within, b.Add(steps, starts), ops.Ints(-1))
		return take(b, in[0], in[1], rows)
	}, x, constant).result()
}

// SequenceUnpad undoes [SequencePad]: it joins the first lengths[i] rows of each
// x[i], and gives the result their LoD.
func SequenceUnpad(x *Var, lengths []int) *Var {
	lengths = slices.Clone(lengths)
	offsets := []int{0}
	for i, n := range lengths {
		offsets = append(offsets, offsets[i]+n)
	}
	o := compose("SequenceUnpad", func(b *ops.Builder, in []value) value {
		if !lengthsFit(lengths, in[0]) {
			graph.Failf("the lengths %v do not fit %v", lengths, in[0].Type)
		}
		var positions []int
		for i, n := range lengths {
			for step := range n {
				positions = append(positions, i, step)
			}
		}
		indices := b.Reshape(ops.Ints(positions...), len(positions)/2, 2)
		return b.Op(ops.GatherND{}, in[0], indices)
	}, x)
	o.label = func(_ int, result *Var) { result.lod = tensor.LoD{offsets} }
	return o.result()
}

// lengthsFit reports whether padded may be [sequences, steps, ...] for sequences of those lengths.
func lengthsFit(lengths []int, padded value) bool {
	if rankOf(padded) < 2 || len(lengths) == 0 || slices.Min(lengths) < 0 {
		return false
	}
	count := graph.Int(len(lengths))
	lastStep := graph.Int(slices.Max(lengths) - 1)
	return !padded.Dims[0].Differs(count) && !lastStep.AtLeast(padded.Dims[1])
}

// SequencePooling is how [SequencePool] makes one row of many.
type SequencePooling int

// The poolings.
const (
	SequenceSum SequencePooling = iota
	SequenceMean
	SequenceSqrt // the sum over the square root of the length
	SequenceMax
	SequenceFirst
	SequenceLast
)

// SequencePool gives one row for each sequence in the last level of x's LoD, and
// keeps the levels above. An empty sequence gives zeros.
func SequencePool(x *Var, pooling SequencePooling) *Var {
	o := onSequences("SequencePool", func(b *ops.Builder, in []value) value {
		s := sequencesOf(x)
		zero := ops.Like(in[0], 0)
		unlessEmpty := func(row func(i int) int) value {
			return ops.Ints(s.each(func(i int) int {
				if s.length(i) == 0 {
					return -1
				}
				return row(i)
			})...)
		}
		first := func() value { return take(b, in[0], zero, unlessEmpty(func(i int) int { return s[i] })) }
		switch pooling {
		case SequenceSum:
			return s.fold(b, ops.Add, in[0], zero)
		case SequenceMean, SequenceSqrt:
			return s.average(b, in[0], pooling == SequenceSqrt)
		case SequenceMax:
			return s.fold(b, ops.Max, in[0], first())
		case SequenceFirst:
			return first()
		case SequenceLast:
			return take(b, in[0], zero, unlessEmpty(func(i int) int { return s[i+1] - 1 }))
		}
		graph.Failf("%d is not a pooling", pooling)
		return nil
	}, x)
	o.label = func(_ int, result *Var) {
		if len(x.lod) > 1 {
			result.lod = x.lod[:len(x.lod)-1]
		}
	}
	return o.keepingAxes().result()
}

func (s sequences) average(b *ops.Builder, x value, root bool) value {
	divisors := make([]float64, s.count())
	for i := range divisors {
		divisors[i] = float64(max(s.length(i), 1))
		if root {
			divisors[i] = math.Sqrt(divisors[i])
		}
	}
	if !x.DType.IsFloat() {
		graph.Failf("want a floating-point type, got %v", x.DType)
	}
	column := append([]int{s.count()}, slices.Repeat([]int{1}, rankOf(x)-1)...)
	sums := s.fold(b, ops.Add, x, ops.Like(x, 0))
	return b.Div(sums, ops.Filled(x.DType, divisors, column...))
}

// SequenceSoftmax is [Softmax] along the rows of each sequence in the last level
// of x's LoD.
func SequenceSoftmax(x *Var) *Var {
	return onSequences("SequenceSoftmax", func(b *ops.Builder, in []value) value {
		s := sequencesOf(x)
		dtype := in[0].DType
		if !dtype.IsFloat() {
			graph.Failf("want a floating-point type, got %v", dtype)
		}
		spread := func(by ops.Binary, v value, start float64) value {
			return b.Op(ops.Gather{}, s.fold(b, by, v, ops.Scalar(dtype, start)), s.owners())
		}
		greatest := spread(ops.Max, in[0], math.Inf(-1))
		powers := b.Apply(ops.Exp, b.Sub(in[0], greatest))
		return b.Div(powers, spread(ops.Add, powers, 0))
	}, x).along().keepingAxes().result()
}
