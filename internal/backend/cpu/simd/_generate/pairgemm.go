package main

func init() {
	addFamily("pairgemm", []instructionSet{bf16Set, neonBF16Set}, func(set instructionSet) []variant {
		return quadProductVariants(set, "PairGemm", "pairGemm", pairSteps{})
	})
}

// quadProductVariants is productVariants for arguments that begin with a QuadProduct.
func quadProductVariants(set instructionSet, args, name string, steps productSteps[Vec]) []variant {
	variants := productVariants(set, args, name, steps)
	for i, v := range variants {
		variants[i].body = func(b *builder) { v.body(b.embedded("QuadProduct")) }
	}
	return variants
}

// pairSteps is the arithmetic of PairGemm.
type pairSteps struct{ floatSteps }

func (s pairSteps) start(g *gemmPanel, sums []Vec) {
	s.floatSteps.start(g, sums)
	own := *g
	own.builder = g.embedded("PairGemm")
	addTileSums(&own, opAdd, sums)
}

func (pairSteps) sum(g *gemmPanel, sums []Vec, a []Int) []Vec {
	if g.multipliesMatrices {
		newInnerLoop(g, sums, a, g.m.(matrixMultiplier).pairMatrixProducts()).all()
	} else {
		newInnerLoop(g, sums, a, g.m.(pairMultiplier).pairProducts()).all()
	}
	return sums
}
