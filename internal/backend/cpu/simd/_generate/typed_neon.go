package main

import (
	"fmt"
	"math/bits"
	"strings"
)

// on returns an opcode for lanes of four bytes as it is for another element.
func (o opcode) on(e element) opcode {
	if !strings.Contains(o.mnemonic, ".4s") {
		return o
	}
	const sizeField = 22
	if e.kind == floating {
		o.bits |= uint32(e.bytes/8) << sizeField
	} else {
		o.bits = o.bits&^(3<<sizeField) | uint32(bits.TrailingZeros(uint(e.bytes)))<<sizeField
	}
	o.mnemonic = strings.ReplaceAll(o.mnemonic, ".4s", map[int]string{1: ".16b", 4: ".4s", 8: ".2d"}[e.bytes])
	return o
}

var (
	mul = onFloats("mul", 0x4ea09c00)
	// integerOps has the instructions for signed lanes, and then those for unsigned ones.
	integerOps = map[vectorOp][2]opcode{
		opAdd: {neonOps[opIntAdd], neonOps[opIntAdd]}, opSub: {neonOps[opIntSub], neonOps[opIntSub]}, opMul: {mul, mul},
		opMax: {onFloats("smax", 0x4ea06400), onFloats("umax", 0x6ea06400)},
		opMin: {onFloats("smin", 0x4ea06c00), onFloats("umin", 0x6ea06c00)},
	}
	reversedOnIntegers = [...][2]opcode{
		isLess:   {onFloats("cmgt", 0x4ea03400), cmhi},
		isAtMost: {onFloats("cmge", 0x4ea03c00), onFloats("cmhs", 0x6ea03c00)},
		isEqual:  {onFloats("cmeq", 0x6ea08c00), onFloats("cmeq", 0x6ea08c00)},
	}
	spreads = map[int]opcode{
		1: {0x4e010400, "dup vD.16b, vN.b[0]"}, 4: spreadLane, 8: {0x4e080400, "dup vD.2d, vN.d[0]"},
	}

	lowWords     = onFloats("uzp1", 0x4e801800)
	addWordPairs = opcode{0x6ea02800, "uaddlp vD.2d, vN.4s"}
	addProducts  = opcode{0x2ea08000, "umlal vD.2d, vN.2s, vM.2s"}
	sumOfWords   = opcode{0x4eb1b800, "addv sD, vN.4s"}
	leastByte    = opcode{0x6e31a800, "uminv bD, vN.16b"}
	firstWord    = opcode{0x1e260000, "fmov wD, sN"}

	widenFloats  = [2]opcode{{0x0e617800, "fcvtl vD.2d, vN.2s"}, {0x4e617800, "fcvtl2 vD.2d, vN.4s"}}
	widenInts    = [2]opcode{{0x0f20a400, "sxtl vD.2d, vN.2s"}, {0x4f20a400, "sxtl2 vD.2d, vN.4s"}}
	narrowFloats = [2]opcode{{0x0e616800, "fcvtn vD.2s, vN.2d"}, {0x4e616800, "fcvtn2 vD.4s, vN.2d"}}
)

func (m *neon) pattern(bits uint64) vector {
	low, high := uint32(bits), uint32(bits>>32)
	return literal{low, high, low, high}
}

func (m *neon) spread(e element, source any) vector {
	v := m.fresh()
	switch a, inMemory := source.(Addr); {
	case !inMemory:
		m.emit("%s %s(R%v), F%v", moves[e.bytes], source, m.args, v.register)
	case e.bytes == 1:
		base, offset := m.memory(a)
		n := m.newInt()
		m.emit("MOVBU %d(R%v), R%v", offset, base, n)
		v = m.spreadInt(n).(*variable)
	default:
		m.read(e.bytes, v.register, a)
	}
	return m.result(spreads[e.bytes], v)
}

func (m *neon) combine(o vectorOp, e element, a, b vector) vector {
	if exact, isQuick := map[vectorOp]vectorOp{opGreater: opMax, opLesser: opMin}[o]; isQuick {
		o = exact
	}
	switch {
	case e.kind == floating || bitwiseNames[o] != "":
		return m.result(neonOps[o].on(e), a, b)
	case e == int64s && o == opMax:
		return m.pick(e, m.test(isLess, e, b, a), a, b)
	case e == int64s && o == opMin:
		return m.pick(e, m.test(isLess, e, b, a), b, a)
	case e == int64s && o == opMul:
		crossed := m.result(addWordPairs, m.result(mul, m.result(swapPairs, a), b))
		return m.into(m.shiftBits(e, crossed, 32), addProducts, m.result(lowWords, a, a), m.result(lowWords, b, b))
	}
	return m.result(integerOps[o][e.kind-signed].on(e), a, b)
}

func (m *neon) transform(o vectorOp, e element, a vector) vector {
	return m.result(neonOps[o].on(element{bytes: e.bytes, kind: floating}), a)
}

func (m *neon) accumulate(e element, sum, a, b vector) {
	if e.kind == floating {
		m.into(sum, fmla.on(e), a, b)
		return
	}
	m.into(sum, neonOps[opIntAdd].on(e), sum, m.combine(opMul, e, a, b))
}

func (m *neon) shiftBits(e element, v vector, left int) vector {
	lanes := map[int]string{4: "vD.4s, vN.4s, #", 8: "vD.2d, vN.2d, #"}[e.bytes]
	if left < 0 {
		return m.result(opcode{0x6f000400 | uint32(2*e.bits()+left)<<16, fmt.Sprint("ushr ", lanes, -left)}, v)
	}
	return m.result(opcode{0x4f005400 | uint32(e.bits()+left)<<16, fmt.Sprint("shl ", lanes, left)}, v)
}

func (m *neon) test(r comparison, e element, a, b vector) condition {
	if e.kind == floating {
		return m.result(reversed[r].on(e), b, a)
	}
	return m.result(reversedOnIntegers[r][e.kind-signed].on(e), b, a)
}

func (m *neon) pick(_ element, c condition, yes, no vector) vector { return m.choose(c, yes, no) }

// folded returns what an instruction across the lanes gives.
func (m *neon) folded(across opcode, v vector) Int {
	n := m.newInt().(*register)
	m.do(firstWord, n, m.held(m.result(across, v)).register)
	return n
}

func (m *neon) jumpUnlessAll(_ element, c condition, label string) {
	m.jumpIf(Equal(m.folded(leastByte, c), 0), label)
}

func (m *neon) blend(words uint, yes, no vector) vector {
	var chosen literal
	for i := range chosen {
		chosen[i] = -uint32(words >> i & 1)
	}
	return m.choose(chosen, yes, no)
}

func (m *neon) partition(_ element, c condition, v vector, orders Int) (vector, Int) {
	bits := m.folded(sumOfWords, m.result(neonOps[opAnd], c, literal{1, 2, 4, 8}))
	count := m.folded(sumOfWords, m.shiftBits(int32s, c, -31))
	words := m.loadNarrow(Addr{base: orders, index: bits, scale: 2}, unsignedBytes)
	firstBytes := m.result(mul, words, m.constant(0x04040404))
	return m.result(lookUpBytes, v, m.result(neonOps[opIntAdd], firstBytes, m.constant(0x03020100))), count
}

func (m *neon) widen(from, to element, v vector) (low, high vector) {
	if from == float32s {
		return m.result(widenFloats[0], v), m.result(widenFloats[1], v)
	}
	low, high = m.result(widenInts[0], v), m.result(widenInts[1], v)
	if to == float64s {
		return m.transform(opIntToFloat, to, low), m.transform(opIntToFloat, to, high)
	}
	return low, high
}

func (m *neon) narrow(from, to element, low, high vector) vector {
	if to == float32s {
		return m.into(m.result(narrowFloats[0], low), narrowFloats[1], high)
	}
	if from == float64s {
		low, high = m.transform(opTruncateToInt, from, low), m.transform(opTruncateToInt, from, high)
	}
	return m.result(lowWords, low, high)
}
