package main

func init() {
	addFamily("widetranspose", floatSets, func(instructionSet) []variant {
		return []variant{{"WideTranspose", "wideTranspose", "", wideTranspose}}
	})
}

// wideTranspose goes down a band of columns a square at a time, so that it writes whole rows of Y.
func wideTranspose(b *builder) {
	t := b.Of(int64s)
	side := t.lanes()
	xStride, yStride := t.words(b.Arg("XStride")), t.words(b.Arg("YStride"))
	x, y := b.Var(b.Arg("X")), b.Var(b.Arg("Y"))
	b.Repeat(b.Divide(b.Var(b.Arg("Cols")), side), func() {
		rows, to := b.Walk(b.Var(x), xStride), b.Var(y)
		b.Repeat(b.Divide(b.Var(b.Arg("Rows")), side), func() {
			square := bundleOf[Values](side, func(int) vector { return b.m.load(rows.Next(), nil) })
			rows.Settle()
			for bit := 1; bit < side; bit *= 2 {
				t.SwapBits(square, bit, bit)
			}
			columns := b.Walk(b.Var(to), yStride)
			for _, v := range square {
				b.m.store(columns.Next(), nil, v)
			}
			b.Advance(to, b.lanes)
		})
		b.Advance(x, b.lanes)
		b.Advance(y, b.Times(b.Var(yStride), side))
	})
}
