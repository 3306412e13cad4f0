package main

import "github.com/mmcloughlin/avo/operand"

func (m *avx2) pattern(bits uint64) vector { return m.words(bits) }

// combine makes up for the instructions on 64 bits that came only with AVX-512.
func (m *avx2) combine(o vectorOp, e element, a, b vector) vector {
	switch {
	case e == int64s && (o == opMax || o == opGreater):
		return m.pick(e, m.test(isLess, e, b, a), a, b)
	case e == int64s && (o == opMin || o == opLesser):
		return m.pick(e, m.test(isLess, e, b, a), b, a)
	case e == int64s && o == opMul:
		x, y := m.held(a), m.held(b)
		crossed := m.result("VPMULUDQ", y, m.shiftBits(e, x, -32))
		m.emit("VPADDQ", m.result("VPMULUDQ", x, m.shiftBits(e, y, -32)), crossed, crossed)
		return m.result("VPADDQ", m.shiftBits(e, crossed, 32), m.result("VPMULUDQ", y, x))
	}
	return m.avx.combine(o, e, a, b)
}

func (m *avx2) accumulate(e element, sum, a, b vector) {
	if e == int64s {
		m.emit("VPADDQ", m.combine(opMul, e, a, b), sum, sum)
		return
	}
	m.avx.accumulate(e, sum, a, b)
}

func (m *avx2) test(r comparison, e element, a, b vector) condition {
	switch {
	case e.kind == floating:
		return m.result("VCMP"+e.suffix(), predicates[r], b, m.held(a))
	case r == isEqual:
		return m.result("VPCMPEQ"+e.suffix(), b, m.held(a))
	case r == isLess && e.kind == signed:
		return m.result("VPCMPGT"+e.suffix(), a, m.held(b))
	case r == isAtMost && e.kind == unsigned:
		return m.test(isEqual, e, m.combine(opMin, e, a, b), a)
	}
	opposite := map[comparison]comparison{isLess: isAtMost, isAtMost: isLess}[r]
	return m.result("VXORPS", m.words(1<<64-1), m.test(opposite, e, b, a))
}

func (m *avx2) pick(e element, c condition, yes, no vector) vector {
	if e.bytes == 1 {
		return m.result("VPBLENDVB", c, yes, m.held(no))
	}
	return m.choose(c, yes, no)
}

func (m *avx2) jumpUnlessAll(_ element, c condition, label string) {
	bits := m.GP32()
	m.VPMOVMSKB(op(c), bits)
	m.INCL(bits)
	m.JNE(operand.LabelRef(label))
}

func (m *avx2) blend(words uint, yes, no vector) vector {
	return m.result("VBLENDPS", operand.U8(words), yes, no)
}

func (m *avx2) partition(_ element, c condition, v vector, orders Int) (vector, Int) {
	bits := m.GP64()
	m.VMOVMSKPS(op(c), bits.As32())
	order := m.result("VPMOVZXBD", m.memory(Addr{base: orders, index: bits, scale: 2}))
	m.POPCNTQ(bits, bits)
	return m.result("VPERMD", v, order), bits
}

func (m *avx2) narrow(from, to element, low, high vector) vector {
	if from == int64s {
		const evenWords, middleSwapped = operand.U8(0x88), operand.U8(0xd8)
		return m.result("VPERMQ", middleSwapped, m.result("VSHUFPS", evenWords, high, m.held(low)))
	}
	lower, upper := m.zeroed(), m.XMM()
	m.emit(narrowing(from, to)+"Y", low, lower.AsX())
	m.emit(narrowing(from, to)+"Y", high, upper)
	return m.result("VINSERTF128", operand.U8(1), upper, lower)
}
