package main

// A run is the weights of a column that share one scale of the input. A step is four of them.
const runLength, runSteps = 32, 8

// A quantFormat has the facts of a quant.Layout. Quantized, in package simd, describes its panels.
type quantFormat struct {
	name                          string
	bits, group                   int
	hasFactors, hasMin, nonlinear bool
}

var quantFormats = []quantFormat{
	{name: "Q4_0", bits: 4, group: 32},
	{name: "Q8_0", bits: 8, group: 32},
	{name: "Q4_K", bits: 4, group: 32, hasFactors: true, hasMin: true},
	{name: "Q6_K", bits: 6, group: 16, hasFactors: true},
	{name: "Q5_0", bits: 5, group: 32},
	{name: "Q5_K", bits: 5, group: 32, hasFactors: true, hasMin: true},
	{name: "Q4_1", bits: 4, group: 32, hasMin: true},
	{name: "Q5_1", bits: 5, group: 32, hasMin: true},
	{name: "Q3_K", bits: 3, group: 16, hasFactors: true},
	{name: "Q2_K", bits: 2, group: 16, hasFactors: true, hasMin: true},
	{name: "IQ4_NL", bits: 4, group: 32, nonlinear: true},
	{name: "IQ4_XS", bits: 4, group: 32, hasFactors: true, nonlinear: true},
}

func (f quantFormat) groups() int { return runLength / f.group }

// termsEach is how many numbers scale a group: a scale, and perhaps a minimum.
func (f quantFormat) termsEach() int {
	if f.hasMin {
		return 2
	}
	return 1
}

// factorBytes are those of one group of one column. Factors of four bits share a byte.
func (f quantFormat) factorBytes() int {
	switch {
	case !f.hasFactors:
		return 0
	case f.bits == 2:
		return 1
	}
	return f.termsEach()
}

// quantPanel walks the runs of one panel.
type quantPanel struct {
	*builder
	quantFormat
	widened   bool
	columns   span
	run, head Int // head is the scales of the run's block
	// masks and levels are kept in registers.
	masks  map[uint32]Ints
	levels vector
}

func newQuantPanel(b *builder, f quantFormat, start Int, widened bool) quantPanel {
	p := quantPanel{builder: b, quantFormat: f, widened: widened, columns: span{vectors: b.panelVectors}, run: start}
	if widened || f.bits == 8 {
		return p
	}
	p.masks = map[uint32]Ints{}
	p.eachPlane(func(width, place, _ int) {
		p.masks[planeMask(width, place)] = b.IntConst(planeMask(width, place))
		if !f.nonlinear { // whose levels take the register
			p.masks[planeMask(width, place)] = bitsOf(b.Hold(b.Bits(planeMask(width, place))))
		}
	})
	if f.nonlinear {
		p.levels = b.m.(codeMultiplier).loadTable(At(b.Var(b.embedded("Quantized").Arg("levels")), 0))
	}
	return p
}

// bytesEach returns how many elements of an Addr some bytes for each column take.
func (p quantPanel) bytesEach(n int) int { return n * p.panelVectors * p.lanes / 4 }

func (p quantPanel) storedRunBytes() int {
	bytes := 4*p.bits + p.groups()*p.factorBytes() + 2*p.termsEach()
	return 4 * p.bytesEach(bytes)
}

// eachRun emits body for each run of the panel.
func (p *quantPanel) eachRun(body func()) {
	const runsInLongBlock = 8
	left := p.Var(p.embedded("Quantized").Arg("Runs"))
	runs := func(length int) func() {
		return func() {
			body()
			p.Advance(p.run, p.bytesEach(length))
			p.Dec(left, 1)
		}
	}
	switch {
	case p.widened:
		p.DoWhile(Greater(left, 0), runs(runLength+4*p.groups()*p.termsEach()))
	case !p.hasFactors:
		p.head = p.run
		p.DoWhile(Greater(left, 0), runs(2*p.termsEach()+4*p.bits))
	default:
		p.DoWhile(Greater(left, 0), func() {
			p.head = p.Var(p.run)
			p.Advance(p.run, p.bytesEach(2*p.termsEach()))
			p.DoWhile(HasBits(left, runsInLongBlock-1), runs(p.groups()*p.factorBytes()+4*p.bits))
		})
	}
}

// eachPlane gives the width and the place of each part of a code, and the first row of its plane.
func (p quantPanel) eachPlane(f func(width, place, firstRow int)) {
	place := 0
	for width := 4; width > 0; width /= 2 {
		if p.bits&width != 0 {
			f(width, place, place)
			place += width
		}
	}
}

func planeMask(width, place int) uint32 { return (1<<width - 1) << place * 0x01010101 }

// codes returns those of one step, a byte each.
func (p quantPanel) codes(step int) (codes Quads) {
	if p.widened {
		return load[Quads](p.builder, At(p.run, p.bytesEach(4*step)), p.columns)
	}
	start := 2 * p.termsEach()
	if p.hasFactors {
		start = p.groups() * p.factorBytes()
	}
	row := func(i int) Addr { return At(p.run, p.bytesEach(start+4*i)) }
	if p.bits == 8 {
		return load[Quads](p.builder, row(step), p.columns)
	}
	// One vector at a time, which spares registers.
	for v := range p.panelVectors {
		var code Ints
		p.eachPlane(func(width, place, firstRow int) {
			part := Ints{p.m.view(row(firstRow + step%width).Plus(v * p.lanes))}
			if left := place - step/width*width; left != 0 {
				part = p.Shift(part, left)
			}
			if mask := p.masks[planeMask(width, place)]; p.nonlinear {
				part = p.IntAnd(part, mask)
			} else {
				part = p.IntAnd(mask, part) // only the second operand may be in memory
			}
			if code != nil {
				part = p.IntOr(code, part)
			}
			code = part
		})
		if p.nonlinear {
			code = Ints{p.m.(codeMultiplier).lookUp(p.levels, code[0])}
		}
		codes = append(codes, code[0])
	}
	return codes
}

// terms returns the scales of a group, and its minimums if it has any.
func (p quantPanel) terms(group int) (scales, mins Vec) {
	if p.widened {
		first := At(p.run, p.bytesEach(runLength+4*group*p.termsEach()))
		scales = p.Load(first, p.columns)
		if p.hasMin {
			mins = p.Load(first.Plus(p.bytesEach(4)), p.columns)
		}
		return scales, mins
	}
	term := func(which int) Vec {
		halves := loadNarrow[Vec](p.builder, At(p.head, p.bytesEach(2*which)), halfFloats, p.panelVectors)
		for v := 0; v < len(halves) && p.hasFactors; v++ {
			p.Update(opMul, halves[v:v+1], p.ToFloats(p.factor(group, which, v)))
		}
		return halves
	}
	scales = term(0)
	if p.hasMin {
		mins = term(1)
	}
	if p.hasMin && p.hasStart() { // the start has taken the middle code from each
		p.AddProduct(mins, scales, p.Const(float64(int(1)<<p.bits/2)))
	}
	return scales, mins
}

// factor returns one vector of those for the scales, or for the minimums.
func (p quantPanel) factor(group, which, v int) Ints {
	first := At(p.run, p.bytesEach(group*p.factorBytes())+v*p.lanes/4)
	if p.factorBytes() == p.termsEach() {
		return loadNarrow[Ints](p.builder, first.Plus(p.bytesEach(which)), signedBytes, 1)
	}
	both := loadNarrow[Ints](p.builder, first, unsignedBytes, 1)
	if which == 0 {
		return p.IntAnd(both, p.IntConst(15))
	}
	return p.Shift(both, -4)
}

// fillsBytes reports whether the levels need all of one.
func (f quantFormat) fillsBytes() bool { return f.bits == 8 || f.nonlinear }

// hasStart reports whether sums start from what the input brings: see QuantZero in package simd.
func (p quantPanel) hasStart() bool {
	if p.fillsBytes() {
		return p.arch == "amd64" && !p.sumsInShorts()
	}
	return !p.hasMin || p.bits > 4
}

// sumsInShorts reports whether the set has no dot product, and adds up narrow codes in 16 bits.
func (b *builder) sumsInShorts() bool { return b.name == avx2Set.name }

func (p quantPanel) codeDot() codeDot { return p.m.(codeMultiplier).codeProducts(p.fillsBytes()) }
