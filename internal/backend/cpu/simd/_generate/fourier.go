package main

import (
	"fmt"
	"math"
)

func init() { addKeyedFamily("fourier", floatSets, fourierVariants) }

func fourierVariants(instructionSet) (variants []variant) {
	for _, radix := range []int{2, 3, 4, 5} {
		body := func(b *builder) { butterflies(b.Of(float64s), radix) }
		variants = append(variants, variant{"butterflies", fmt.Sprint("butterflies", radix), fmt.Sprint(radix), body})
	}
	return variants
}

// A complexes has the real parts in its first vector, and the imaginary parts in its second.
type complexes = Values

func swapped(x complexes) complexes { return complexes{x[1], x[0]} }

// plusMinus returns x − i·y and x + i·y.
func (t typed) plusMinus(x, y complexes) (minus, plus complexes) {
	sums, differences := t.Add(x, swapped(y)), t.Sub(x, swapped(y))
	return complexes{sums[0], differences[1]}, complexes{differences[0], sums[1]}
}

// smallTransform is the Fourier transform of two to five numbers.
func (t typed) smallTransform(x []complexes) []complexes {
	switch len(x) {
	case 2:
		return []complexes{t.Add(x[0], x[1]), t.Sub(x[0], x[1])}
	case 4:
		even, odd := t.smallTransform([]complexes{x[0], x[2]}), t.smallTransform([]complexes{x[1], x[3]})
		first, third := t.plusMinus(even[1], odd[1])
		return []complexes{t.Add(even[0], odd[0]), first, t.Sub(even[0], odd[0]), third}
	case 3:
		sum, difference := t.Add(x[1], x[2]), t.Sub(x[1], x[2])
		first, second := t.plusMinus(t.MulAdd(sum, t.Const(-0.5), x[0]), t.Mul(difference, t.Const(math.Sqrt(3)/2)))
		return []complexes{t.Add(x[0], sum), first, second}
	}
	// The cosines and sines of a fifth of a turn, and of two.
	const cos1, cos2 = (math.Phi - 1) / 2, -math.Phi / 2
	sin1, sin2 := math.Sqrt(1-cos1*cos1), math.Sqrt(1-cos2*cos2)
	outer, inner := t.smallTransform([]complexes{x[1], x[4]}), t.smallTransform([]complexes{x[2], x[3]})
	odd1 := t.MulAdd(outer[1], t.Const(sin1), t.Mul(inner[1], t.Const(sin2)))
	odd2 := t.MulAdd(outer[1], t.Const(sin2), t.Mul(inner[1], t.Const(-sin1)))
	even1 := t.MulAdd(outer[0], t.Const(cos1), t.MulAdd(inner[0], t.Const(cos2), x[0]))
	even2 := t.MulAdd(outer[0], t.Const(cos2), t.MulAdd(inner[0], t.Const(cos1), x[0]))
	y := []complexes{t.Add(x[0], t.Add(outer[0], inner[0])), nil, nil, nil, nil}
	y[1], y[4] = t.plusMinus(even1, odd1)
	y[2], y[3] = t.plusMinus(even2, odd2)
	return y
}

func butterflies(t typed, radix int) {
	b := t.b
	perElement := t.bytes / 4
	x, y, twiddles := b.Var(b.Arg("X")), b.Var(b.Arg("Y")), b.Var(b.Arg("Twiddles"))
	length, plane := t.words(b.Arg("Length")), t.words(b.Arg("Plane"))
	part := b.Times(b.Var(length), b.Arg("Transforms"))
	columns := b.Columns(length, 1)
	b.Repeat(b.Arg("Transforms"), func() {
		columns.Each(func(column Int, s span) {
			var terms []complexes
			from := b.Pointer(At(x, column))
			for p := range radix {
				term := complexes{b.m.load(At(from, 0), s.tail), b.m.load(At(from, plane), s.tail)}
				b.Advance(from, length)
				if p > 0 {
					root := At(twiddles, 2*(p-1)*perElement)
					crossed := t.Mul(swapped(term), t.Spread(root.Plus(perElement)))
					term = t.MulAdd(term, t.Spread(root), complexes{t.Neg(crossed[:1])[0], crossed[1]})
				}
				terms = append(terms, term)
			}
			to := b.Pointer(At(y, column))
			for _, result := range t.smallTransform(terms) {
				b.m.store(At(to, 0), s.tail, result[0])
				b.m.store(At(to, plane), s.tail, result[1])
				b.Advance(to, part)
			}
		})
		b.Advance(x, b.Times(b.Var(length), radix))
		b.Advance(y, length)
		b.Advance(twiddles, 2*(radix-1)*perElement)
	})
}
