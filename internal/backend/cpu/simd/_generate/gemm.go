package main

func init() { addFamily("gemm", floatSets, gemmVariants) }

func gemmVariants(set instructionSet) []variant {
	return append(productVariants(set, "Gemm", "gemm", floatSteps{}),
		variant{"Gemv", "gemv", "", gemv},
		variant{"Dots", "dots", "", dots},
		variant{"peak", "peak", "", peak})
}

// floatSteps is the arithmetic of Gemm.
type floatSteps struct{}

func (floatSteps) start(g *gemmPanel, sums []Vec) {
	g.IfElse(True(g.Arg("Accumulate")), func() {
		g.eachRow(len(sums), "C", "CStride", func(i int, c Addr) { g.Assign(sums[i], g.Load(c, g.columns)) })
	}, func() {
		g.startFromBias(sums[0], 0, g.columns)
		repeatFirstRow(g, sums)
	})
}

func (floatSteps) sum(g *gemmPanel, sums []Vec, a []Int) []Vec {
	newInnerLoop(g, sums, a, func(sum, a, b vector) { g.m.mulAdd(sum, a, b, sum) }).all()
	return sums
}

func (floatSteps) store(g *gemmPanel, results []Vec) { g.storeFloats(results) }

func gemv(b *builder) {
	b.m.flushingDenormals(func() {
		a, panel := b.Var(b.Arg("A")), b.Var(b.Arg("B"))
		stride := b.Var(b.Arg("BStride"))
		panelStride := b.Var(b.Arg("PanelStride"))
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

			b.If(NotNil(b.Arg("Residual")), func() {
				residual := b.Pointer(At(b.Arg("Residual"), column))
				b.UpdateFrom(opAdd, sum, At(residual, 0), s)
			})
			b.ApplyClamp(sum)
			b.Store(At(b.Pointer(At(b.Arg("C"), column)), 0), s, sum)
		})
	})
}

func dots(b *builder) {
	const vectors = 2 // chains for each row
	b.m.flushingDenormals(func() {
		a := b.Var(b.Arg("A"))
		c := b.Var(b.Arg("C"))
		left := b.Var(b.Arg("N"))
		next := b.Matrix("B", "BStride")
		columns := b.Columns(b.Arg("K"), vectors)
		for _, n := range []int{b.chains / vectors, 1} {
			b.While(Not(Less(left, n)), func() {
				rows, sums := make([]Int, n), make([]Vec, n)
				for i := range rows {
					rows[i] = b.Var(next.row)
					sums[i] = b.Copies(vectors, b.Const(0))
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
	sums := b.Copies(b.tileRows*b.panelVectors, b.Const(0))
	one := b.Hold(b.Const(1))
	b.Repeat(b.Arg("Steps"), func() { b.AddProduct(sums, one, one) })
	b.Set(b.Arg("Chains"), len(sums)*b.lanes)
}
