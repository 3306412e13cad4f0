package main

func gemmFamily(set instructionSet) []variant {
	variants := gemmWidths(set, "Gemm", "gemm", func(b *builder, columns span) { gemm(b, columns, nil) })
	return append(variants, variant{"Gemv", "gemv", "", gemv}, variant{"Dots", "dots", "", dots}, variant{"peak", "peak", "", peak})
}

const (
	unroll    = 4 // steps of k in Gemm's inner loop
	cacheLine = 64
)

// prefetches is how many lines Gemm fetches in some steps of k: half as many as
// it reads of B, so two tiles can fetch a whole panel.
func (s instructionSet) prefetches(steps int) int {
	return steps * s.panelVectors * s.lanes * 4 / cacheLine / 2
}

// nextTile is the height of the next tile when m rows are left. It is as tall
// as can be without leaving a tile that is too short to hide latency and loads.
func (s instructionSet) nextTile(m int) int {
	if m <= s.tileRows {
		return m
	}
	tiles, enough := (m+s.tileRows-1)/s.tileRows, s.tileRows*2/3
	return min(s.tileRows, max(m-(tiles-1)*enough, (m+tiles-1)/tiles))
}

// A gemmPanel is the state that the tiles of one Gemm share.
type gemmPanel struct {
	*builder
	bytes                  *builder // has the further arguments of a ByteGemm; nil for floats
	addByteProducts        func(sum, a, b vector)
	columns                span
	row                    Int // of the current tile
	segments, segmentsEnd  Int
	prefetch, prefetchStep Int // the step is in bytes
	lastPrefetch           Int // where a tile starts if it is to end with Prefetch
}

func gemm(b *builder, columns span, bytes *builder) {
	b.m.flushingDenormals(func() {
		g := gemmPanel{builder: b, bytes: bytes, columns: columns}
		g.planSegmentsAndPrefetch()
		g.row = b.Var(0)

		tiles, done := make([]string, b.tileRows+1), b.newLabel("done")
		for rows := range tiles {
			tiles[rows] = b.newLabel("tile")
		}
		// From this many rows on, the next tile is always a full one.
		plenty := 3 * b.tileRows
		for b.nextTile(plenty-1) == b.tileRows {
			plenty--
		}
		next := b.newLabel("next")
		b.m.label(next)
		b.If(Greater(g.prefetch, g.lastPrefetch), func() { b.Set(g.prefetch, g.lastPrefetch) })
		left := b.Dec(b.Var(b.Arg("M")), g.row)
		b.m.jumpIf(Not(Less(left, plenty)), tiles[b.tileRows])
		b.m.jumpIf(Equal(left, 0), done)
		for m := 1; m < plenty; m++ {
			if b.nextTile(m) != b.tileRows {
				b.m.jumpIf(Equal(left, m), tiles[b.nextTile(m)])
			}
		}
		for rows := b.tileRows; rows > 0; rows-- {
			b.m.label(tiles[rows])
			g.tile(rows)
			b.Inc(g.row, rows)
			b.m.jump(next)
		}
		b.m.label(done)
	})
}

func (g *gemmPanel) planSegmentsAndPrefetch() {
	first, count := g.Var(g.Arg("Segments")), g.Var(g.Len("Segments"))
	g.If(Equal(first, 0), func() {
		g.Set(first, g.m.scratch(1))
		g.Store(At(first, 0), oneVector, g.Const(0))
		g.Set(count, 1)
	})
	g.segments, g.segmentsEnd = g.Slot(first), g.Slot(g.Pointer(At(first, count)))

	// With nothing to fetch, the prefetches idle on B.
	g.prefetch = g.Var(g.Arg("B"))
	g.prefetchStep, g.lastPrefetch = g.Slot(0), g.Slot(g.prefetch)
	g.If(Greater(g.Len("Prefetch"), 0), func() {
		bytes := g.Times(g.Var(g.Len("Prefetch")), 4)
		perTile := g.Inc(g.Divide(g.Times(g.Times(count, g.Arg("K")), g.prefetches(unroll)), unroll), 1)
		step := g.Inc(g.Divide(g.Times(g.Var(bytes), g.tileRows), g.Times(g.Var(perTile), g.Arg("M"))), 1)
		g.If(Greater(step, cacheLine), func() { g.Set(step, cacheLine) })
		// No tile may run past the end: each prefetch of an unmapped page walks
		// the page tables, which can halve the speed.
		g.If(Greater(g.Times(g.Var(step), perTile), bytes), func() { g.Divide(g.Set(step, bytes), perTile) })
		g.Set(g.prefetchStep, step)
		g.Set(g.prefetch, g.Arg("Prefetch"))
		g.Set(g.lastPrefetch, g.Inc(g.Dec(bytes, g.Times(perTile, step)), g.prefetch))
	})
}

// rowsOf walks the current tile's rows of a matrix.
func (g *gemmPanel) rowsOf(data, stride string) *walk {
	step := g.Var(g.Arg(stride))
	return g.Walk(g.Pointer(At(g.Arg(data), g.Times(g.Var(g.row), step))), step)
}

func (g *gemmPanel) tile(rows int) {
	sums := make([]Vec, rows)
	for i := range sums {
		sums[i] = g.Declare(g.columns.vectors)
	}
	eachRow := func(data, stride string, f func(sum Vec, a Addr)) {
		w := g.rowsOf(data, stride)
		for _, sum := range sums {
			f(sum, w.Next())
		}
	}
	// From the row's last vector back: the panel before has touched any earlier line.
	warm := func(_ Vec, a Addr) {
		for at := (g.columns.vectors - 1) * g.lanes; at >= 0; at -= cacheLine / 4 {
			g.m.prefetch(a.Plus(at), 1)
		}
	}

	spread := func() {
		for _, sum := range sums[1:] {
			g.Assign(sum, sums[0])
		}
		eachRow("C", "CStride", warm)
	}
	if g.bytes != nil {
		g.Assign(sums[0], g.Load(At(g.Var(g.bytes.Arg("Offsets")), 0), span{vectors: g.columns.vectors}))
		spread()
	} else {
		g.IfElse(True(g.Arg("Accumulate")), func() {
			eachRow("C", "CStride", func(sum Vec, c Addr) { g.Assign(sum, g.Load(c, g.columns)) })
		}, func() {
			g.startFromBias(sums[0], 0, g.columns)
			spread()
		})
	}
	hasResidual := NotNil(g.Arg("Residual"))
	g.If(hasResidual, func() { eachRow("Residual", "ResidualStride", warm) })

	a := g.rowsOfA(rows)
	if g.bytes != nil {
		g.addByteProducts = g.m.byteProducts()
	}
	if g.addProducts(sums, a); g.bytes != nil {
		g.addExcess(sums, a)
		g.toFloats(sums)
	}

	g.If(hasResidual, func() {
		eachRow("Residual", "ResidualStride", func(sum Vec, r Addr) { g.UpdateFrom(opAdd, sum, r, g.columns) })
	})
	g.ApplyClamp(sums...)
	eachRow("C", "CStride", func(sum Vec, c Addr) { g.Store(c, g.columns, sum) })
}

// startFromBias sets sum to the Bias from column on, or to 0 if there is none.
func (b *builder) startFromBias(sum Vec, column Int, s span) {
	b.IfElse(NotNil(b.Arg("Bias")),
		func() { b.Assign(sum, b.Load(At(b.Var(b.Arg("Bias")), column), s)) },
		func() { b.Assign(sum, b.Const(0)) })
}

func (g *gemmPanel) rowsOfA(rows int) []Int {
	a := make([]Int, rows)
	for i := range a {
		a[i] = g.m.newInt()
	}
	base := g.Var(g.Arg("A"))
	g.IfElse(NotNil(g.Arg("ARows")), func() {
		table := g.Var(g.Arg("ARows"))
		for i := range a {
			g.m.loadInt32(a[i], At(table, g.row).Plus(i))
			g.m.address(a[i], At(base, a[i]))
		}
	}, func() {
		stride := g.Var(g.Arg("AStride"))
		g.m.address(a[0], At(base, g.Times(g.Var(g.row), stride)))
		for i := 1; i < rows; i++ {
			g.m.address(a[i], At(a[i-1], stride))
		}
	})
	return a
}

func (g *gemmPanel) addProducts(sums []Vec, a []Int) {
	panel := g.Walk(g.Var(g.Arg("B")), g.Var(g.Arg("BStride")))
	segment, k := g.Var(g.segments), g.m.newInt()
	steps := func(n int) func() {
		return func() {
			for step := range n {
				row := g.Load(panel.Next(), span{vectors: g.columns.vectors})
				for i, sum := range sums {
					g.multiplyAdd(sum, g.Broadcast(At(a[i], k).Plus(step)), row)
				}
				for range g.prefetches(step+1) - g.prefetches(step) {
					g.m.prefetch(At(g.prefetch, 0), 2)
					g.Inc(g.prefetch, g.prefetchStep)
				}
			}
			panel.Settle()
			g.Inc(k, n)
		}
	}
	g.While(Less(segment, g.segmentsEnd), func() {
		g.m.loadInt32(k, At(segment, 0))
		g.Advance(segment, 1)
		end := g.Dec(g.Inc(g.Var(k), g.Arg("K")), unroll-1)
		g.While(Less(k, end), steps(unroll))
		g.Inc(end, unroll-1)
		g.While(Less(k, end), steps(1))
	})
}

func gemv(b *builder) {
	b.m.flushingDenormals(func() {
		a, panel := b.Var(b.Arg("A")), b.Var(b.Arg("B"))
		stride, panelStride := b.Var(b.Arg("BStride")), b.Var(b.Arg("PanelStride"))
		b.Columns(b.Arg("N"), b.chains).Each(func(column Int, s span) {
			sum := b.Declare(s.vectors)
			b.IfElse(True(b.Arg("Accumulate")),
				func() { b.Assign(sum, b.Load(At(b.Arg("C"), column), s)) },
				func() { b.startFromBias(sum, column, s) })

			// A span is whole panels, or part of the last one.
			width := min(s.vectors, b.panelVectors)
			var panels []Int
			for range s.vectors / width {
				panels = append(panels, b.Var(panel))
				if width == b.panelVectors {
					b.Advance(panel, panelStride)
				} else {
					b.Advance(panel, width*b.lanes)
				}
			}
			k, row := b.Var(0), b.Var(0)
			b.While(Less(k, b.Arg("K")), func() {
				x := b.Broadcast(At(a, k))
				for i, p := range panels {
					b.AddProduct(sum[i*width:][:width], x, b.Load(At(p, row), span{vectors: width}))
				}
				b.Inc(row, stride)
				b.Inc(k, 1)
			})

			b.If(NotNil(b.Arg("Residual")), func() { b.UpdateFrom(opAdd, sum, At(b.Pointer(At(b.Arg("Residual"), column)), 0), s) })
			b.ApplyClamp(sum)
			b.Store(At(b.Pointer(At(b.Arg("C"), column)), 0), s, sum)
		})
	})
}

func dots(b *builder) {
	const vectors = 2 // chains for each row
	b.m.flushingDenormals(func() {
		a, c, left := b.Var(b.Arg("A")), b.Var(b.Arg("C")), b.Var(b.Arg("N"))
		next, columns := b.Matrix("B", "BStride"), b.Columns(b.Arg("K"), vectors)
		for _, n := range []int{b.chains / vectors, 1} {
			b.While(Not(Less(left, n)), func() {
				rows, sums := make([]Int, n), make([]Vec, n)
				for i := range rows {
					rows[i], sums[i] = b.Var(next.row), b.Copies(vectors, b.Const(0))
					b.Advance(next.row, next.stride)
				}
				columns.Each(func(k Int, s span) {
					x := b.Load(At(a, k), s)
					for i, row := range rows {
						b.AddProduct(sums[i][:s.vectors], x, b.Load(At(row, k), s))
					}
				})
				for i, sum := range sums {
					b.m.storeFirst(At(c, i), 1, b.Across(opAdd, b.Merge(opAdd, sum))[0])
				}
				b.Advance(c, n)
				b.Dec(left, n)
			})
		}
	})
}

func peak(b *builder) {
	sums, one := b.Copies(b.tileRows*b.panelVectors, b.Const(0)), b.Hold(b.Const(1))
	b.Repeat(b.Arg("Steps"), func() { b.AddProduct(sums, one, one) })
	b.Set(b.Arg("Chains"), len(sums)*b.lanes)
}
