package main

func init() { addFamily("bytegemm", byteSets, byteGemmVariants) }

func byteGemmVariants(set instructionSet) []variant {
	return productVariants(set, "ByteGemm", "byteGemm", byteSteps{})
}

// byteSteps is the arithmetic of ByteGemm.
type byteSteps struct{}

func (byteSteps) start(g *gemmPanel, sums []Ints) {
	offsets := load[Ints](g.builder, At(g.Var(g.Arg("Offsets")), 0), span{vectors: g.columns.vectors})
	assign(g.builder, sums[0], offsets)
	repeatFirstRow(g, sums)
	addTileSums(g, opIntAdd, sums)
}

func (s byteSteps) sum(g *gemmPanel, sums []Ints, a []Int) []Vec {
	newInnerLoop(g, sums, a, g.byteDot()).all()
	g.If(Greater(g.Len("Spots"), 0), func() { s.addExcess(g, sums, a) })
	results := toScaledFloats(g.builder, sums, At(g.Var(g.Arg("Scales")), 0))
	g.If(NotNil(g.Arg("Bias")), func() {
		bias := g.Load(At(g.Var(g.Arg("Bias")), 0), g.columns)
		for _, row := range results {
			g.Update(opAdd, row, bias)
		}
	})
	return results
}

func (byteSteps) store(g *gemmPanel, results []Vec) {
	if _, masks := g.m.(byteMasker); g.columns.tail != nil && !masks {
		g.storeFloats(results)
		return
	}
	r := g.nested("Output", "Requantization")
	rowsOf := func(data, stride string) byteRows {
		first := g.Inc(g.Times(g.Var(g.row), r.Arg(stride)), r.Arg(data))
		return byteRows{first, r.Arg(stride)}
	}
	g.IfElse(NotNil(r.Arg("Codes")),
		func() { r.requantize(results, g.columns, rowsOf, true) },
		func() { g.storeFloats(results) })
}

func (byteSteps) addExcess(g *gemmPanel, sums []Ints, a []Int) {
	spot := g.Var(g.Arg("Spots"))
	excess := g.Var(g.Arg("Excess"))
	k := g.m.newInt()
	dot := g.m.byteProducts()
	next := func() {
		g.m.loadInt32(k, At(spot, 0))
		g.Advance(spot, 1)
	}
	for v := range g.columns.vectors {
		next()
		g.While(Not(Less(k, 0)), func() {
			weights := load[Quads](g.builder, At(excess, 0), oneVector)
			for i, sum := range sums {
				dot(sum[v], g.m.broadcast(At(a[i], k)), weights[0])
			}
			g.Advance(excess, g.lanes)
			next()
		})
	}
}

// toScaledFloats multiplies sums by a scale for each column, in their own registers, since there are none to spare.
func toScaledFloats(b *builder, sums []Ints, columnScales Addr) (results []Vec) {
	scales := b.Load(columnScales, span{vectors: len(sums[0])})
	for _, sum := range sums {
		row := fromBits(sum)
		for i := range sum {
			binaryInto(b, row[i:i+1], opMul, b.ToFloats(sum[i:i+1]), scales[i:i+1])
		}
		results = append(results, row)
	}
	return results
}
