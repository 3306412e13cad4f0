package main

import (
	"fmt"
	"math"
)

// An element is a type that fills the lanes of a vector.
type element struct {
	name  string // in package tensor
	bytes int
	kind  elementKind
}

type elementKind int

const (
	floating elementKind = iota
	signed
	unsigned
)

var (
	float32s, float64s = element{"Float32", 4, floating}, element{"Float64", 8, floating}
	int32s, int64s     = element{"Int32", 4, signed}, element{"Int64", 8, signed}
	int8s, uint8s      = element{"Int8", 1, signed}, element{"Uint8", 1, unsigned}
	// booleans are the bytes 0 and 1.
	booleans = element{"Bool", 1, unsigned}

	floatElements = []element{float32s, float64s}
	wordElements  = []element{float32s, float64s, int32s, int64s}
	allElements   = []element{float32s, float64s, int32s, int64s, int8s, uint8s}
)

func (e element) bits() int { return 8 * e.bytes }

// integers returns the signed integer of the same size.
func (e element) integers() element { return map[int]element{1: int8s, 4: int32s, 8: int64s}[e.bytes] }

// key is the constant by which the dispatch knows a function of this element.
func (e element) key(function string) string {
	return fmt.Sprintf("int(%s)<<8 | int(tensor.%s)", function, e.name)
}

// encode returns the bits of a number.
func (e element) encode(x float64) uint64 {
	switch e {
	case float32s:
		return uint64(math.Float32bits(float32(x)))
	case float64s:
		return math.Float64bits(x)
	}
	return uint64(int64(x))
}

// repeat fills 64 bits with copies of an element's.
func (e element) repeat(bits uint64) uint64 {
	for size := e.bits(); size < 64; size *= 2 {
		bits = bits&(1<<size-1) | bits<<size
	}
	return bits
}

// A typedMachine computes on lanes of any element. Its addresses and tails still count words of four bytes.
// On floats, opGreater and opLesser here promise only that a NaN in b comes through.
type typedMachine interface {
	// pattern is a constant that repeats every 64 bits.
	pattern(bits uint64) vector
	// spread reads one element into all lanes, from an Addr or a field.
	spread(e element, source any) vector
	combine(op vectorOp, e element, a, b vector) vector
	transform(op vectorOp, e element, a vector) vector
	// accumulate sets sum += a·b, which for floats is rounded once.
	accumulate(e element, sum, a, b vector)
	// shiftBits shifts in zeros, to the right if left < 0.
	shiftBits(e element, v vector, left int) vector

	test(r comparison, e element, a, b vector) condition
	pick(e element, c condition, yes, no vector) vector
	jumpUnlessAll(e element, c condition, label string)
	// blend takes from yes the words whose bits are set.
	blend(words uint, yes, no vector) vector
	// partition moves to the front the lanes where c holds, and counts their words.
	// orders points to package simd's table of that name.
	partition(e element, c condition, v vector, orders Int) (vector, Int)

	// widen converts elements of four bytes to those of eight, and narrow converts back.
	// Floats round toward zero into integers, and must fit.
	widen(from, to element, v vector) (low, high vector)
	narrow(from, to element, low, high vector) vector
}

// Values have lanes of the element of the typed builder that made them.
type Values []vector

// A typed builder writes formulas for one element.
type typed struct {
	element
	b *builder
	m typedMachine
}

func (b *builder) Of(e element) typed { return typed{e, b, b.m} }

// asIntegers returns the builder that takes the same lanes as signed integers.
func (t typed) asIntegers() typed { return t.b.Of(t.integers()) }

func (t typed) Const(x float64) Values  { return t.Bits(t.encode(x)) }
func (t typed) Bits(bits uint64) Values { return Values{t.m.pattern(t.repeat(bits))} }
func (t typed) SignBit() Values         { return t.Bits(1 << (t.bits() - 1)) }

func (t typed) Spread(source any) Values { return Values{t.m.spread(t.element, source)} }

func (t typed) Apply(op vectorOp, x, y Values) Values {
	return bundleOf[Values](max(len(x), len(y)), func(i int) vector {
		return t.m.combine(op, t.element, at(x, i), at(y, i))
	})
}

func (t typed) Map(op vectorOp, x Values) Values {
	return bundleOf[Values](len(x), func(i int) vector { return t.m.transform(op, t.element, x[i]) })
}

func (t typed) Add(x, y Values) Values { return t.Apply(opAdd, x, y) }
func (t typed) Sub(x, y Values) Values { return t.Apply(opSub, x, y) }
func (t typed) Mul(x, y Values) Values { return t.Apply(opMul, x, y) }
func (t typed) Div(x, y Values) Values { return t.Apply(opDiv, x, y) }
func (t typed) And(x, y Values) Values { return t.Apply(opAnd, x, y) }
func (t typed) Or(x, y Values) Values  { return t.Apply(opOr, x, y) }
func (t typed) Xor(x, y Values) Values { return t.Apply(opXor, x, y) }

// AtLeast, AtMost and Clip let a NaN in x through.
func (t typed) AtLeast(x, low Values) Values    { return t.Apply(opGreater, low, x) }
func (t typed) AtMost(x, high Values) Values    { return t.Apply(opLesser, high, x) }
func (t typed) Clip(x, low, high Values) Values { return t.AtMost(t.AtLeast(x, low), high) }

func (t typed) Neg(x Values) Values {
	if t.kind == floating {
		return t.Xor(x, t.SignBit())
	}
	return t.Sub(t.Const(0), x)
}

func (t typed) Abs(x Values) Values {
	if t.kind == floating {
		return t.And(x, t.Bits(1<<(t.bits()-1)-1))
	}
	return t.Apply(opMax, x, t.Neg(x))
}

// TimesSign negates y where the float x has its sign bit set.
func (t typed) TimesSign(y, x Values) Values { return t.Xor(y, t.And(x, t.SignBit())) }

// MulAdd is x·y + z.
func (t typed) MulAdd(x, y, z Values) Values {
	sum := assign(t.b, declare[Values](t.b, max(len(x), len(y), len(z))), z)
	for i := range sum {
		t.m.accumulate(t.element, sum[i], at(x, i), at(y, i))
	}
	return sum
}

func (t typed) Shift(x Values, left int) Values {
	return bundleOf[Values](len(x), func(i int) vector { return t.m.shiftBits(t.element, x[i], left) })
}

func (t typed) Compare(r comparison, x, y Values) Mask {
	return bundleOf[Mask](max(len(x), len(y)), func(i int) vector { return t.m.test(r, t.element, at(x, i), at(y, i)) })
}

func (t typed) IsLess(x, y Values) Mask  { return t.Compare(isLess, x, y) }
func (t typed) IsEqual(x, y Values) Mask { return t.Compare(isEqual, x, y) }

func (t typed) Choose(c Mask, yes, no Values) Values {
	return bundleOf[Values](max(len(c), len(yes), len(no)), func(i int) vector {
		return t.m.pick(t.element, at(c, i), at(yes, i), at(no, i))
	})
}

// Exchange swaps each word with the one whose index differs by a bit.
func (t typed) Exchange(x Values, words int) Values {
	return bundleOf[Values](len(x), func(i int) vector { return t.b.m.exchange(x[i], words) })
}

// Across folds a bundle, whose length is a power of two, and leaves the result in all lanes.
// Of bytes it leaves four results.
func (t typed) Across(op vectorOp, x Values) Values {
	for len(x) > 1 {
		x = t.Apply(op, x[:len(x)/2], x[len(x)/2:])
	}
	for words := t.b.lanes / 2; 4*words >= max(t.bytes, 4); words /= 2 {
		x = t.Apply(op, x, t.Exchange(x, words))
	}
	return x
}

func (t typed) lanes() int { return t.b.lanes * 4 / t.bytes }

// Blend takes from yes the lanes that are chosen. Each has one vector.
func (t typed) Blend(isChosen func(lane int) bool, yes, no Values) vector {
	words := uint(0)
	for word := range t.b.lanes {
		if isChosen(word * 4 / t.bytes) {
			words |= 1 << word
		}
	}
	switch words {
	case 0:
		return no[0]
	case 1<<t.b.lanes - 1:
		return yes[0]
	}
	return t.m.blend(words, yes[0], no[0])
}

// SwapBits exchanges, in place, a bit of the number of each element's lane with a bit of that of its vector.
func (t typed) SwapBits(v Values, laneBit, vectorBit int) {
	isUpper := func(lane int) bool { return lane&laneBit != 0 }
	for i := range v {
		if i&vectorBit == 0 {
			a, b := Values{v[i]}, Values{v[i+vectorBit]}
			v[i] = t.Blend(isUpper, t.Exchange(b, laneBit*t.bytes/4), a)
			v[i+vectorBit] = t.Blend(isUpper, b, t.Exchange(a, laneBit*t.bytes/4))
		}
	}
}
