package main

// The lanes of a bundle have a type, so that Go refuses a kernel that adds integers as floats.
// Its vectors are independent, and an operation is emitted for each of them in turn, which
// interleaves their dependency chains. A bundle of one stands for any number of copies.
type (
	// A Vec has a float32 in each lane.
	Vec []vector
	// Ints have an int32 in each lane.
	Ints []vector
	// Quads have four bytes in each lane: four integers, or two bfloat16.
	Quads []vector
	// A Mask has the result of a comparison for each lane. Only Choose can read it.
	Mask []vector
)

// bundle is any of those.
type bundle interface{ ~[]vector }

func at[B bundle](v B, i int) vector { return v[i%len(v)] }

func bundleOf[B bundle](n int, f func(i int) vector) B {
	v := make(B, n)
	for i := range v {
		v[i] = f(i)
	}
	return v
}

// widened repeats a bundle of one, so that it has at least n vectors.
func widened[B bundle](v B, n int) B {
	return bundleOf[B](max(n, len(v)), func(i int) vector { return at(v, i) })
}

// declare makes n registers that hold nothing yet.
func declare[B bundle](b *builder, n int) B {
	return bundleOf[B](n, func(int) vector { return b.m.newVector() })
}

// assign copies src into the registers of dst, and returns dst.
func assign[B bundle](b *builder, dst, src B) B {
	for i := range dst {
		b.m.move(dst[i], at(src, i))
	}
	return dst
}

// load reads a span. Lanes past its tail are zero.
func load[B bundle](b *builder, a Addr, s span) B {
	return bundleOf[B](s.vectors, func(i int) vector { return b.m.load(a.Plus(i*b.lanes), s.mask(i)) })
}

// broadcast reads one lane's worth of memory into every lane.
func broadcast[B bundle](b *builder, a Addr) B { return B{b.m.broadcast(a)} }

// shared loads a constant once for all of dst, as loads would otherwise be the
// limit of a polynomial.
func shared[B bundle](b *builder, dst, v B) B {
	if len(v) < len(dst) {
		return B{b.m.inRegister(v[0])}
	}
	return v
}

// binaryInto sets dst = op(x, y), and returns dst.
func binaryInto[B bundle](b *builder, dst B, op vectorOp, x, y B) B {
	x = shared(b, dst, x)
	y = shared(b, dst, y)
	for i := range dst {
		b.m.binary(op, dst[i], at(x, i), at(y, i))
	}
	return dst
}

func binaryOf[B bundle](b *builder, op vectorOp, x, y B) B {
	return binaryInto(b, declare[B](b, max(len(x), len(y))), op, x, y)
}

func unaryOf[To, From bundle](b *builder, op vectorOp, x From) To {
	return bundleOf[To](len(x), func(i int) vector { return b.m.unary(op, x[i]) })
}

// bitsOf and fromBits read the same registers as another type, and emit nothing.
func bitsOf(x Vec) Ints   { return Ints(x) }
func fromBits(x Ints) Vec { return Vec(x) }

func (b *builder) ToFloats(x Ints) Vec { return unaryOf[Vec](b, opIntToFloat, x) }

// RoundToInts rounds to nearest, with ties to even.
func (b *builder) RoundToInts(x Vec) Ints { return unaryOf[Ints](b, opFloatToInt, x) }

// IntArg broadcasts a 32-bit field.
func (b *builder) IntArg(name string) Ints { return Ints{b.m.broadcastField(b.Arg(name))} }

func (b *builder) IntConst(bits uint32) Ints { return Ints{b.m.constant(bits)} }
func (b *builder) IntAdd(x, y Ints) Ints     { return binaryOf(b, opIntAdd, x, y) }
func (b *builder) IntSub(x, y Ints) Ints     { return binaryOf(b, opIntSub, x, y) }
func (b *builder) IntOr(x, y Ints) Ints      { return binaryOf(b, opOr, x, y) }
func (b *builder) IntXor(x, y Ints) Ints     { return binaryOf(b, opXor, x, y) }
func (b *builder) IntAnd(x, y Ints) Ints     { return binaryOf(b, opAnd, x, y) }

// Shift shifts the lanes as signed integers, to the right if left < 0.
func (b *builder) Shift(x Ints, left int) Ints {
	return bundleOf[Ints](len(x), func(i int) vector { return b.m.shift(x[i], left) })
}
