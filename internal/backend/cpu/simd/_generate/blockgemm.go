package main

import (
	"fmt"
	"math"
)

func init() { addFamily("blockgemm", byteSets, blockVariants) }

func blockVariants(set instructionSet) []variant {
	variants := quadProductVariants(set, "BlockGemm", "blockGemm", blockSteps{})
	for _, length := range []int{32, 48, 64} {
		body := func(b *builder) { roundBlocks(b, length) }
		variants = append(variants,
			variant{"RoundBlocks", fmt.Sprint("roundBlocks", length), fmt.Sprint("k.Length == ", length), body})
	}
	return variants
}

// blockSteps is the arithmetic of BlockGemm. The registers have room for one set of sums, so
// the float totals wait on the stack while a block's integers are added up.
type blockSteps struct{ floatSteps }

func (s blockSteps) sum(g *gemmPanel, totals []Vec, a []Int) []Vec {
	var sums []Ints
	for _, row := range totals {
		sums = append(sums, bitsOf(row))
	}
	waiting := g.Slot(g.m.scratch(len(totals) * g.columns.vectors))
	s.setAside(g, totals, g.Var(waiting))
	segment, segmentEnd := g.Slot(g.segments), g.Slot(0)
	l := newInnerLoop(g, sums, a, nil)
	g.While(Less(segment, g.segmentsEnd), func() {
		g.m.loadInt32(l.k, At(g.Var(segment), 0))
		g.Inc(segment, 4) // bytes
		g.Set(segmentEnd, g.Inc(g.Var(l.k), g.Arg("K")))
		g.While(Less(l.k, segmentEnd), func() {
			s.multiply(l)
			s.addBlock(l, g.Var(waiting))
		})
	})
	return totals
}

func (blockSteps) setAside(g *gemmPanel, totals []Vec, waiting Int) {
	for i, row := range totals {
		g.Store(At(waiting, i*len(row)*g.lanes), span{vectors: len(row)}, row)
	}
}

func (blockSteps) multiply(l *innerLoop[Ints]) {
	zero := bitsOf(l.Hold(l.Const(0)))
	for _, row := range l.sums {
		assign(l.builder, row, zero)
	}
	l.dot = l.byteDot()
	end := l.Inc(l.Var(l.k), l.embedded("BlockGemm").Arg("Block"))
	l.inItsLayout(func() { l.DoWhile(Less(l.k, end), func() { l.steps(unroll) }) })
}

// addBlock takes the two steps after a block's codes: the scales, and the offsets. It finishes
// one vector at a time, so that conversions, products and stores keep different units busy.
func (blockSteps) addBlock(l *innerLoop[Ints], waiting Int) {
	weightScales := l.Load(l.panel.Next(), span{vectors: l.columns.vectors})
	weightSums := l.panel.Next()
	for i, row := range l.sums {
		scale, offset := l.Broadcast(At(l.a[i], l.k)), l.Broadcast(At(l.a[i], l.k).Plus(1))
		for v := range row {
			total, place := fromBits(row[v:v+1]), At(waiting, (i*len(row)+v)*l.lanes)
			binaryInto(l.builder, total, opMul, l.ToFloats(row[v:v+1]), weightScales[v:v+1])
			l.Horner(total, scale, l.View(place, oneVector))
			l.AddProduct(total, offset, l.View(weightSums.Plus(v*l.lanes), oneVector))
			l.Store(place, oneVector, total)
		}
	}
	l.panel.Settle()
	l.Inc(l.k, 2)
}

func roundBlocks(b *builder, length int) {
	x, y := b.Matrix("X", "XStride"), b.Matrix("Y", "YStride")
	b.EachRow(b.Arg("Rows"), []matrix{x, y}, func() {
		floats, codes := b.Var(x.row), b.Var(y.row)
		b.Repeat(b.Arg("Blocks"), func() {
			roundBlock(b, floats, codes, length)
			b.Advance(floats, length)
			b.Advance(codes, length/4+2)
		})
	})
}

func roundBlock(b *builder, floats, codes Int, length int) {
	low, high := blockRange(b, floats, length)
	width := b.Sub(high, low)
	scale := b.Mul(width, b.Const(1.0/255))
	inverse := b.Div(b.Hold(b.Const(255)), b.Apply(opGreater, width, b.Const(1e-30)))
	signed := b.arch == "arm64"
	for at := 0; at < length; at += b.bundle * b.lanes {
		v := b.Load(At(floats, at), span{vectors: min(b.bundle, (length-at)/b.lanes)})
		rounded := b.RoundToInts(b.Mul(b.Sub(v, low), inverse))
		if signed {
			rounded = b.IntSub(rounded, b.IntConst(128))
		}
		b.m.storeBytes(At(codes, at/4), rounded)
	}
	if signed {
		low = b.Add(low, b.Mul(scale, b.Const(128)))
	}
	b.m.storeFirst(At(codes, length/4), 1, scale[0])
	b.m.storeFirst(At(codes, length/4+1), 1, low[0])
}

// blockRange returns the least and the greatest of a block in every lane. A NaN makes the greatest +Inf.
func blockRange(b *builder, floats Int, length int) (low, high Vec) {
	first := b.Load(At(floats, 0), oneVector)
	low, high = b.Copies(1, first), b.Copies(1, first)
	total := first
	for at := b.lanes; at < length; at += b.lanes {
		v := b.Load(At(floats, at), oneVector)
		b.Update(opLesser, low, v)
		b.Update(opGreater, high, v)
		b.Update(opAdd, total, v)
	}
	high = b.Choose(b.IsEqual(total, total), high, b.Const(math.Inf(1)))
	return b.Across(opLesser, low), b.Across(opGreater, high)
}
