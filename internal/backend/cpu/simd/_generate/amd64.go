package main

import (
	"bytes"
	"cmp"
	"fmt"
	"math/bits"
	"regexp"
	"slices"

	"github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/pass"
	"github.com/mmcloughlin/avo/printer"
	"github.com/mmcloughlin/avo/reg"
)

// amd64 is the scalar half of a machine, which all x86 vector sets share.
type amd64 struct {
	*build.Context
	args reg.Register
	// encoders are for the instructions that Go's assembler lacks.
	encoders map[*ir.Instruction]encoder
}

func (m *amd64) function(name string, body func()) {
	m.Function(name)
	m.SignatureExpr("func(k *struct{})")
	m.Collection = *reg.NewCollection()
	m.args = m.Load(m.Param("k"), m.GP64())
	body()
	m.VZEROUPPER()
	m.RET()
}

func (m *amd64) assembly() ([]byte, error) {
	file, err := m.Result()
	if err != nil {
		return nil, err
	}
	file.Includes = append(file.Includes, "go_asm.h")
	if err := pass.Compile.Execute(file); err != nil {
		return nil, err
	}
	for _, f := range file.Functions() {
		f.Nodes = slices.DeleteFunc(f.Nodes, isIdleMove)
	}
	for i, encode := range m.encoders {
		spellInBytes(i, encode)
	}
	text, err := printer.NewGoAsm(printer.Config{}).Print(file)
	_, text, _ = bytes.Cut(text, []byte("\n")) // avo's own header
	return text, cmp.Or(err, checkRegisters(text))
}

// upperRegister matches those that only AVX-512 has. Avo gives them out when the first 16 are taken.
var upperRegister = regexp.MustCompile(`.*\b[XY](1[6-9]|[23][0-9])\b.*`)

func checkRegisters(text []byte) error {
	if line := upperRegister.Find(text); line != nil && !bytes.Contains(text, []byte(", Z0")) {
		return fmt.Errorf("a kernel needs over 16 registers: %s", line)
	}
	return nil
}

// isIdleMove finds the copies that register allocation made needless.
func isIdleMove(n ir.Node) bool {
	i, ok := n.(*ir.Instruction)
	return ok && i.Opcode == "VMOVUPS" && len(i.Operands) == 2 && i.Operands[0].Asm() == i.Operands[1].Asm()
}

func (m *amd64) flushingDenormals(body func()) {
	const flushToZero, denormalsAreZero = 1 << 15, 1 << 6
	saved := m.AllocLocal(8)
	flushing, state := saved.Offset(4), m.GP32()
	m.VSTMXCSR(saved)
	m.MOVL(saved, state)
	m.ORL(operand.U32(flushToZero|denormalsAreZero), state)
	m.MOVL(state, flushing)
	m.VLDMXCSR(flushing)
	body()
	m.VLDMXCSR(saved)
}

func (m *amd64) field(offset string) Int {
	return operand.Mem{Symbol: operand.Symbol{Name: offset}, Base: m.args}
}

func (m *amd64) newInt() Int  { return m.GP64() }
func (m *amd64) newSlot() Int { return m.AllocLocal(8) }

func (m *amd64) alignedLocal(size, alignment int) Int {
	p := m.GP64()
	m.LEAQ(m.AllocLocal(size+alignment).Offset(alignment-1), p)
	m.ANDQ(operand.I32(-alignment), p)
	return p
}

func op(x any) operand.Op {
	if n, ok := x.(int); ok {
		return operand.I32(n)
	}
	return x.(operand.Op)
}

func inMemory(x any) bool { return operand.IsMem(op(x)) }

func (m *amd64) register(x Int) reg.Register {
	if r, ok := x.(reg.Register); ok {
		return r
	}
	r := m.GP64()
	m.MOVQ(op(x), r)
	return r
}

func (m *amd64) memory(a Addr) operand.Mem {
	mem := operand.Mem{Base: m.register(a.base), Disp: 4 * a.offset}
	if a.index != nil {
		mem.Index = m.register(a.index)
		mem.Scale = uint8(4 * a.scale)
	}
	return mem
}

func (m *amd64) integer(o intOp, dst, src Int) {
	n, constant := src.(int)
	if constant && o == intDiv && n&(n-1) == 0 {
		m.SHRQ(operand.U8(bits.TrailingZeros(uint(n))), op(dst))
		return
	}
	if inMemory(dst) && inMemory(src) || constant && (o == intMul || o == intDiv) {
		src = m.register(src)
	}
	if o == intDiv {
		m.MOVQ(op(dst), reg.RAX)
		m.XORL(reg.EDX, reg.EDX)
		m.DIVQ(op(src))
		m.MOVQ(reg.RAX, op(dst))
		return
	}
	map[intOp]func(src, dst operand.Op){
		intSet: m.MOVQ, intAdd: m.ADDQ, intSub: m.SUBQ, intAnd: m.ANDQ,
		intSet32: m.MOVLQZX,
		intMul:   func(src, dst operand.Op) { m.IMULQ(src, dst) },
	}[o](op(src), op(dst))
}

func (m *amd64) address(dst Int, a Addr)   { m.LEAQ(m.memory(a), op(dst)) }
func (m *amd64) loadInt32(dst Int, a Addr) { m.MOVLQSX(m.memory(a), op(dst)) }
func (m *amd64) label(name string)         { m.Label(name) }
func (m *amd64) jump(label string)         { m.JMP(operand.LabelRef(label)) }

func (m *amd64) jumpIf(c Cond, label string) {
	switch {
	case c.relation == anyBits || c.relation == noBits:
		if mask := c.b.(int); mask < 256 && inMemory(c.a) {
			m.TESTB(operand.U8(mask), op(c.a)) // a bool is one byte
		} else {
			m.TESTQ(op(mask), op(c.a))
		}
	case inMemory(c.a) && inMemory(c.b):
		m.CMPQ(m.register(c.a), op(c.b))
	default:
		m.CMPQ(op(c.a), op(c.b))
	}
	map[relation]func(operand.Op){
		less: m.JLT, notLess: m.JGE, greater: m.JGT, notGreater: m.JLE,
		equal: m.JEQ, notEqual: m.JNE, anyBits: m.JNE, noBits: m.JEQ,
	}[c.relation](operand.LabelRef(label))
}

func (m *amd64) prefetch(a Addr, cacheLevel int) {
	switch cacheLevel {
	case 1:
		m.PREFETCHT0(m.memory(a))
	case 2:
		m.PREFETCHT1(m.memory(a))
	default:
		panic(fmt.Sprint("no prefetch to level ", cacheLevel))
	}
}
