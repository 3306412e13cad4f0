package main

import "strings"

func init() { addFamily("gemm", floatSets, gemmVariants) }

func gemmVariants(set instructionSet) (variants []variant) {
	for _, h := range []halves{noHalves, "F16", "BF16"} {
		when, name := "k.Halves == "+string(h)+"Halves", strings.TrimPrefix(string(h), "No")
		for _, v := range productVariants(set, "Gemm", "gemm"+name, floatSteps{h}) {
			v.when += " && " + when
			variants = append(variants, v)
		}
		variants = append(variants, variant{"Gemv", "gemv" + name, when, func(b *builder) { gemv(b, h) }})
	}
	return append(variants, variant{"Dots", "dots", "", dots}, variant{"peak", "peak", "", peak})
}

// halves names one of the Halves of package simd.
type halves string

const noHalves halves = "No"

// load reads some vectors of a row of B.
func (h halves) load(b *builder, a Addr, vectors int) Vec {
	switch h {
	case "F16":
		return loadNarrow[Vec](b, a, halfFloats, vectors)
	case "BF16":
		return fromBits(b.Shift(loadNarrow[Ints](b, a, unsignedShorts, vectors), 16))
	}
	return b.Load(a, span{vectors: vectors})
}

// elements returns how many some numbers take.
func (h halves) elements(numbers int) int {
	if h == noHalves {
		return numbers
	}
	return numbers / 2
}

// floatSteps is the arithmetic of Gemm.
type floatSteps struct{ halves halves }

func (floatSteps) start(g *gemmPanel, sums []Vec) {
	g.IfElse(True(g.Arg("Accumulate")), func() {
		g.eachRow(len(sums), "C", "CStride", func(i int, c Addr) { g.Assign(sums[i], g.Load(c, g.columns)) })
	}, func() {
		g.startFromBias(sums[0], 0, g.columns)
		repeatFirstRow(g, sums)
	})
}

func (s floatSteps) sum(g *gemmPanel, sums []Vec, a []Int) []Vec {
	l := newInnerLoop(g, sums, a, func(sum, a, b vector) { g.m.mulAdd(sum, a, b, sum) })
	l.halves = s.halves
	l.all()
	return sums
}

func (floatSteps) store(g *gemmPanel, results []Vec) { g.storeFloats(results) }

func gemv(b *builder, h halves) {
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
					b.Advance(panel, h.elements(width*b.lanes))
				}
			}
			k, row := b.Var(0), b.Var(0)
			b.While(Less(k, b.Arg("K")), func() {
				x := b.Broadcast(At(a, k))
				for i, p := range panels {
					b.AddProduct(sum[i*width:][:width], x, h.load(b, At(p, row), width))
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
