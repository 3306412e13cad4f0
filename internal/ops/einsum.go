package ops

import (
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// label names an axis in an equation: a letter, or for an axis under an
// ellipsis its negative position from the ellipsis's end.
type label = rune

// term is a value with a label for each axis.
type term struct {
	value  Value
	labels []label
}

// Einsum evaluates an equation such as "bij,bjk->bik", as NumPy does. The
// operands are contracted from left to right, each pair by one MatMul.
func (b *Builder) Einsum(equation string, operands ...Value) Value {
	terms, result := parseEinsum(equation, operands)
	// later counts the uses of each label by the terms to come and the result.
	later := map[label]int{}
	tally := func(labels []label, by int) {
		for _, l := range labels {
			later[l] += by
		}
	}
	tally(result, 1)
	for i, t := range terms {
		terms[i] = b.diagonal(t)
		tally(terms[i].labels, 1)
	}
	needed := func(l label) bool { return later[l] > 0 }
	total := terms[0]
	tally(total.labels, -1)
	for _, t := range terms[1:] {
		tally(t.labels, -1)
		total = b.contract(total, t, needed)
	}
	return b.arrange(b.sumOut(total, needed), result)
}

func parseEinsum(equation string, operands []Value) (terms []term, result []label) {
	left, right, explicit := strings.Cut(strings.ReplaceAll(equation, " ", ""), "->")
	texts := strings.Split(left, ",")
	if len(texts) != len(operands) {
		graph.Failf("the equation %q has %d terms, but there are %d operands", equation, len(texts), len(operands))
	}
	uses, widest := map[label]int{}, 0
	for i, text := range texts {
		x, hidden := operands[i], 0
		if strings.Contains(text, "...") {
			if !x.Ranked {
				graph.Failf("the term %q needs the rank of its operand", text)
			}
			hidden = max(x.Rank()-len(text)+len("..."), 0)
		}
		labels := parseLabels(text, hidden)
		if x.Kind != graph.Tensor || x.Ranked && x.Rank() != len(labels) {
			graph.Failf("the term %q does not fit %v", text, x.Type)
		}
		for _, l := range labels {
			uses[l]++
		}
		terms = append(terms, term{x, labels})
		widest = max(widest, hidden)
	}
	if !explicit {
		right = "..."
		for l := 'A'; l <= 'z'; l++ {
			right += generic.Pick(uses[l] == 1, string(l), "")
		}
	}
	result = parseLabels(right, widest)
	for i, l := range result {
		if uses[l] == 0 || slices.Index(result, l) != i {
			graph.Failf("in the result of %q, the label %q is new or repeated", equation, l)
		}
	}
	return terms, result
}

// parseLabels reads a term whose ellipsis, if it has one, hides so many axes.
func parseLabels(text string, hidden int) []label {
	before, after, dotted := strings.Cut(text, "...")
	if strings.ContainsFunc(before+after, func(l label) bool { return (l < 'a' || l > 'z') && (l < 'A' || l > 'Z') }) {
		graph.Failf("the term %q may have only letters and one ellipsis", text)
	}
	labels := []label(before)
	for i := -hidden; dotted && i < 0; i++ {
		labels = append(labels, label(i))
	}
	labels = append(labels, []label(after)...)
	if len(labels) > tensor.MaxRank {
		graph.Failf("the term %q has %d axes, but the limit is %d", text, len(labels), tensor.MaxRank)
	}
	return labels
}

func (t term) has(l label) bool { return slices.Contains(t.labels, l) }

// those returns the labels of t that pass a test.
func (t term) those(test func(label) bool) []label {
	return slices.DeleteFunc(slices.Clone(t.labels), func(l label) bool { return !test(l) })
}

func (t term) axes(labels []label) []int {
	axes := make([]int, len(labels))
	for i, l := range labels {
		axes[i] = slices.Index(t.labels, l)
	}
	return axes
}

// isUnit reports whether the axis with a label is known to have length 1.
func (t term) isUnit(l label) bool {
	return t.value.Ranked && t.value.Dims[slices.Index(t.labels, l)] == graph.Int(1)
}

// arrange returns the value of t with its axes in the order of some labels.
func (b *Builder) arrange(t term, labels []label) Value {
	return b.Transpose(t.value, t.axes(labels)...)
}

// dimsOf lists the lengths of the axes with some labels.
func (b *Builder) dimsOf(t term, labels []label) Value {
	return b.Op(Gather{}, b.Shape(t.value), Ints(t.axes(labels)...))
}

// diagonal returns t with one axis for each label that it repeats.
func (b *Builder) diagonal(t term) term {
	for second, l := range t.labels {
		first, rank := slices.Index(t.labels, l), len(t.labels)
		if first == second {
			continue
		}
		others := slices.DeleteFunc(Sequence(rank), func(axis int) bool { return axis == first || axis == second })
		x := b.Transpose(t.value, slices.Concat(others, []int{first, second})...)
		side := b.Dim(t.value, first)
		flat := b.ReshapeTo(x, b.Dims(x, 0, rank-2), b.Mul(side, side))
		positions := b.Mul(b.Op(Range{}, Ints(0), side, Ints(1)), b.Add(side, Ints(1)))
		return b.diagonal(term{b.Op(Gather{Axis: -1}, flat, positions), append(Permute(t.labels, others), l)})
	}
	return t
}

// sumOut sums t over the labels that it need not keep.
func (b *Builder) sumOut(t term, keep func(label) bool) term {
	dropped := t.those(func(l label) bool { return !keep(l) })
	if len(dropped) == 0 {
		return t
	}
	return term{b.Op(Reduce{Fn: Sum}, t.value, Ints(t.axes(dropped)...)), t.those(keep)}
}

// contract multiplies two terms, and sums over the labels that are not needed.
func (b *Builder) contract(x, y term, needed func(label) bool) term {
	// MatMul does not broadcast the axis that it sums over.
	shared := func(l label) bool { return x.has(l) && y.has(l) && !x.isUnit(l) && !y.isUnit(l) }
	keep := func(l label) bool { return needed(l) || shared(l) }
	x = b.sumOut(x, keep)
	y = b.sumOut(y, keep)
	batch := x.those(func(l label) bool { return y.has(l) && needed(l) })
	inner := x.those(func(l label) bool { return !needed(l) })
	rows := x.those(func(l label) bool { return !y.has(l) })
	columns := y.those(func(l label) bool { return !x.has(l) })
	matrices := func(t term, down, across []label) Value {
		dims := b.Concat(0, b.dimsOf(t, batch), b.ProductOf(b.dimsOf(t, down)), b.ProductOf(b.dimsOf(t, across)))
		return b.Op(Reshape{}, b.arrange(t, slices.Concat(batch, down, across)), dims)
	}
	product := b.Op(MatMul{}, matrices(x, rows, inner), matrices(y, inner, columns))
	dims := b.Concat(0, b.Dims(product, 0, len(batch)), b.dimsOf(x, rows), b.dimsOf(y, columns))
	return term{b.Op(Reshape{}, product, dims), slices.Concat(batch, rows, columns)}
}
