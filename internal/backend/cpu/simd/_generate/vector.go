package main

import "math"

// A Vec is a bundle of independent vectors. An operation is emitted for each of
// them in turn, which interleaves their dependency chains. A bundle of one
// stands for any number of copies.
type Vec []vector

func (v Vec) at(i int) vector { return v[i%len(v)] }

func bundleOf(n int, f func(i int) vector) Vec {
	v := make(Vec, n)
	for i := range v {
		v[i] = f(i)
	}
	return v
}

func (b *builder) Const(x float64) Vec  { return b.Bits(math.Float32bits(float32(x))) }
func (b *builder) Bits(bits uint32) Vec { return Vec{b.m.constant(bits)} }

// FloatArg broadcasts a float32 field.
func (b *builder) FloatArg(name string) Vec { return Vec{b.m.broadcastField(b.Arg(name))} }
func (b *builder) Broadcast(a Addr) Vec     { return Vec{b.m.broadcast(a)} }

// Hold loads a constant into a register.
func (b *builder) Hold(v Vec) Vec { return Vec{b.m.inRegister(v[0])} }

// Declare makes n registers that hold nothing yet.
func (b *builder) Declare(n int) Vec { return bundleOf(n, func(int) vector { return b.m.newVector() }) }

// Assign copies src into the registers of dst, and returns dst.
func (b *builder) Assign(dst, src Vec) Vec {
	for i := range dst {
		b.m.move(dst[i], src.at(i))
	}
	return dst
}

// Copies makes n registers that hold v.
func (b *builder) Copies(n int, v Vec) Vec { return b.Assign(b.Declare(n), v) }

// shared loads a constant once for all of dst, as loads would otherwise be the
// limit of a polynomial.
func (b *builder) shared(dst, v Vec) Vec {
	if len(v) < len(dst) {
		return b.Hold(v)
	}
	return v
}

func (b *builder) into(dst Vec, op vectorOp, x, y Vec) Vec {
	x, y = b.shared(dst, x), b.shared(dst, y)
	for i := range dst {
		b.m.binary(op, dst[i], x.at(i), y.at(i))
	}
	return dst
}

func (b *builder) Apply(op vectorOp, x, y Vec) Vec {
	return b.into(b.Declare(max(len(x), len(y))), op, x, y)
}

// Update sets x = op(x, y) in place.
func (b *builder) Update(op vectorOp, x, y Vec) { b.into(x, op, x, y) }

func (b *builder) Map(op vectorOp, x Vec) Vec {
	return bundleOf(len(x), func(i int) vector { return b.m.unary(op, x[i]) })
}

const signBit = 1 << 31

func (b *builder) Add(x, y Vec) Vec     { return b.Apply(opAdd, x, y) }
func (b *builder) Sub(x, y Vec) Vec     { return b.Apply(opSub, x, y) }
func (b *builder) Mul(x, y Vec) Vec     { return b.Apply(opMul, x, y) }
func (b *builder) Div(x, y Vec) Vec     { return b.Apply(opDiv, x, y) }
func (b *builder) IsLess(x, y Vec) Vec  { return b.Compare(isLess, x, y) }
func (b *builder) IsEqual(x, y Vec) Vec { return b.Compare(isEqual, x, y) }
func (b *builder) Abs(x Vec) Vec        { return b.Apply(opAnd, x, b.Bits(signBit-1)) }
func (b *builder) Neg(x Vec) Vec        { return b.Apply(opXor, x, b.Bits(signBit)) }

// AtLeast, AtMost and Clip let a NaN in x through.
func (b *builder) AtLeast(x, low Vec) Vec    { return b.Apply(opGreater, b.Hold(low), x) }
func (b *builder) AtMost(x, high Vec) Vec    { return b.Apply(opLesser, b.Hold(high), x) }
func (b *builder) Clip(x, low, high Vec) Vec { return b.AtMost(b.AtLeast(x, low), high) }

// Compare returns conditions, which only Choose can read.
func (b *builder) Compare(r comparison, x, y Vec) Vec {
	y = b.shared(x, y)
	return bundleOf(max(len(x), len(y)), func(i int) vector { return b.m.compare(r, x.at(i), y.at(i)) })
}

func (b *builder) Choose(condition, yes, no Vec) Vec {
	return bundleOf(len(condition), func(i int) vector { return b.m.choose(condition[i], yes.at(i), no.at(i)) })
}

// Shift shifts the lanes as signed integers, to the right if left < 0.
func (b *builder) Shift(x Vec, left int) Vec {
	return bundleOf(len(x), func(i int) vector { return b.m.shift(x[i], left) })
}

func (b *builder) mulAddInto(dst, x, y, z Vec) Vec {
	y, z = b.shared(dst, y), b.shared(dst, z)
	for i := range dst {
		b.m.mulAdd(dst[i], x.at(i), y.at(i), z.at(i))
	}
	return dst
}

// MulAdd is x·y + z, rounded once.
func (b *builder) MulAdd(x, y, z Vec) Vec {
	return b.mulAddInto(b.Declare(max(len(x), len(y), len(z))), x, y, z)
}

// AddProduct sets sum += x·y in place, and returns sum.
func (b *builder) AddProduct(sum, x, y Vec) Vec { return b.mulAddInto(sum, x, y, sum) }

// Horner sets p = p·x + c in place, and returns p.
func (b *builder) Horner(p, x, c Vec) Vec { return b.mulAddInto(p, p, x, c) }

// Polynomial is c[0] + c[1]·x + c[2]·x² + ….
func (b *builder) Polynomial(x Vec, c ...float64) Vec {
	n := len(c) - 1
	p := b.MulAdd(x, b.Const(c[n]), b.Const(c[n-1]))
	for i := n - 2; i >= 0; i-- {
		b.Horner(p, x, b.Const(c[i]))
	}
	return p
}

// Merge folds a bundle, whose length is a power of two, into one vector.
func (b *builder) Merge(op vectorOp, x Vec) Vec {
	for len(x) > 1 {
		x = b.Apply(op, x[:len(x)/2], x[len(x)/2:])
	}
	return x
}

// Across folds the lanes of each vector, and leaves the result in all of them.
func (b *builder) Across(op vectorOp, x Vec) Vec {
	for distance := b.lanes / 2; distance > 0; distance /= 2 {
		x = b.Apply(op, x, bundleOf(len(x), func(i int) vector { return b.m.exchange(x[i], distance) }))
	}
	return x
}

// ApplyClamp applies the arguments' Clamp, in place.
func (b *builder) ApplyClamp(values ...Vec) {
	b.If(True(b.Arg("Clamp Clamp.On")), func() {
		limit := func(op vectorOp, field string) {
			bound := b.FloatArg(field)
			for _, v := range values {
				b.into(v, op, bound, v)
			}
		}
		limit(opGreater, "Clamp Clamp.Min")
		// ReLU has no upper bound, and a minimum costs as much as a multiply-add.
		const infinity = 0x7f800000
		b.If(Not(Equal(b.Arg32("Clamp Clamp.Max"), infinity)), func() { limit(opLesser, "Clamp Clamp.Max") })
	})
}
