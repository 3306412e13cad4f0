package main

import (
	"github.com/mmcloughlin/avo/operand"
)

// avx2 is the machine for AVX2 with FMA, and the F16C that all such have. Constants
// and tail masks stay in memory, as there are only 16 registers.
type avx2 struct {
	avx
	vnni      bool
	constants map[uint64]operand.Mem
}

func newAVX2() machine {
	m := &avx2{avx: newAVX(ymmBytes), constants: map[uint64]operand.Mem{}}
	// A tail mask is a window onto these two.
	m.constant(1<<32 - 1)
	m.constant(0)
	return m
}

func newAVXVNNI() machine {
	m := newAVX2().(*avx2)
	m.vnni = true
	return m
}

func (m *avx2) constant(bits uint32) vector { return m.words(uint64(bits)<<32 | uint64(bits)) }

// words is a constant that repeats every 64 bits.
func (m *avx2) words(bits uint64) operand.Mem {
	if _, ok := m.constants[bits]; !ok {
		m.constants[bits] = m.table.Offset(ymmBytes * len(m.constants))
		for range ymmBytes / 8 {
			m.AppendDatum(operand.U64(bits))
		}
	}
	return m.constants[bits]
}

func (m *avx2) tail(count Int) tailMask {
	n := m.GP64()
	table := m.GP64()
	mask := m.AllocLocal(ymmBytes)
	m.MOVQ(op(count), n)
	m.ANDQ(op(7), n)
	m.NEGQ(n)
	m.LEAQ(m.table, table)
	m.move(mask, m.load(At(table, n).Plus(8), nil))
	return mask
}

func (m *avx2) load(a Addr, t tailMask) vector {
	if t == nil {
		return m.held(m.memory(a))
	}
	v := m.YMM()
	m.VMASKMOVPS(m.memory(a), m.held(t), v)
	return v
}

func (m *avx2) store(a Addr, t tailMask, v vector) {
	if t == nil {
		m.move(m.memory(a), m.held(v))
	} else {
		m.VMASKMOVPS(m.held(v), m.held(t), m.memory(a))
	}
}

// storeFirst stores in pieces, as a masked store is slow on AMD.
func (m *avx2) storeFirst(a Addr, lanes int, v vector) {
	part, dst := m.held(v).AsX(), m.memory(a)
	if lanes&4 != 0 {
		m.VMOVUPS(part, dst)
		if lanes > 4 {
			part = m.XMM()
			dst = dst.Offset(16)
			m.VEXTRACTF128(operand.U8(1), op(v), part)
		}
	}
	switch lanes & 3 {
	case 1:
		m.VMOVSS(part, dst)
	case 2:
		m.VMOVSD(part, dst)
	case 3:
		m.VMOVSD(part, dst)
		m.VEXTRACTPS(operand.U8(2), part, dst.Offset(8))
	}
}

// storeBytes packs, which saturates, so it first clears all but the low bytes.
func (m *avx2) storeBytes(a Addr, v []vector) {
	if len(v) == 3 {
		m.storeBytes(a, v[:2])
		m.storeBytes(a.Plus(4), v[2:])
		return
	}
	lowByte := func(v vector) operand.Op {
		low := m.YMM()
		m.VANDPS(op(m.constant(0xff)), m.held(v), low)
		return low
	}
	shorts := func(v []vector) operand.Op {
		first := lowByte(v[0])
		second := first
		if len(v) > 1 {
			second = lowByte(v[1])
		}
		m.VPACKSSDW(second, first, first)
		return first
	}
	first := shorts(v)
	second := first
	if len(v) > 2 {
		second = shorts(v[2:])
	}
	m.VPACKUSWB(second, first, first)
	// Packing works within halves, which leaves the words to be put in order.
	order := m.YMM()
	m.VPMOVZXBD(m.words(0x0703060205010400), order)
	m.VPERMD(first, order, order)
	switch len(v) {
	case 1:
		m.VMOVSD(order.AsX(), m.memory(a))
	case 2:
		m.VMOVUPS(order.AsX(), m.memory(a))
	default:
		m.VMOVUPS(order, m.memory(a))
	}
}

func (m *avx2) byteProducts() dotProduct {
	if m.vnni {
		return m.unlistedDot(vexDotBytes)
	}
	return m.pairwise(m.constant(pairOfOnes))
}

func (m *avx2) fill(t tailMask, v, outside vector) vector { return m.choose(t, v, outside) }

func (m *avx2) compare(r comparison, a, b vector) condition {
	v := m.YMM()
	m.VCMPPS(predicates[r], op(b), m.held(a), v)
	return v
}

func (m *avx2) choose(c condition, yes, no vector) vector {
	v := m.YMM()
	m.VBLENDVPS(m.held(c), op(yes), m.held(no), v)
	return v
}

// A shuffle picks lanes from two vectors: within each half, or whole halves.
type shuffle struct {
	halves  bool
	control operand.U8
	a, b    vector
}

func (m *avx2) shuffle(s shuffle) vector {
	v := m.YMM()
	if s.halves {
		m.VPERM2F128(s.control, op(s.b), op(s.a), v)
	} else {
		m.VSHUFPS(s.control, op(s.b), op(s.a), v)
	}
	return v
}

func (m *avx2) exchange(v vector, distance int) vector {
	return m.shuffle(shuffle{distance == 4, map[int]operand.U8{4: 0x01, 2: 0x4e, 1: 0xb1}[distance], v, v})
}

func (m *avx2) transpose(rows []vector, columns int) []vector {
	// Missing rows repeat others, so that their shuffles are already done.
	done := map[shuffle]vector{}
	once := func(s shuffle) vector {
		if done[s] == nil {
			done[s] = m.shuffle(s)
		}
		return done[s]
	}
	var quarters [2][4]vector // columns c and c+4 of four rows
	for half := range quarters {
		row := func(i int) vector {
			if len(rows) > 4 {
				i += 4 * half
			}
			return rows[min(i, len(rows)-1)]
		}
		for c := range min(columns, 4) {
			pair := []operand.U8{0x44, 0xee}[c/2]
			single := []operand.U8{0x88, 0xdd}[c%2]
			upper := once(shuffle{false, pair, row(0), row(1)})
			lower := once(shuffle{false, pair, row(2), row(3)})
			quarters[half][c] = once(shuffle{false, single, upper, lower})
		}
	}
	result := make([]vector, columns)
	for c := range 4 {
		for half := 0; c+4*half < columns; half++ {
			result[c+4*half] = once(shuffle{true, []operand.U8{0x20, 0x31}[half], quarters[0][c], quarters[1][c]})
		}
	}
	return result
}
