package main

import (
	"github.com/mmcloughlin/avo/attr"
	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// avx is the part of a machine that is the same for both widths of x86 vector.
type avx struct {
	amd64
	bytes int         // in a vector
	table operand.Mem // of constants
}

const ymmBytes, zmmBytes = 32, 64

// These predicates are the quiet ones, and false of NaN.
var predicates = [...]operand.U8{isLess: 17, isAtMost: 18, isEqual: 0}

var roundings = map[vectorOp]operand.U8{opRound: 8, opFloor: 9, opCeil: 10}

func newAVX(bytes int) avx {
	m := avx{amd64: amd64{Context: build.NewContext()}, bytes: bytes}
	m.table = m.StaticGlobal("constants")
	m.DataAttributes(attr.RODATA | attr.NOPTR)
	return m
}

func (m *avx) fresh() reg.VecVirtual {
	if m.bytes == zmmBytes {
		return m.ZMM()
	}
	return m.YMM()
}

func (m *avx) newVector() vector { return m.fresh() }

func (m *avx) scratch(vectors int) Int { return m.alignedLocal(vectors*m.bytes, m.bytes) }

func (m *avx) move(dst, src vector) { m.VMOVUPS(op(src), op(dst)) }

func (m *avx) inRegister(v vector) vector { return m.held(v) }

func (m *avx) held(v vector) reg.VecVirtual {
	if r, ok := v.(reg.VecVirtual); ok {
		return r
	}
	r := m.fresh()
	m.move(r, v)
	return r
}

func (m *avx) view(a Addr) vector { return m.memory(a) }

func (m *avx) loadNarrow(a Addr, kind narrowKind) vector {
	v := m.fresh()
	[...]func(...operand.Op){m.VPMOVZXBD, m.VPMOVSXBD, m.VPMOVZXWD, m.VCVTPH2PS}[kind](m.memory(a), v)
	return v
}

func (m *avx) storeHalves(a Addr, v vector) { m.VCVTPS2PH(operand.U8(0), op(v), m.memory(a)) }

func (m *avx) broadcast(a Addr) vector { return m.broadcastField(m.memory(a)) }

func (m *avx) broadcastField(field Int) vector {
	v := m.fresh()
	m.VBROADCASTSS(op(field), v)
	return v
}

func (m *avx) broadcastCount(n Int) vector {
	x := m.XMM()
	m.VXORPS(x, x, x)
	m.VCVTSI2SSQ(op(n), x, x)
	return m.broadcastField(x)
}

func (m *avx) unary(o vectorOp, a vector) vector {
	if o == opFloatToInt {
		return m.result("VCVTPS2DQ", a)
	}
	return m.transform(o, float32s, a)
}

func (m *avx) binary(o vectorOp, dst, a, b vector) {
	x, y, d := m.held(a), op(b), op(dst)
	switch o {
	case opMin, opMax:
		m.move(d, m.exactExtreme(o, float32s, x, m.held(b)))
	default:
		map[vectorOp]func(...operand.Op){
			opAdd: m.VADDPS, opSub: m.VSUBPS, opMul: m.VMULPS, opDiv: m.VDIVPS,
			opGreater: m.VMAXPS, opLesser: m.VMINPS,
			opAnd: m.VANDPS, opOr: m.VORPS, opXor: m.VXORPS, opIntAdd: m.VPADDD, opIntSub: m.VPSUBD,
			opMaxUint8: m.VPMAXUB, opMaxInt8: m.VPMAXSB,
		}[o](y, x, d)
	}
}

func (m *avx) mulAdd(dst, a, b, c vector) {
	switch {
	case dst == c:
		m.VFMADD231PS(op(b), m.held(a), op(dst))
	case dst == a && inMemory(b):
		m.VFMADD132PS(op(b), m.held(c), op(dst))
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

func (m *avx) shift(a vector, left int) vector {
	v := m.fresh()
	if left < 0 {
		m.VPSRAD(operand.U8(-left), m.held(a), v)
	} else {
		m.VPSLLD(operand.U8(left), m.held(a), v)
	}
	return v
}

// pairOfOnes is two int16.
const pairOfOnes = 0x00010001

// pairwise is byteProducts by way of sums of two, which saturate at 16 bits.
func (m *avx) pairwise(ones vector) dotProduct {
	return func(sum, a, b vector) {
		pairs := m.fresh()
		m.VPMADDUBSW(op(b), op(a), pairs)
		m.VPMADDWD(op(ones), pairs, pairs)
		m.VPADDD(pairs, op(sum), op(sum))
	}
}
