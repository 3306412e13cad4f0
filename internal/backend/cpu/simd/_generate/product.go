package main

import "fmt"

// productSteps is one arithmetic for the tiles and loops that all products share. Its sums
// have lanes of type S. The arguments have Gemm's names.
type productSteps[S bundle] interface {
	// start sets the first values of a tile's sums.
	start(g *gemmPanel, sums []S)
	// sum adds all the products, and makes floats of the sums. a has the tile's rows of A.
	sum(g *gemmPanel, sums []S, a []Int) []Vec
	// store writes the results.
	store(g *gemmPanel, results []Vec)
}

// productVariants returns one for each whole and ragged number of vectors in a panel.
func productVariants[S bundle](set instructionSet, args, name string, steps productSteps[S]) []variant {
	var variants []variant
	for vectors := set.panelVectors; vectors > 0; vectors-- {
		width := vectors * set.lanes
		whole := func(b *builder) { product(b, span{vectors: vectors}, steps) }
		ragged := func(b *builder) { product(b, span{vectors, b.m.tail(b.Arg("N"))}, steps) }
		variants = append(variants,
			variant{args, fmt.Sprint(name, width), fmt.Sprint("k.N == ", width), whole},
			variant{args, fmt.Sprint(name, "Under", width), fmt.Sprint("k.N > ", width-set.lanes), ragged})
	}
	return variants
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
	columns                span
	row                    Int // of the current tile
	segments, segmentsEnd  Int
	prefetch, prefetchStep Int // the step is in bytes
	lastPrefetch           Int // where a tile starts if it is to end with Prefetch
}

func product[S bundle](b *builder, columns span, steps productSteps[S]) {
	b.m.flushingDenormals(func() {
		g := &gemmPanel{builder: b, columns: columns}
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
			tile(g, rows, steps)
			b.Inc(g.row, rows)
			b.m.jump(next)
		}
		b.m.label(done)
	})
}

func (g *gemmPanel) planSegmentsAndPrefetch() {
	first := g.Var(g.Arg("Segments"))
	count := g.Var(g.Len("Segments"))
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

// eachRow gives f the address of each row of the current tile in a matrix.
func (g *gemmPanel) eachRow(rows int, data, stride string, f func(row int, a Addr)) {
	w := g.rowsOf(data, stride)
	for row := range rows {
		f(row, w.Next())
	}
}

// warm fetches a row of the tile from its last vector back: the panel before has touched any earlier line.
func (g *gemmPanel) warm(_ int, a Addr) {
	for at := (g.columns.vectors - 1) * g.lanes; at >= 0; at -= cacheLine / 4 {
		g.m.prefetch(a.Plus(at), 1)
	}
}

// repeatFirstRow starts all rows' sums alike, and fetches the memory that they will go to.
func repeatFirstRow[S bundle](g *gemmPanel, sums []S) {
	for _, sum := range sums[1:] {
		assign(g.builder, sum, sums[0])
	}
	g.eachRow(len(sums), "C", "CStride", g.warm)
}

func tile[S bundle](g *gemmPanel, rows int, steps productSteps[S]) {
	sums := make([]S, rows)
	for i := range sums {
		sums[i] = declare[S](g.builder, g.columns.vectors)
	}
	steps.start(g, sums)
	hasResidual := NotNil(g.Arg("Residual"))
	g.If(hasResidual, func() { g.eachRow(rows, "Residual", "ResidualStride", g.warm) })

	results := steps.sum(g, sums, g.rowsOfA(rows))

	addResidual := func(i int, residual Addr) { g.UpdateFrom(opAdd, results[i], residual, g.columns) }
	g.If(hasResidual, func() { g.eachRow(rows, "Residual", "ResidualStride", addResidual) })
	g.ApplyClamp(results...)
	steps.store(g, results)
}

func (g *gemmPanel) storeFloats(results []Vec) {
	g.eachRow(len(results), "C", "CStride", func(i int, c Addr) { g.Store(c, g.columns, results[i]) })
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
