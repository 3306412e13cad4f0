package main

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// avx2 is the machine for AVX2 with FMA, and the F16C that all such have. Constants, views and tail masks stay
// in memory, as there are only 16 registers.
type avx2 struct {
	amd64
	table     operand.Mem
	constants map[uint64]operand.Mem
}

const ymmBytes = 32

func newAVX2() machine {
	m := &avx2{amd64: amd64{Context: build.NewContext()}, constants: map[uint64]operand.Mem{}}
	m.table = m.StaticGlobal("constants")
	m.DataAttributes(attr.RODATA | attr.NOPTR)
	// A tail mask is a window onto these two.
	m.constant(1<<32 - 1)
	m.constant(0)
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

func (m *avx2) newVector() vector       { return m.YMM() }
func (m *avx2) scratch(vectors int) Int { return m.alignedLocal(vectors*ymmBytes, ymmBytes) }
func (m *avx2) move(dst, src vector)    { m.VMOVUPS(op(src), op(dst)) }

func (m *avx2) inRegister(v vector) vector { return m.ymm(v) }

func (m *avx2) ymm(v vector) reg.VecVirtual {
	if r, ok := v.(reg.VecVirtual); ok {
		return r
	}
	r := m.YMM()
	m.move(r, v)
	return r
}

func (m *avx2) tail(count Int) tailMask {
	n, table, mask := m.GP64(), m.GP64(), m.AllocLocal(ymmBytes)
	m.MOVQ(op(count), n)
	m.ANDQ(op(7), n)
	m.NEGQ(n)
	m.LEAQ(m.table, table)
	m.move(mask, m.load(At(table, n).Plus(8), nil))
	return mask
}

func (m *avx2) load(a Addr, t tailMask) vector {
	if t == nil {
		return m.ymm(m.memory(a))
	}
	v := m.YMM()
	m.VMASKMOVPS(m.memory(a), m.ymm(t), v)
	return v
}

func (m *avx2) view(a Addr) vector { return m.memory(a) }

func (m *avx2) store(a Addr, t tailMask, v vector) {
	if t == nil {
		m.move(m.memory(a), m.ymm(v))
	} else {
		m.VMASKMOVPS(m.ymm(v), m.ymm(t), m.memory(a))
	}
}

// storeFirst stores in pieces, as a masked store is slow on AMD.
func (m *avx2) storeFirst(a Addr, lanes int, v vector) {
	part, dst := m.ymm(v).AsX(), m.memory(a)
	if lanes&4 != 0 {
		m.VMOVUPS(part, dst)
		if lanes > 4 {
			part, dst = m.XMM(), dst.Offset(16)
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

func (m *avx2) loadNarrow(a Addr, kind narrowKind) vector {
	v := m.YMM()
	[...]func(...operand.Op){m.VPMOVZXBD, m.VPMOVSXBD, m.VPMOVZXWD, m.VCVTPH2PS}[kind](m.memory(a), v)
	return v
}

func (m *avx2) storeNarrow(a Addr, kind narrowKind, v []vector) {
	if kind == halfFloats {
		for i := range v {
			m.VCVTPS2PH(operand.U8(0), op(v[i]), m.memory(a.Plus(4*i)))
		}
		return
	}
	// Packing works within halves, which leaves the words to be put in order.
	at := func(i int) operand.Op { return op(v[i%len(v)]) }
	first, second, order := m.YMM(), m.YMM(), m.YMM()
	m.VPACKSSDW(at(1), at(0), first)
	if len(v) > 2 {
		m.VPACKSSDW(at(3), at(2), second)
	} else {
		second = first
	}
	[...]func(...operand.Op){m.VPACKUSWB, m.VPACKSSWB}[kind](second, first, first)
	m.VPMOVZXBD(m.words(0x0703060205010400), order)
	m.VPERMD(first, order, first)
	switch len(v) {
	case 1:
		m.VMOVSD(first.AsX(), m.memory(a))
	case 2:
		m.VMOVUPS(first.AsX(), m.memory(a))
	default:
		m.VMOVUPS(first, m.memory(a))
	}
}

func (m *avx2) addByteProducts(sum, a, b vector) {
	pairs := m.YMM()
	m.VPMADDUBSW(op(b), op(a), pairs)
	m.VPMADDWD(op(m.constant(0x00010001)), pairs, pairs)
	m.VPADDD(pairs, op(sum), op(sum))
}

func (m *avx2) fill(t tailMask, v, outside vector) vector { return m.choose(t, v, outside) }
func (m *avx2) broadcast(a Addr) vector                   { return m.broadcastField(m.memory(a)) }

func (m *avx2) broadcastField(field Int) vector {
	v := m.YMM()
	m.VBROADCASTSS(op(field), v)
	return v
}

func (m *avx2) broadcastCount(n Int) vector {
	x := m.ymm(m.constant(0)).AsX()
	m.VCVTSI2SSQ(op(n), x, x)
	return m.broadcastField(x)
}

func (m *avx2) unary(o vectorOp, a vector) vector {
	v := m.YMM()
	switch o {
	case opSqrt:
		m.VSQRTPS(op(a), v)
	case opIntToFloat:
		m.VCVTDQ2PS(op(a), v)
	case opFloatToInt:
		m.VCVTPS2DQ(op(a), v)
	case opRound, opFloor, opCeil:
		m.VROUNDPS(map[vectorOp]operand.U8{opRound: 8, opFloor: 9, opCeil: 10}[o], op(a), v)
	default:
		panic("not a unary operation")
	}
	return v
}

func (m *avx2) binary(o vectorOp, dst, a, b vector) {
	const equalQuiet, unordered, lessQuiet = operand.U8(0), operand.U8(3), operand.U8(17)
	x, y, d := m.ymm(a), op(b), op(dst)
	switch o {
	case opMin, opMax:
		// On NaN or a tie, x86 returns the second operand: so take both orders.
		y, forth, back := m.ymm(b), m.YMM(), m.YMM()
		if o == opMin {
			m.VMINPS(y, x, forth)
			m.VMINPS(x, y, back)
		} else {
			m.VMAXPS(y, x, forth)
			m.VMAXPS(x, y, back)
			m.VANDPS(forth, back, forth)
			m.VCMPPS(unordered, y, x, back)
		}
		m.VORPS(forth, back, d)
	case opIsLess:
		m.VCMPPS(lessQuiet, y, x, d)
	case opIsEqual:
		m.VCMPPS(equalQuiet, y, x, d)
	default:
		map[vectorOp]func(...operand.Op){
			opAdd: m.VADDPS, opSub: m.VSUBPS, opMul: m.VMULPS, opDiv: m.VDIVPS,
			opGreater: m.VMAXPS, opLesser: m.VMINPS,
			opAnd: m.VANDPS, opOr: m.VORPS, opXor: m.VXORPS, opIntAdd: m.VPADDD, opIntSub: m.VPSUBD,
		}[o](y, x, d)
	}
}

func (m *avx2) mulAdd(dst, a, b, c vector) {
	switch {
	case dst == c:
		m.VFMADD231PS(op(b), m.ymm(a), op(dst))
	case dst == a && inMemory(b):
		m.VFMADD132PS(op(b), m.ymm(c), op(dst))
	case dst == a:
		m.VFMADD213PS(op(c), op(b), op(dst))
	case inMemory(a):
		m.move(dst, a)
		m.mulAdd(dst, dst, b, c)
	case inMemory(b):
		m.move(dst, b)
		m.mulAdd(dst, dst, a, c)
	default:
		m.move(dst, c)
		m.mulAdd(dst, a, b, dst)
	}
}

func (m *avx2) choose(condition, yes, no vector) vector {
	v := m.YMM()
	m.VBLENDVPS(m.ymm(condition), op(yes), m.ymm(no), v)
	return v
}

func (m *avx2) shift(a vector, left int) vector {
	v := m.YMM()
	if left < 0 {
		m.VPSRAD(operand.U8(-left), m.ymm(a), v)
	} else {
		m.VPSLLD(operand.U8(left), m.ymm(a), v)
	}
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
			pair, single := []operand.U8{0x44, 0xee}[c/2], []operand.U8{0x88, 0xdd}[c%2]
			upper, lower := once(shuffle{false, pair, row(0), row(1)}), once(shuffle{false, pair, row(2), row(3)})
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
