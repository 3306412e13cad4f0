package main

import (
	"reflect"

	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// This file has what the two widths of x86 share of a typedMachine.

// emit adds an instruction by its name, which depends on the element.
func (m *avx) emit(name string, operands ...any) {
	var arguments []reflect.Value
	for _, o := range operands {
		arguments = append(arguments, reflect.ValueOf(op(o)))
	}
	reflect.ValueOf(m.Context).MethodByName(name).Call(arguments)
}

// result is emit for an instruction that writes a new vector.
func (m *avx) result(name string, operands ...any) reg.VecVirtual {
	v := m.fresh()
	m.emit(name, append(operands, v)...)
	return v
}

// zeroed is for a register of which an instruction writes half. Avo would take the other half to be live all along.
func (m *avx) zeroed() reg.VecVirtual {
	v := m.fresh()
	m.VXORPS(v, v, v)
	return v
}

// suffix ends the names of an element's instructions.
func (e element) suffix() string {
	if e.kind == floating {
		return map[int]string{4: "PS", 8: "PD"}[e.bytes]
	}
	return map[int]string{1: "B", 4: "D", 8: "Q"}[e.bytes]
}

var (
	floatStems = map[vectorOp]string{
		opAdd: "VADD", opSub: "VSUB", opMul: "VMUL", opDiv: "VDIV", opGreater: "VMAX", opLesser: "VMIN",
	}
	integerStems = map[vectorOp]string{
		opAdd: "VPADD", opSub: "VPSUB", opMul: "VPMULL",
		opMax: "VPMAX", opMin: "VPMIN", opGreater: "VPMAX", opLesser: "VPMIN",
	}
	bitwiseNames = map[vectorOp]string{opAnd: "VANDPS", opOr: "VORPS", opXor: "VXORPS"}
)

func isExtreme(o vectorOp) bool { return o == opMax || o == opMin || o == opGreater || o == opLesser }

func (m *avx) spread(e element, source any) vector {
	if a, ok := source.(Addr); ok {
		source = m.memory(a)
	}
	return m.result("VPBROADCAST"+e.integers().suffix(), source)
}

func (m *avx) combine(o vectorOp, e element, a, b vector) vector {
	name := integerStems[o] + e.suffix()
	switch {
	case bitwiseNames[o] != "":
		name = bitwiseNames[o]
	case e.kind == floating && (o == opMax || o == opMin):
		return m.exactExtreme(o, e, m.held(a), m.held(b))
	case e.kind == floating:
		name = floatStems[o] + e.suffix()
	case isExtreme(o):
		name = integerStems[o] + map[elementKind]string{signed: "S", unsigned: "U"}[e.kind] + e.suffix()
	case o == opMul && e.bytes == 1:
		return m.multiplyBytes(m.held(a), m.held(b))
	}
	return m.result(name, b, m.held(a))
}

// exactExtreme takes both orders, since on NaN or a tie x86 returns the second operand.
func (m *avx) exactExtreme(o vectorOp, e element, x, y vector) vector {
	if o == opMin {
		return m.result("VORPS", m.result("VMIN"+e.suffix(), y, x), m.result("VMIN"+e.suffix(), x, y))
	}
	// The orders differ by −0 for a tie of zeros, and subtracting that gives +0.
	forth := m.result("VMAX"+e.suffix(), y, x)
	difference := m.result("VXORPS", forth, m.result("VMAX"+e.suffix(), x, y))
	return m.result("VSUB"+e.suffix(), difference, m.result("VORPS", difference, forth))
}

// multiplyBytes has the even and the odd bytes multiplied apart, in lanes of 16 bits.
func (m *avx) multiplyBytes(a, b vector) vector {
	const byteBits = operand.U8(8)
	even := m.result("VPSRLW", byteBits, m.result("VPSLLW", byteBits, m.result("VPMULLW", b, a)))
	odd := m.result("VPMULLW", m.result("VPSRLW", byteBits, b), m.result("VPSRLW", byteBits, a))
	return m.result("VORPS", even, m.result("VPSLLW", byteBits, odd))
}

func (m *avx) transform(o vectorOp, e element, a vector) vector {
	switch o {
	case opSqrt:
		return m.result("VSQRT"+e.suffix(), a)
	case opIntToFloat:
		return m.result("VCVTDQ2PS", a)
	case opTruncateToInt:
		return m.result("VCVTTPS2DQ", a)
	}
	stem := map[int]string{ymmBytes: "VROUND", zmmBytes: "VRNDSCALE"}[m.bytes]
	return m.result(stem+e.suffix(), roundings[o], a)
}

func (m *avx) accumulate(e element, sum, a, b vector) {
	if e.kind == floating {
		m.emit("VFMADD231"+e.suffix(), b, m.held(a), sum)
		return
	}
	m.emit("VPADD"+e.suffix(), m.combine(opMul, e, a, b), sum, sum)
}

func (m *avx) shiftBits(e element, v vector, left int) vector {
	if left < 0 {
		return m.result("VPSRL"+e.integers().suffix(), operand.U8(-left), m.held(v))
	}
	return m.result("VPSLL"+e.integers().suffix(), operand.U8(left), m.held(v))
}

func (m *avx) widen(from, to element, v vector) (low, high vector) {
	name := "VCVTPS2PD"
	if from == int32s {
		name = map[element]string{int64s: "VPMOVSXDQ", float64s: "VCVTDQ2PD"}[to]
	}
	whole := m.held(v)
	lower, upper, extract := whole.AsX(), m.XMM(), "VEXTRACTF128"
	if m.bytes == zmmBytes {
		lower, upper, extract = whole.AsY(), m.YMM(), "VEXTRACTF64X4"
	}
	m.emit(extract, operand.U8(1), whole, upper)
	return m.result(name, lower), m.result(name, upper)
}

// narrowing names the instruction that halves an element.
func narrowing(from, to element) string {
	switch {
	case from == int64s:
		return "VPMOVQD"
	case to == int32s:
		return "VCVTTPD2DQ"
	}
	return "VCVTPD2PS"
}
