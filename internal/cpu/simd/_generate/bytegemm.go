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
	spot, excess, k := g.Var(g.bytes.Arg("Spots")), g.Var(g.bytes.Arg("Excess")), g.m.newInt()
	g.Repeat(g.bytes.Len("Spots"), func() {
		g.m.loadInt32(k, At(spot, 0))
		row := g.Load(At(excess, 0), span{vectors: g.columns.vectors})
		for i, sum := range sums {
			g.multiplyAdd(sum, g.Broadcast(At(a[i], k)), row)
		}
		g.Advance(spot, 1)
		g.Advance(excess, g.panelVectors*g.lanes)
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
