package main

import "math"

func (b *builder) Const(x float64) Vec  { return b.Bits(math.Float32bits(float32(x))) }
func (b *builder) Bits(bits uint32) Vec { return Vec{b.m.constant(bits)} }

// FloatArg broadcasts a float32 field.
func (b *builder) FloatArg(name string) Vec { return Vec{b.m.broadcastField(b.Arg(name))} }
func (b *builder) Broadcast(a Addr) Vec     { return broadcast[Vec](b, a) }

// Hold loads a constant into a register.
func (b *builder) Hold(v Vec) Vec { return Vec{b.m.inRegister(v[0])} }

// Declare makes n registers that hold nothing yet.
func (b *builder) Declare(n int) Vec { return declare[Vec](b, n) }

// Assign copies src into the registers of dst, and returns dst.
func (b *builder) Assign(dst, src Vec) Vec { return assign(b, dst, src) }

// Copies makes n registers that hold v.
func (b *builder) Copies(n int, v Vec) Vec { return b.Assign(b.Declare(n), v) }

func (b *builder) Apply(op vectorOp, x, y Vec) Vec { return binaryOf(b, op, x, y) }

// Update sets x = op(x, y) in place.
func (b *builder) Update(op vectorOp, x, y Vec) { binaryInto(b, x, op, x, y) }

func (b *builder) Map(op vectorOp, x Vec) Vec { return unaryOf[Vec](b, op, x) }

const signBit = 1 << 31

func (b *builder) Add(x, y Vec) Vec      { return b.Apply(opAdd, x, y) }
func (b *builder) Sub(x, y Vec) Vec      { return b.Apply(opSub, x, y) }
func (b *builder) Mul(x, y Vec) Vec      { return b.Apply(opMul, x, y) }
func (b *builder) Div(x, y Vec) Vec      { return b.Apply(opDiv, x, y) }
func (b *builder) IsLess(x, y Vec) Mask  { return b.Compare(isLess, x, y) }
func (b *builder) IsEqual(x, y Vec) Mask { return b.Compare(isEqual, x, y) }
func (b *builder) Abs(x Vec) Vec         { return b.Apply(opAnd, x, b.Bits(signBit-1)) }
func (b *builder) Neg(x Vec) Vec         { return b.Apply(opXor, x, b.Bits(signBit)) }

// AtLeast, AtMost and Clip let a NaN in x through.
func (b *builder) AtLeast(x, low Vec) Vec    { return b.Apply(opGreater, b.Hold(low), x) }
func (b *builder) AtMost(x, high Vec) Vec    { return b.Apply(opLesser, b.Hold(high), x) }
func (b *builder) Clip(x, low, high Vec) Vec { return b.AtMost(b.AtLeast(x, low), high) }

func (b *builder) Compare(r comparison, x, y Vec) Mask {
	y = shared(b, x, y)
	return bundleOf[Mask](max(len(x), len(y)), func(i int) vector { return b.m.compare(r, at(x, i), at(y, i)) })
}

func (b *builder) Choose(condition Mask, yes, no Vec) Vec {
	return bundleOf[Vec](len(condition), func(i int) vector { return b.m.choose(condition[i], at(yes, i), at(no, i)) })
}

func (b *builder) mulAddInto(dst, x, y, z Vec) Vec {
	y = shared(b, dst, y)
	z = shared(b, dst, z)
	for i := range dst {
		b.m.mulAdd(dst[i], at(x, i), at(y, i), at(z, i))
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
		x = b.Apply(op, x, bundleOf[Vec](len(x), func(i int) vector { return b.m.exchange(x[i], distance) }))
	}
	return x
}

// ApplyClamp applies the arguments' Clamp, in place.
func (b *builder) ApplyClamp(values ...Vec) {
	b.If(True(b.Arg("Clamp Clamp.On")), func() {
		limit := func(op vectorOp, field string) {
			bound := b.FloatArg(field)
			for _, v := range values {
				binaryInto(b, v, op, bound, v)
			}
		}
		limit(opGreater, "Clamp Clamp.Min")
		// ReLU has no upper bound, and a minimum costs as much as a multiply-add.
		const infinity = 0x7f800000
		b.If(Not(Equal(b.Arg32("Clamp Clamp.Max"), infinity)), func() { limit(opLesser, "Clamp Clamp.Max") })
	})
}
