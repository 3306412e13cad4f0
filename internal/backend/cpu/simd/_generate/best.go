package main

func init() { addKeyedFamily("best", floatSets, bestVariants) }

func bestVariants(instructionSet) (variants []variant) {
	for _, e := range wordElements {
		for _, f := range []fold{foldMax, foldMin} {
			body := func(b *builder) { best(b.Of(e), f.op) }
			variants = append(variants, variant{"Best", "best" + f.name + e.name, e.key("ops." + f.name), body})
		}
	}
	return variants
}

// best keeps in each lane its best element so far, and the column of the span that it was in.
func best(t typed, op vectorOp) {
	b, integers := t.b, t.asIntegers()
	quick := map[vectorOp]vectorOp{opMax: opGreater, opMin: opLesser}[op]
	x, y := b.Var(b.Arg("X")), b.Var(b.Arg("Y"))
	columns := b.Columns(t.words(b.Arg("Cols")), b.bundle)
	b.Repeat(b.Arg("Rows"), func() {
		bests := assign(b, declare[Values](b, b.bundle), t.identity(op))
		starts := assign(b, declare[Values](b, b.bundle), integers.Const(0))
		start := assign(b, declare[Values](b, 1), integers.Const(0))
		// A sum of floats is NaN if any of them is.
		sum := assign(b, declare[Values](b, 1), t.Const(0))
		columns.Each(func(column Int, s span) {
			b.fetchAhead(At(x, column), s)
			var spanSum Values
			for i := range s.vectors {
				v := Values{b.m.load(At(x, column).Plus(i*b.lanes), s.mask(i))}
				if i == 0 {
					spanSum = v
				} else if t.kind == floating {
					spanSum = t.Add(spanSum, v)
				}
				if s.tail != nil {
					v = Values{b.m.fill(s.tail, v[0], t.identity(op)[0])}
				}
				low, high := v, bests[i:i+1]
				if op == opMax {
					low, high = high, low
				}
				assign(b, starts[i:i+1], t.Choose(t.IsLess(low, high), start, starts[i:i+1]))
				assign(b, bests[i:i+1], t.Apply(quick, v, bests[i:i+1]))
			}
			if t.kind == floating {
				assign(b, sum, t.Add(sum, spanSum))
			}
			assign(b, start, integers.Add(start, integers.Const(float64(s.vectors*t.lanes()))))
		})
		first := firstBest(t, quick, bests, starts)
		if t.kind == floating {
			first = t.Choose(t.IsEqual(sum, sum), first, integers.Const(-1))
		}
		b.m.storeFirst(At(y, 0), 1, integers.Across(opMin, first)[0])
		b.Advance(x, t.words(b.Arg("Cols")))
		b.Advance(y, 1)
	})
}

// firstBest returns, for each lane, the first column that has the best of all elements, or else a great number.
func firstBest(t typed, quick vectorOp, bests, starts Values) Values {
	b, integers := t.b, t.asIntegers()
	overall := t.Across(quick, bests)
	counting := b.Var(b.Arg("Counting"))
	first := integers.identity(opMin)
	for i := range bests {
		within := load[Values](b, At(counting, i*b.lanes), oneVector)
		column := integers.Add(starts[i:i+1], within)
		first = t.Choose(t.IsEqual(bests[i:i+1], overall), integers.Apply(opMin, column, first), first)
	}
	return first
}
