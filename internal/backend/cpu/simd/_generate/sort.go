package main

import (
	"fmt"
	"slices"
)

func init() { addKeyedFamily("sort", floatSets, sortVariants) }

// networkVectors is the most that a network sorts, in registers.
const networkVectors = 8

func sortVariants(instructionSet) (variants []variant) {
	for _, e := range wordElements {
		variants = append(variants, variant{"partition", "partition" + e.name, e.key("0"), func(b *builder) {
			partition(b.Of(e))
		}})
		for vectors := 2; vectors <= networkVectors; vectors *= 2 {
			name, body := fmt.Sprint("network", vectors, e.name), func(b *builder) { network(b.Of(e), vectors) }
			variants = append(variants, variant{"network", name, e.key(fmt.Sprint(vectors)), body})
		}
	}
	return variants
}

// partition stores each vector whole at both ends of the gap in Y, and then closes the gap over the
// lanes that belong there.
func partition(t typed) {
	b := t.b
	pivot := t.Spread(At(b.Arg("Pivot"), 0))
	x, y, orders := b.Var(b.Arg("X")), b.Var(b.Arg("Y")), b.Var(b.Arg("Orders"))
	low := b.Var(0)
	// The upper end of the gap is this much past the lower, less a vector.
	gap := b.Dec(b.Divide(b.Var(b.Len("X")), 4), b.lanes)
	b.While(Not(Less(gap, 0)), func() {
		v := load[Values](b, At(x, 0), oneVector)
		ordered, count := b.m.partition(t.element, t.IsLess(v, pivot)[0], v[0], orders)
		lower := b.Pointer(At(y, low))
		b.m.store(At(lower, 0), nil, ordered)
		b.m.store(At(lower, gap), nil, ordered)
		b.Inc(low, count)
		b.Dec(gap, b.lanes)
		b.Advance(x, b.lanes)
	})
	b.Set(b.Arg("Words"), low)
}

// network is Batcher's bitonic sort. An element's place in the order has the number of its vector in its low
// bits, so that most comparisons are between vectors. A transposition at the end puts those bits on top.
func network(t typed, vectors int) {
	x := At(t.b.Var(t.b.Arg("X")), 0)
	v := load[Values](t.b, x, span{vectors: vectors})
	n := sorter{t, v}
	for run := 2; run <= vectors*n.lanes(); run *= 2 {
		for distance := run / 2; distance > 0; distance /= 2 {
			if distance < vectors {
				n.orderVectors(distance, run)
			} else {
				n.orderLanes(distance/vectors, run/vectors)
			}
		}
	}
	t.b.Store(x, span{vectors: vectors}, Vec(n.transposed()))
}

type sorter struct {
	typed
	v Values
}

// orderVectors orders pairs some distance apart. Every second run of elements descends.
func (n sorter) orderVectors(distance, run int) {
	for i := range n.v {
		if i&distance != 0 {
			continue
		}
		a, b := n.v[i:i+1], n.v[i+distance:][:1]
		// The operands' order keeps both of −0 and +0.
		lesser, greater := n.Apply(opLesser, a, b), n.Apply(opGreater, b, a)
		descends := func(lane int) bool { return (lane*len(n.v)+i)&run != 0 }
		n.v[i] = n.Blend(descends, greater, lesser)
		n.v[i+distance] = n.Blend(descends, lesser, greater)
	}
}

// orderLanes is orderVectors for a distance and a run that count lanes.
func (n sorter) orderLanes(distance, run int) {
	for i := range n.v {
		own := n.v[i : i+1]
		other := n.Exchange(own, distance*n.bytes/4)
		takesGreater := func(lane int) bool { return (lane&distance != 0) != (lane&run != 0) }
		n.v[i] = n.Blend(takesGreater, n.Apply(opGreater, own, other), n.Apply(opLesser, own, other))
	}
}

// transposed returns the vectors with the elements in order. It follows which bit of an element's place each bit
// of its lane and of its vector stands for, and swaps those until the lanes have the lowest.
func (n sorter) transposed() Values {
	var ofLane, ofVector []int
	for bit := 1; bit < len(n.v)*n.lanes(); bit *= 2 {
		if bit < len(n.v) {
			ofVector = append(ofVector, bit)
		} else {
			ofLane = append(ofLane, bit)
		}
	}
	for i := range ofLane {
		j := slices.Index(ofVector, 1<<i)
		n.SwapBits(n.v, 1<<i, 1<<j)
		ofLane[i], ofVector[j] = ofVector[j], ofLane[i]
	}
	ordered := make(Values, len(n.v))
	for i, v := range n.v {
		first := 0
		for j, bit := range ofVector {
			first += (i >> j & 1) * bit
		}
		ordered[first/n.lanes()] = v
	}
	return ordered
}
