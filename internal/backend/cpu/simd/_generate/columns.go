package main

// A span is a run of adjacent vectors, of which the last may be ragged.
type span struct {
	vectors int
	tail    tailMask // nil if the last is whole
}

var oneVector = span{vectors: 1}

func (s span) mask(i int) tailMask {
	if i == s.vectors-1 {
		return s.tail
	}
	return nil
}

// Load reads a span. Lanes past its tail are zero.
func (b *builder) Load(a Addr, s span) Vec { return load[Vec](b, a, s) }

// View is Load for values that are only read, and need not hold registers.
func (b *builder) View(a Addr, s span) Vec {
	if s.tail != nil {
		return b.Load(a, s)
	}
	return bundleOf[Vec](s.vectors, func(i int) vector { return b.m.view(a.Plus(i * b.lanes)) })
}

func (b *builder) Store(a Addr, s span, v Vec) {
	for i := range s.vectors {
		b.m.store(a.Plus(i*b.lanes), s.mask(i), v[i])
	}
}

// UpdateFrom sets x = op(x, the span at a), with one register to spare.
func (b *builder) UpdateFrom(op vectorOp, x Vec, a Addr, s span) {
	for i := range x {
		b.m.binary(op, x[i], x[i], b.m.load(a.Plus(i*b.lanes), s.mask(i)))
	}
}

// Fill replaces the lanes past the tail of s, so that they don't sway a fold.
func (b *builder) Fill(s span, v Vec, outside float64) Vec {
	return bundleOf[Vec](len(v), func(i int) vector {
		if s.mask(i) == nil {
			return v[i]
		}
		return b.m.fill(s.tail, v[i], b.Const(outside)[0])
	})
}

// columns cuts a row into spans: as many of the widest as fit, then at most one
// of each smaller power of two, then a ragged vector.
type columns struct {
	b            *builder
	count, whole Int
	widest       int
	tail         tailMask
}

// Columns does the set-up that all rows share. widest is a power of two.
func (b *builder) Columns(count Int, widest int) columns {
	return columns{b, count, b.Keep(b.Var(count), -widest*b.lanes), widest, b.m.tail(count)}
}

// Each emits body for each size of span. column is the span's first element.
func (c columns) Each(body func(column Int, s span)) {
	b := c.b
	column := b.Var(0)
	step := func(vectors int) func() {
		return func() {
			body(column, span{vectors: vectors})
			b.Inc(column, vectors*b.lanes)
		}
	}
	b.While(Less(column, c.whole), step(c.widest))
	b.If(Less(column, c.count), func() {
		for vectors := c.widest / 2; vectors > 0; vectors /= 2 {
			b.If(HasBits(c.count, vectors*b.lanes), step(vectors))
		}
		b.If(HasBits(c.count, b.lanes-1), func() { body(column, span{1, c.tail}) })
	})
}

// Overlapping covers count ≥ step elements in whole steps, and moves the last
// step back to end at count. It needs no masks, but body must be repeatable.
func (b *builder) Overlapping(count Int, step int, body func(start Int)) {
	start, last := b.Var(0), b.Slot(b.Dec(b.Var(count), step))
	b.DoWhile(Less(start, count), func() {
		b.If(Greater(start, last), func() { b.Set(start, last) })
		body(start)
		b.Inc(start, step)
	})
}
