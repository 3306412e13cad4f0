package main

import "github.com/mmcloughlin/avo/operand"

// avx512 is the machine for AVX-512 F, DQ, BW and VL. Tails and conditions are
// mask registers. Constants are broadcast, since the linker would not keep a whole
// vector within a cache line.
type avx512 struct {
	avx
	vnni      bool
	constants map[uint32]operand.Mem
	patterns  map[uint64]operand.Mem
}

func newAVX512() machine {
	m := &avx512{avx: newAVX(zmmBytes), constants: map[uint32]operand.Mem{}, patterns: map[uint64]operand.Mem{}}
	m.intern(0) // the table may not be empty
	return m
}

func newAVX512VNNI() machine {
	m := newAVX512().(*avx512)
	m.vnni = true
	return m
}

func (m *avx512) nextConstant() operand.Mem {
	return m.table.Offset(4*len(m.constants) + 8*len(m.patterns))
}

func (m *avx512) intern(bits uint32) operand.Mem {
	if _, ok := m.constants[bits]; !ok {
		m.constants[bits] = m.nextConstant()
		m.AppendDatum(operand.U32(bits))
	}
	return m.constants[bits]
}

func (m *avx512) constant(bits uint32) vector { return m.broadcastField(m.intern(bits)) }

func (m *avx512) tail(count Int) tailMask {
	n, lanes, mask := m.GP64(), m.GP64(), m.K()
	m.MOVQ(op(count), n)
	m.ANDQ(op(15), n)
	m.MOVQ(op(-1), lanes)
	m.BZHIQ(n, lanes, lanes)
	m.KMOVW(lanes.As32(), mask)
	return mask
}

func (m *avx512) load(a Addr, t tailMask) vector {
	if t == nil {
		return m.held(m.memory(a))
	}
	v := m.ZMM()
	m.VMOVUPS_Z(m.memory(a), op(t), v)
	return v
}

func (m *avx512) store(a Addr, t tailMask, v vector) {
	if t == nil {
		m.move(m.memory(a), m.held(v))
	} else {
		m.VMOVUPS(m.held(v), op(t), m.memory(a))
	}
}

func (m *avx512) storeFirst(a Addr, lanes int, v vector) {
	if lanes == 1 {
		m.VMOVSS(m.held(v).AsX(), m.memory(a))
	} else {
		m.store(a, m.tail(lanes), v)
	}
}

func (m *avx512) storeBytes(a Addr, v []vector) {
	for i := range v {
		m.VPMOVDB(op(v[i]), m.memory(a.Plus(4*i)))
	}
}

func (m *avx512) storeSomeBytes(a Addr, t tailMask, v vector) { m.VPMOVDB(op(v), op(t), m.memory(a)) }

func (m *avx512) loadSomeBytes(a Addr, t tailMask) vector {
	v := m.ZMM()
	m.VPMOVZXBD_Z(m.memory(a), op(t), v)
	return v
}

func (m *avx512) pairProducts() dotProduct { return m.unlistedDot(evexDotPairs) }

func (m *avx512) byteProducts() dotProduct {
	if m.vnni {
		return func(sum, a, b vector) { m.VPDPBUSD(op(b), op(a), op(sum)) }
	}
	return m.pairwise(m.constant(pairOfOnes))
}

func (m *avx512) fill(t tailMask, v, outside vector) vector { return m.choose(t, v, outside) }

func (m *avx512) compare(r comparison, a, b vector) condition {
	mask := m.K()
	m.VCMPPS(predicates[r], op(b), m.held(a), mask)
	return mask
}

func (m *avx512) choose(c condition, yes, no vector) vector {
	v := m.ZMM()
	m.move(v, no)
	m.VMOVUPS(op(yes), op(c), v)
	return v
}

func (m *avx512) exchange(v vector, distance int) vector {
	const halves, neighbours = operand.U8(0x4e), operand.U8(0xb1)
	swapped, shuffle := m.ZMM(), m.VSHUFPS
	if distance >= 4 {
		shuffle, distance = m.VSHUFF32X4, distance/4
	}
	shuffle(map[int]operand.U8{2: halves, 1: neighbours}[distance], op(v), op(v), swapped)
	return swapped
}
