package main

// A block is one of the operands in package simd's Blocks.
type block struct {
	element
	name string
	// row and start point to the current row, and to where it is read: itself, or a run of its one value.
	row, start Int
	// columnMask has all bits set, or none for a Scalar.
	columnMask Int
	spread     Int
}

// blockWalk goes through Blocks, a span at a time.
type blockWalk struct {
	b *builder
	// mixed says that the elements differ in size. A column is then an element, and not a word,
	// and the columns past the last whole vector are left to the twin.
	mixed  bool
	column Int
	span
}

// eachSpan emits body for Blocks with the inputs A, B and so on, and the output Y.
func (b *builder) eachSpan(widest int, out element, in []element, body func(w blockWalk, in []*block, y *block)) {
	b = b.embedded("Blocks")
	w := blockWalk{b: b}
	y := &block{element: out, name: "Y", row: b.Slot(b.Arg("Y Block.Data")), start: b.m.newInt()}
	var inputs []*block
	for i, e := range in {
		w.mixed = w.mixed || e.bytes != out.bytes
		inputs = append(inputs, b.newInput(e, "ABC"[i:i+1], 2*widest))
	}
	// Between int64 and float64, two vectors make one of int32.
	w.mixed = w.mixed || len(in) == 1 && in[0] != out && out.bytes == 8
	count := b.Var(b.Arg("Cols"))
	if !w.mixed {
		b.Divide(b.Times(count, out.bytes), 4)
	}
	columns := b.Columns(b.Slot(count), widest)
	b.Repeat(b.Arg("Rows"), func() {
		for _, x := range inputs {
			b.beginRow(x, 2*widest)
		}
		b.Set(y.start, y.row)
		columns.Each(func(column Int, s span) {
			if w.column, w.span = column, s; s.tail == nil || !w.mixed {
				body(w, inputs, y)
			}
		})
		for _, x := range append(inputs, y) {
			b.Inc(x.row, b.Times(b.Var(b.Arg(x.name+" Block.Stride")), x.bytes))
		}
	})
}

func (b *builder) newInput(e element, name string, vectors int) *block {
	x := &block{element: e, name: name, row: b.Slot(b.Arg(name + " Block.Data")), start: b.m.newInt()}
	x.columnMask = b.Slot(-1)
	x.spread = b.Slot(b.m.scratch(vectors))
	b.If(True(b.Arg(name+" Block.Scalar")), func() { b.Set(x.columnMask, 0) })
	return x
}

func (b *builder) beginRow(x *block, vectors int) {
	b.Set(x.start, x.row)
	b.If(Equal(x.columnMask, 0), func() {
		value := b.Of(x.element).Spread(At(x.start, 0))
		b.Set(x.start, x.spread)
		b.Store(At(x.start, 0), span{vectors: vectors}, Vec(widened(value, vectors)))
	})
}

// locate returns where a block has the current span, and the vectors that it takes unless it is of bytes.
func (w blockWalk) locate(x *block) (Addr, span) {
	index := w.b.Var(w.column)
	if x.columnMask != nil {
		w.b.Keep(index, x.columnMask)
	}
	switch {
	case w.mixed && x.bytes == 1:
		w.b.Divide(index, 4)
	case w.mixed && x.bytes == 8:
		return Addr{base: x.start, index: index, scale: 2}, span{vectors: 2 * w.vectors}
	}
	return At(x.start, index), w.span
}

// Load reads a block. Among wider elements, bytes are read as int32.
func (w blockWalk) Load(x *block) (Values, element) {
	a, s := w.locate(x)
	if w.mixed && x.bytes == 1 {
		kind := map[elementKind]narrowKind{signed: signedBytes, unsigned: unsignedBytes}[x.kind]
		return Values(loadNarrow[Ints](w.b, a, kind, s.vectors)), int32s
	}
	return load[Values](w.b, a, s), x.element
}

// Store writes a block. Among wider elements, bytes are written from int32.
func (w blockWalk) Store(y *block, v Values) {
	a, s := w.locate(y)
	if w.mixed && y.bytes == 1 {
		w.b.m.storeBytes(a, v)
		return
	}
	w.b.Store(a, s, Vec(v))
}

// convert changes the element of some lanes. Integers wrap, and floats must fit.
func (b *builder) convert(x Values, from, to element) (y Values) {
	switch {
	case from == to:
		return x
	case from.bytes < to.bytes:
		for _, v := range x {
			low, high := b.m.widen(from, to, v)
			y = append(y, low, high)
		}
		return y
	case from.bytes > to.bytes:
		return bundleOf[Values](len(x)/2, func(i int) vector { return b.m.narrow(from, to, x[2*i], x[2*i+1]) })
	case to == float32s:
		return b.Of(to).Map(opIntToFloat, x)
	}
	return b.Of(from).Map(opTruncateToInt, x)
}
