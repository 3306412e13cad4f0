package main

// A coding is one Format of Encoded.
type coding struct {
	name string
	bits int
}

func init() { addFamily("encoded", floatSets, encodedVariants) }

func encodedVariants(instructionSet) []variant {
	var variants []variant
	for _, c := range []coding{{"Uint4", 4}, {"Uint8", 8}} {
		when := "k.Format == " + c.name
		variants = append(variants,
			variant{"Unpack", "unpack" + c.name, when, func(b *builder) { unpack(b, c) }},
			variant{"EncodedGemv", "gemv" + c.name, when, func(b *builder) {
				b.m.flushingDenormals(func() { encodedGemv(b, c) })
			}})
	}
	return variants
}

// encodedPanels walks the lines of Encoded, and the scales and zeros of their blocks.
type encodedPanels struct {
	*builder
	coding
	row                  span
	lines, scales, zeros Int
}

func newEncodedPanels(b *builder, c coding) encodedPanels {
	b = b.embedded("Encoded")
	return encodedPanels{
		builder: b, coding: c, row: span{vectors: b.panelVectors},
		lines: b.Var(b.Arg("Lines")), scales: b.Var(b.Arg("Scales")), zeros: b.Var(b.Arg("Zeros")),
	}
}

// lineAhead is how far ahead lines are fetched, in floats.
const lineAhead = 512

// eachRow emits body for the codes of each row of one block, as floats.
func (p encodedPanels) eachRow(body func(row int, codes Vec), afterLine func(rows int)) {
	left, rows := p.Var(p.Arg("Block")), 32/p.bits
	p.DoWhile(Greater(left, 0), func() {
		words := load[Ints](p.builder, At(p.lines, 0), p.row)
		for line := 0; line < p.panelVectors*p.lanes; line += cacheLine / 4 {
			p.m.prefetch(At(p.lines, lineAhead+line), 1)
		}
		for row := range rows {
			body(row, p.decode(words, row))
		}
		afterLine(rows)
		p.Advance(p.lines, p.panelVectors*p.lanes)
		p.Dec(left, rows)
	})
}

func (p encodedPanels) decode(words Ints, row int) Vec {
	if row > 0 {
		words = p.Shift(words, -row*p.bits)
	}
	// One at a time, so that the mask takes no register.
	masked := func(i int) vector { return p.IntAnd(words[i:i+1], p.IntConst(1<<p.bits-1))[0] }
	return p.ToFloats(bundleOf[Ints](len(words), masked))
}

// eachBlock emits body for each block of one panel.
func (p encodedPanels) eachBlock(body func()) {
	left := p.Var(p.Arg("K"))
	p.DoWhile(Greater(left, 0), func() {
		body()
		p.Advance(p.scales, p.panelVectors*p.lanes)
		p.Advance(p.zeros, p.Arg("ZeroStride"))
		p.Dec(left, p.Arg("Block"))
	})
}

func unpack(b *builder, c coding) {
	p, y := newEncodedPanels(b, c), b.Var(b.Arg("Y"))
	width := p.panelVectors * p.lanes
	p.Repeat(p.Arg("Panels"), func() {
		p.eachBlock(func() {
			scale, zero := p.Load(At(p.scales, 0), p.row), p.Load(At(p.zeros, 0), p.row)
			p.eachRow(func(row int, v Vec) {
				p.Store(At(y, row*width), p.row, p.Mul(p.Sub(v, zero), scale))
			}, func(rows int) { p.Advance(y, rows*width) })
		})
	})
}

// encodedGemv sums each block's codes as they are, and then applies its zero and scale.
func encodedGemv(b *builder, c coding) {
	p, out := newEncodedPanels(b, c), b.Var(b.Arg("C"))
	p.Repeat(p.Arg("Panels"), func() {
		a := b.Var(b.Arg("A"))
		sumsOfA := b.Var(b.Arg("Sums"))
		total := p.Copies(p.panelVectors, p.Const(0))
		p.eachBlock(func() {
			sums := [2]Vec{p.Copies(p.panelVectors, p.Const(0)), p.Copies(p.panelVectors, p.Const(0))}
			addRow := func(row int, v Vec) { p.AddProduct(sums[row%2], p.Broadcast(At(a, row)), v) }
			p.eachRow(addRow, func(rows int) { p.Advance(a, rows) })
			sum := p.Add(sums[0], sums[1])
			sum = p.Sub(sum, p.Mul(p.Load(At(p.zeros, 0), p.row), p.Broadcast(At(sumsOfA, 0))))
			p.AddProduct(total, sum, p.Load(At(p.scales, 0), p.row))
			p.Advance(sumsOfA, 1)
		})
		p.Store(At(out, 0), p.row, total)
		p.Advance(out, p.panelVectors*p.lanes)
	})
}
