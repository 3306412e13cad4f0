package main

import "fmt"

func init() { addKeyedFamily("typedgemm", floatSets, typedGemmVariants) }

func typedGemmVariants(set instructionSet) (variants []variant) {
	for _, e := range []element{float64s, int32s, int64s} {
		rows := set.tileRows
		if e.kind != floating { // their products need registers
			rows = integerTileRows
		}
		for m := 1; m <= rows; m++ {
			name, body := fmt.Sprint("typedGemm", m, e.name), func(b *builder) { typedGemm(b.Of(e), m) }
			variants = append(variants, variant{"TypedGemm", name, e.key(fmt.Sprint(m)), body})
		}
		variants = append(variants, variant{"TypedDots", "typedDots" + e.name, e.key("0"), func(b *builder) {
			typedDots(b.Of(e))
		}})
	}
	return variants
}

// integerTileRows is package simd's constant of that name.
const integerTileRows = 4

func typedGemm(t typed, rows int) {
	b := t.b
	tile := span{vectors: b.panelVectors}
	perElement := t.bytes / 4
	sums := make([]Values, rows)
	for i := range sums {
		sums[i] = declare[Values](b, tile.vectors)
	}
	eachRowOfC := func(visit func(sum Values, c Addr)) {
		c := b.Walk(b.Var(b.Arg("C")), t.words(b.Arg("CStride")))
		for _, sum := range sums {
			visit(sum, c.Next())
		}
	}
	b.IfElse(True(b.Arg("Accumulate")), func() {
		eachRowOfC(func(sum Values, c Addr) { assign(b, sum, load[Values](b, c, tile)) })
	}, func() {
		for _, sum := range sums {
			assign(b, sum, t.Const(0))
		}
	})
	// The tile to the right is most likely the next.
	eachRowOfC(func(_ Values, c Addr) {
		for line := 0; line < tile.vectors*b.lanes; line += 16 {
			b.m.prefetch(c.Plus(tile.vectors*b.lanes+line), 2)
		}
	})

	// Each pointer serves three rows of A.
	aStride, bStride := t.words(b.Arg("AStride")), t.words(b.Arg("BStride"))
	a, panel := []Int{b.Var(b.Arg("A"))}, b.Var(b.Arg("B"))
	if rows > 3 {
		a = append(a, b.Pointer(At(b.Pointer(Addr{base: a[0], index: aStride, scale: 2}), aStride)))
	}
	left := b.Var(b.Arg("K"))
	for _, steps := range []int{4, 1} {
		b.While(Not(Less(left, steps)), func() {
			for step := range steps {
				row := load[Values](b, At(panel, 0), tile)
				b.Advance(panel, bStride)
				for i, sum := range sums {
					source := Addr{base: a[i/3], offset: step * perElement}
					if i%3 > 0 {
						source.index, source.scale = aStride, i%3
					}
					factor := t.Spread(source)
					for j := range sum {
						b.m.accumulate(t.element, sum[j], factor[0], row[j])
					}
				}
			}
			for _, pointer := range a {
				b.Advance(pointer, steps*perElement)
			}
			b.Dec(left, steps)
		})
	}
	eachRowOfC(func(sum Values, c Addr) { b.Store(c, tile, Vec(sum)) })
}

func typedDots(t typed) {
	const vectors = 2 // chains for each row
	b := t.b
	a, c, left := b.Var(b.Arg("A")), b.Var(b.Arg("C")), b.Slot(b.Arg("N"))
	next, stride := b.Slot(b.Arg("B")), b.Slot(b.Times(b.Var(b.Arg("BStride")), t.bytes))
	columns := b.Columns(t.words(b.Arg("K")), vectors)
	for _, n := range []int{b.chains / vectors, 1} {
		b.While(Not(Less(left, n)), func() {
			rows, sums := make([]Int, n), make([]Values, n)
			for i := range rows {
				rows[i] = b.Var(next)
				sums[i] = assign(b, declare[Values](b, vectors), t.Const(0))
				b.Inc(next, stride)
			}
			columns.Each(func(k Int, s span) {
				for j, x := range load[Values](b, At(a, k), s) {
					for i, row := range rows {
						b.m.accumulate(t.element, sums[i][j], x, b.m.load(At(row, k).Plus(j*b.lanes), s.mask(j)))
					}
				}
			})
			for _, sum := range sums {
				b.m.storeFirst(At(c, 0), t.bytes/4, t.Across(opAdd, sum)[0])
				b.Inc(c, t.bytes)
			}
			b.Dec(left, n)
		})
	}
}
