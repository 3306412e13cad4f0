package main

import "fmt"

func init() { addFamily("quantgemm", quantSets, quantVariants) }

// quantSets leave out plain AVX-512, which cannot give one byte the sign of another.
var quantSets = []instructionSet{
	avx2Set.withTile(4, 2), avxVNNISet.withTile(4, 2), vnniSet.withTile(4, 2),
	neonSet.withTile(4, 2), neonDotSet.withTile(4, 2),
}

func quantVariants(set instructionSet) (variants []variant) {
	for _, f := range quantFormats {
		when := "k.Format == quant." + f.name
		add := func(args, name, when string, body func(b *builder)) {
			variants = append(variants, variant{args, name + f.name, when, body})
		}
		if f.bits < 8 {
			add("Widening", "widenCodes", when, func(b *builder) { widenCodes(b, f) })
			add("QuantGemm", "widenedGemm", when+" && k.Widened", func(b *builder) {
				quantGemm(b, f, true, set.tileRows)
			})
		}
		for rows := 1; rows <= set.tileRows; rows *= 2 {
			add("QuantGemm", fmt.Sprint("quantGemm", rows), fmt.Sprint(when, " && k.TileRows == ", rows),
				func(b *builder) { quantGemm(b, f, false, rows) })
		}
	}
	for _, group := range []int{16, 32} {
		body := func(b *builder) { roundRuns(b, group) }
		name := fmt.Sprint("roundRuns", group)
		variants = append(variants, variant{"RoundRuns", name, fmt.Sprint("k.Group == ", group), body})
	}
	return variants
}

// A quantTile is some rows by one panel.
type quantTile struct {
	quantPanel
	a []Int // the run in hand, in each row
	// totals are in registers, or else they wait in memory.
	totals  []Vec
	waiting Int
}

func quantGemm(b *builder, f quantFormat, widened bool, rows int) {
	panel, column := b.Slot(b.Var(b.embedded("Quantized").Arg("Data"))), b.Slot(0)
	prefetch := b.Var(b.Arg("Prefetch"))
	b.CountDown(b.Slot(b.Var(b.embedded("Quantized").Arg("Panels"))), func() {
		row := b.Slot(0)
		b.CountDown(b.Slot(b.Var(b.Arg("Tiles"))), func() {
			t := &quantTile{quantPanel: newQuantPanel(b, f, b.Var(panel), widened)}
			t.start(rows, row, column)
			t.eachRun(func() {
				t.fetchAhead(prefetch)
				t.addRun()
			})
			t.eachRowOfC(row, column, func(i int, c Addr) { t.Store(c, t.columns, t.total(i)) })
			b.Inc(row, rows)
		})
		b.Inc(panel, b.Var(b.embedded("Quantized").Arg("PanelStride")))
		b.Inc(column, b.panelVectors*b.lanes)
	})
}

func (t *quantTile) eachRowOfC(row, column Int, f func(i int, c Addr)) {
	stride := t.Var(t.Arg("CStride"))
	w := t.Walk(t.Pointer(At(t.Arg("C"), t.Inc(t.Times(t.Var(row), stride), column))), stride)
	for i := range t.a {
		f(i, w.Next())
	}
}

func (t *quantTile) start(rows int, row, column Int) {
	stride := t.Var(t.Arg("AStride"))
	t.a = []Int{t.Pointer(At(t.Arg("A"), t.Times(t.Var(row), stride)))}
	for i := 1; i < rows; i++ {
		t.a = append(t.a, t.Pointer(At(t.a[i-1], stride)))
	}
	t.totals = make([]Vec, rows)
	for i := range t.totals {
		t.totals[i] = t.Copies(t.panelVectors, t.Const(0))
	}
	t.If(True(t.Arg("Accumulate")), func() {
		t.eachRowOfC(row, column, func(i int, c Addr) { t.Assign(t.totals[i], t.Load(c, t.columns)) })
	})
	// The totals and the sums may have half the registers between them.
	if 2*rows*t.panelVectors <= t.registers/2 {
		return
	}
	t.waiting = t.m.scratch(rows * t.panelVectors)
	for i, total := range t.totals {
		t.Store(t.place(i, 0), t.columns, total)
	}
}

func (t *quantTile) place(row, vector int) Addr {
	return At(t.waiting, (row*t.panelVectors+vector)*t.lanes)
}

func (t *quantTile) total(row int) Vec {
	if t.waiting == nil {
		return t.totals[row]
	}
	return t.Load(t.place(row, 0), t.columns)
}

// fetchAhead covers a whole run, unless the panel is for so many rows that their tiles can share that.
func (t *quantTile) fetchAhead(prefetch Int) {
	lines := (t.storedRunBytes() + cacheLine - 1) / cacheLine
	if t.widened {
		lines = (lines + 2) / 3
	}
	for line := range lines {
		t.m.prefetch(At(prefetch, line*cacheLine/4), min(len(t.a), 2))
	}
	t.Inc(prefetch, t.Arg("PrefetchStep"))
}

func (t *quantTile) addRun() {
	for group := range t.groups() {
		t.addGroup(group, t.sumGroup(group))
	}
	for _, a := range t.a {
		t.Advance(a, inputQuads(t.group))
	}
}

// sumGroup returns the integer sums of a group, for each row.
func (t *quantTile) sumGroup(group int) []Ints {
	dot := t.codeDot()
	sums := make([]Ints, len(t.a))
	for i := range sums {
		sums[i] = declare[Ints](t.builder, t.panelVectors)
		if t.hasStart() {
			assign(t.builder, sums[i], broadcast[Ints](t.builder, At(t.a[i], startOf(group))))
		} else {
			assign(t.builder, sums[i], t.IntConst(0))
		}
	}
	for step := group * t.group / 4; step < (group+1)*t.group/4; step++ {
		var adders []func(sum, x vector)
		for _, codes := range t.codes(step) {
			adders = append(adders, dot.by(codes))
		}
		for i, row := range sums {
			x := t.m.broadcast(At(t.a[i], step))
			for v, add := range adders {
				add(row[v], x)
			}
		}
	}
	for _, row := range sums {
		for _, sum := range row {
			dot.finish(sum)
		}
	}
	return sums
}

func (t *quantTile) addGroup(group int, sums []Ints) {
	scales, mins := t.terms(group)
	for i, row := range sums {
		scale := t.Broadcast(At(t.a[i], inputScale))
		var inputSum Vec
		if t.hasMin {
			inputSum = t.Broadcast(At(t.a[i], startOf(group)+1))
		}
		for v := range row {
			total := t.Mul(t.ToFloats(row[v:v+1]), scales[v:v+1])
			if t.waiting == nil {
				total = t.AddProduct(t.totals[i][v:v+1], total, scale)
			} else {
				t.Horner(total, scale, t.View(t.place(i, v), oneVector))
			}
			if t.hasMin {
				t.AddProduct(total, mins[v:v+1], inputSum)
			}
			if t.waiting != nil {
				t.Store(t.place(i, v), oneVector, total)
			}
		}
	}
}

func widenCodes(b *builder, f quantFormat) {
	p := newQuantPanel(b, f, b.Var(b.embedded("Quantized").Arg("Data")), false)
	y, width := b.Var(b.Arg("Y")), b.panelVectors*b.lanes
	p.eachRun(func() {
		row := 0
		put := func(v Vec) {
			b.Store(At(y, row*width), p.columns, v)
			row++
		}
		for step := range runSteps {
			put(Vec(p.codes(step)))
		}
		for group := range p.groups() {
			scales, mins := p.terms(group)
			put(scales)
			if f.hasMin {
				put(mins)
			}
		}
		b.Advance(y, row*width)
	})
}

// A run of the input is its codes, its scale, and for each group a start and a sum.
const inputScale = runSteps

func startOf(group int) int    { return inputScale + 1 + 2*group }
func inputQuads(group int) int { return startOf(runLength / group) }

func roundRuns(b *builder, group int) {
	x, y := b.Matrix("X", "XStride"), b.Matrix("Y", "YStride")
	factor, zero := b.Mul(b.FloatArg("Factor"), b.Const(1.0/127)), b.Neg(b.FloatArg("Zero"))
	b.EachRow(b.Arg("Rows"), []matrix{x, y}, func() {
		floats, quads := b.Var(x.row), b.Var(y.row)
		b.Repeat(b.Arg("Runs"), func() {
			v := b.Load(At(floats, 0), span{vectors: runLength / b.lanes})
			largest := b.largestMagnitude(v)
			scale := b.Mul(largest, factor)
			inverse := b.Div(b.Hold(b.Const(127)), b.Apply(opGreater, largest, b.Const(1e-30)))
			codes := b.RoundToInts(b.Mul(v, inverse))
			for i := 0; i < len(codes); i += b.bundle {
				b.m.storeBytes(At(quads, i*b.lanes/4), codes[i:min(i+b.bundle, len(codes))])
			}
			b.m.storeFirst(At(quads, inputScale), 1, scale[0])
			for g := range runLength / group {
				b.storeSums(At(quads, startOf(g)), codes[g*group/b.lanes:][:group/b.lanes], scale, zero)
			}
			b.Advance(floats, runLength)
			b.Advance(quads, inputQuads(group))
		})
	})
}

// largestMagnitude gives it in every lane. A NaN makes it infinite.
func (b *builder) largestMagnitude(x Vec) Vec {
	const infinity = 0x7f800000
	total := b.Merge(opAdd, x)
	return b.Across(opGreater, b.Choose(b.IsEqual(total, total), b.Merge(opGreater, b.Abs(x)), b.Bits(infinity)))
}

// storeSums writes a group's start and its sum. See RoundRuns in package simd.
func (b *builder) storeSums(a Addr, codes Ints, scale, negatedZero Vec) {
	exchanged := func(x Ints, distance int) Ints { return Ints{b.m.exchange(x[0], distance)} }
	// A quad's first two bytes add up in lane 0, and its last two in lane 2.
	halves := bitsOf(b.Merge(opIntAdd, fromBits(codes)))
	for distance := b.lanes / 2; distance > 0; distance /= 2 {
		if distance != 2 {
			halves = b.IntAdd(halves, exchanged(halves, distance))
		}
	}
	sum := b.ToFloats(b.IntAdd(halves, exchanged(halves, 2)))
	start := b.RoundToInts(b.Mul(sum, negatedZero))
	if b.sumsInShorts() {
		starts := b.RoundToInts(b.Mul(b.ToFloats(halves), negatedZero))
		start = b.IntOr(b.IntAnd(starts, b.IntConst(0xffff)), b.Shift(exchanged(starts, 2), 16))
	}
	b.m.storeFirst(a, 1, start[0])
	b.m.storeFirst(a.Plus(1), 1, b.Mul(sum, scale)[0])
}
