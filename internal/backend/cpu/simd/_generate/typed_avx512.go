package main

import (
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

func (m *avx512) pattern(bits uint64) vector {
	if uint32(bits) == uint32(bits>>32) {
		return m.constant(uint32(bits))
	}
	if _, ok := m.patterns[bits]; !ok {
		m.patterns[bits] = m.nextConstant()
		m.AppendDatum(operand.U64(bits))
	}
	return m.spread(int64s, m.patterns[bits])
}

func (m *avx512) test(r comparison, e element, a, b vector) condition {
	name, predicate := "VCMP", predicates[r]
	if e.kind != floating {
		name = map[elementKind]string{signed: "VPCMP", unsigned: "VPCMPU"}[e.kind]
		predicate = [...]operand.U8{isEqual: 0, isLess: 1, isAtMost: 2}[r]
	}
	mask := m.K()
	m.emit(name+e.suffix(), predicate, b, m.held(a), mask)
	return mask
}

func (m *avx512) pick(e element, c condition, yes, no vector) vector {
	v := m.ZMM()
	m.move(v, no)
	m.emit(fmt.Sprint("VMOVDQU", e.bits()), yes, c, v)
	return v
}

// maskSuffix ends the instructions for a mask with a bit for each element.
func maskSuffix(e element) string { return map[int]string{1: "Q", 4: "W", 8: "B"}[e.bytes] }

func (m *avx512) jumpUnlessAll(e element, c condition, label string) {
	m.emit("KORTEST"+maskSuffix(e), c, c)
	m.JCC(operand.LabelRef(label))
}

func (m *avx512) blend(words uint, yes, no vector) vector {
	bits, mask := m.GP32(), m.K()
	m.MOVL(operand.U32(words), bits)
	m.KMOVW(bits, mask)
	return m.pick(int32s, mask, yes, no)
}

func (m *avx512) partition(e element, c condition, v vector, _ Int) (vector, Int) {
	suffix := e.integers().suffix()
	count, laterBits := m.GP64(), m.GP64()
	failing, later := m.K(), m.K()
	m.emit("KMOV"+maskSuffix(e), c, count.As32())
	m.POPCNTQ(count, count)
	m.MOVQ(op(-1), laterBits)
	m.SHLXQ(count, laterBits, laterBits)
	m.KMOVW(laterBits.As32(), later)
	m.KNOTW(op(c), failing)
	ordered := m.result("VPCOMPRESS"+suffix+"_Z", v, c)
	m.emit("VPEXPAND"+suffix, m.result("VPCOMPRESS"+suffix+"_Z", v, failing), later, ordered)
	if e.bytes == 8 {
		m.ADDQ(count, count)
	}
	return ordered, count
}

func (m *avx512) narrow(from, to element, low, high vector) vector {
	lower, upper := m.zeroed(), m.YMM()
	m.emit(narrowing(from, to), m.held(low), lower.AsY())
	m.emit(narrowing(from, to), m.held(high), upper)
	return m.result("VINSERTF64X4", operand.U8(1), upper, lower)
}
