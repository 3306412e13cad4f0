package main

// An innerLoop goes along the sums of one tile. A step is a lane of each row of A, and a row of B.
type innerLoop[S bundle] struct {
	*gemmPanel
	sums   []S
	a      []Int // the rows of A
	k      Int   // the step, as an index into those
	panel  *walk
	dot    dotProduct
	halves halves // of B, if it is of floats
	// matrices is set if dot is one of a matrixMultiplier's.
	matrices matrixMultiplier
}

func newInnerLoop[S bundle](g *gemmPanel, sums []S, a []Int, dot dotProduct) *innerLoop[S] {
	l := &innerLoop[S]{gemmPanel: g, sums: sums, a: a, dot: dot}
	l.panel = g.Walk(g.Var(g.Arg("B")), g.Var(g.Arg("BStride")))
	l.k = g.m.newInt()
	if g.multipliesMatrices {
		l.matrices = g.m.(matrixMultiplier)
	}
	return l
}

// byteDot returns the set's best product of bytes.
func (g *gemmPanel) byteDot() dotProduct {
	if g.multipliesMatrices {
		return g.m.(matrixMultiplier).byteMatrixProducts()
	}
	return g.m.byteProducts()
}

// all adds the products of every segment.
func (l *innerLoop[S]) all() {
	l.inItsLayout(func() {
		segment := l.Var(l.segments)
		l.While(Less(segment, l.segmentsEnd), func() {
			l.m.loadInt32(l.k, At(segment, 0))
			l.Advance(segment, 1)
			end := l.Dec(l.Inc(l.Var(l.k), l.Arg("K")), unroll-1)
			l.While(Less(l.k, end), func() { l.steps(unroll) })
			l.Inc(end, unroll-1)
			l.While(Less(l.k, end), func() { l.steps(l.stepsAtOnce()) })
		})
	})
}

// inItsLayout emits body with the sums as the instruction has them. For matrices that is
// two rows and two columns in each vector, where an odd row is paired with one that is dropped.
func (l *innerLoop[S]) inItsLayout(body func()) {
	if l.matrices == nil {
		body()
		return
	}
	rows := l.sums
	if len(rows)%2 == 1 {
		spare := assign(l.builder, declare[S](l.builder, l.columns.vectors), S(l.Const(0)))
		l.sums = append(rows[:len(rows):len(rows)], spare)
	}
	swap := func() {
		for i := 0; i < len(l.sums); i += 2 {
			for v := range l.columns.vectors {
				l.matrices.swapHalves(l.sums[i][v], l.sums[i+1][v])
			}
		}
	}
	swap()
	body()
	swap()
	l.sums = rows
}

func (l *innerLoop[S]) steps(n int) {
	for step := 0; step < n; step += l.stepsAtOnce() {
		if l.matrices != nil {
			l.matrixSteps(step)
		} else {
			l.vectorStep(step)
		}
		for range l.prefetches(step+l.stepsAtOnce()) - l.prefetches(step) {
			l.m.prefetch(At(l.prefetch, 0), 2)
			l.Inc(l.prefetch, l.prefetchStep)
		}
	}
	l.panel.Settle()
	l.Inc(l.k, n)
}

func (l *innerLoop[S]) vectorStep(step int) {
	row := l.halves.load(l.builder, l.panel.Next(), l.columns.vectors)
	for i, sum := range l.sums {
		x := l.m.broadcast(At(l.a[i], l.k).Plus(step))
		for v := range sum {
			l.dot(sum[v], x, row[v])
		}
	}
}

// matrixSteps takes two steps, whose rows of B are interleaved.
func (l *innerLoop[S]) matrixSteps(step int) {
	rowOf := func(i int) Addr { return At(l.a[min(i, len(l.a)-1)], l.k).Plus(step) }
	pairs := bundleOf[Quads](len(l.sums)/2, func(i int) vector {
		return l.matrices.loadHalves(rowOf(2*i), rowOf(2*i+1))
	})
	rows := l.panel.Next()
	for v := range l.columns.vectors {
		for half := range 2 {
			columns := l.m.load(rows.Plus((2*v+half)*l.lanes), nil)
			for i, x := range pairs {
				l.dot(l.sums[2*i+half][v], x, columns)
			}
		}
	}
	l.panel.Next()
}
