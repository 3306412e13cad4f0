package main

import "fmt"

// byteGemmFamily is Gemm's tiles and loops, with another product and other ends.
func byteGemmFamily(set instructionSet) []variant {
	return gemmWidths(set, "ByteGemm", "byteGemm", func(b *builder, columns span) { gemm(b.embedded("Gemm"), columns, b) })
}

// gemmWidths returns a variant for each whole and ragged number of vectors in a panel.
func gemmWidths(set instructionSet, args, name string, body func(b *builder, columns span)) (variants []variant) {
	for vectors := set.panelVectors; vectors > 0; vectors-- {
		width := vectors * set.lanes
		variants = append(variants,
			variant{args, fmt.Sprint(name, width), fmt.Sprint("k.N == ", width),
				func(b *builder) { body(b, span{vectors: vectors}) }},
			variant{args, fmt.Sprint(name, "Under", width), fmt.Sprint("k.N > ", width-set.lanes),
				func(b *builder) { body(b, span{vectors, b.m.tail(b.embedded("Gemm").Arg("N"))}) }})
	}
	return variants
}

func (g *gemmPanel) multiplyAdd(sum, a, b Vec) {
	if g.bytes == nil {
		g.AddProduct(sum, a, b)
		return
	}
	for i := range sum {
		g.addByteProducts(sum[i], a[0], b[i])
	}
}

func (g *gemmPanel) addExcess(sums []Vec, a []Int) {
	g.If(Greater(g.bytes.Len("Spots"), 0), func() {
		spot, excess, k := g.Var(g.bytes.Arg("Spots")), g.Var(g.bytes.Arg("Excess")), g.m.newInt()
		next := func() {
			g.m.loadInt32(k, At(spot, 0))
			g.Advance(spot, 1)
		}
		for v := range g.columns.vectors {
			next()
			g.While(Not(Less(k, 0)), func() {
				weights := g.Load(At(excess, 0), oneVector)
				for i, sum := range sums {
					g.multiplyAdd(sum[v:v+1], g.Broadcast(At(a[i], k)), weights)
				}
				g.Advance(excess, g.lanes)
				next()
			})
		}
	})
}

// toFloats scales the integer sums, and adds the bias.
func (g *gemmPanel) toFloats(sums []Vec) {
	scales := g.Load(At(g.Var(g.bytes.Arg("Scales")), 0), span{vectors: g.columns.vectors})
	for _, sum := range sums {
		for i := range sum {
			g.into(sum[i:i+1], opMul, g.Map(opIntToFloat, sum[i:i+1]), scales[i:i+1])
		}
	}
	g.If(NotNil(g.bytes.Arg("RowScales")), func() {
		table := g.Var(g.bytes.Arg("RowScales"))
		for i, sum := range sums {
			g.Update(opMul, sum, g.Broadcast(At(table, g.row).Plus(i)))
		}
	})
	g.If(NotNil(g.Arg("Bias")), func() {
		bias := g.Load(At(g.Var(g.Arg("Bias")), 0), g.columns)
		for _, sum := range sums {
			g.Update(opAdd, sum, bias)
		}
	})
}
