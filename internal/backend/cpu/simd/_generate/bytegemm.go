package main

func init() {
	addFamily("bytegemm", instructionSets, func(set instructionSet) []variant {
		return productVariants(set, "ByteGemm", "byteGemm", byteSteps{})
	})
}

// byteSteps is the arithmetic of ByteGemm.
type byteSteps struct{}

func (byteSteps) start(g *gemmPanel, sums []Ints) {
	offsets := load[Ints](g.builder, At(g.Var(g.Arg("Offsets")), 0), span{vectors: g.columns.vectors})
	assign(g.builder, sums[0], offsets)
	repeatFirstRow(g, sums)
}

func (byteSteps) multiplyAdd(g *gemmPanel) func(sum Ints, a, b Quads) {
	addProducts := g.m.byteProducts()
	return func(sum Ints, a, b Quads) {
		for i := range sum {
			addProducts(sum[i], a[0], b[i])
		}
	}
}

func (s byteSteps) finish(g *gemmPanel, sums []Ints, a []Int, multiplyAdd func(sum Ints, a, b Quads)) []Vec {
	g.If(Greater(g.Len("Spots"), 0), func() { s.addExcess(g, sums, a, multiplyAdd) })
	results := s.scale(g, sums)
	g.If(NotNil(g.Arg("RowScales")), func() {
		table := g.Var(g.Arg("RowScales"))
		for i, row := range results {
			g.Update(opMul, row, g.Broadcast(At(table, g.row).Plus(i)))
		}
	})
	g.If(NotNil(g.Arg("Bias")), func() {
		bias := g.Load(At(g.Var(g.Arg("Bias")), 0), g.columns)
		for _, row := range results {
			g.Update(opAdd, row, bias)
		}
	})
	return results
}

func (byteSteps) addExcess(g *gemmPanel, sums []Ints, a []Int, multiplyAdd func(sum Ints, a, b Quads)) {
	spot := g.Var(g.Arg("Spots"))
	excess := g.Var(g.Arg("Excess"))
	k := g.m.newInt()
	next := func() {
		g.m.loadInt32(k, At(spot, 0))
		g.Advance(spot, 1)
	}
	for v := range g.columns.vectors {
		next()
		g.While(Not(Less(k, 0)), func() {
			weights := load[Quads](g.builder, At(excess, 0), oneVector)
			for i, sum := range sums {
				multiplyAdd(sum[v:v+1], broadcast[Quads](g.builder, At(a[i], k)), weights)
			}
			g.Advance(excess, g.lanes)
			next()
		})
	}
}

// scale makes floats of the sums in their own registers, since there are none to spare.
func (byteSteps) scale(g *gemmPanel, sums []Ints) (results []Vec) {
	scales := g.Load(At(g.Var(g.Arg("Scales")), 0), span{vectors: g.columns.vectors})
	for _, sum := range sums {
		row := fromBits(sum)
		for i := range sum {
			binaryInto(g.builder, row[i:i+1], opMul, g.ToFloats(sum[i:i+1]), scales[i:i+1])
		}
		results = append(results, row)
	}
	return results
}
