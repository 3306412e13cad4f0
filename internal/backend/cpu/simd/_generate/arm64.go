package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strconv"
)

// Go keeps R18 for the system, R27 for the assembler, and R28 up for itself.
var general = &registerClass{"general", []int{
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 19, 20, 21, 22, 23, 24, 25, 26,
}}

// arm64 is the scalar half of a machine, in Go's own mnemonics.
type arm64 struct {
	file bytes.Buffer
	err  error

	code  []instruction
	args  *register
	frame int
	// block counts the labels so far. sums has the addresses that are at hand since the last.
	block int
	sums  map[Addr]*register
}

// An argument is the offset of a field.
type argument string

// A slot is an integer on the stack, some bytes down.
type slot int

func (r *register) String() string { return strconv.Itoa(r.number) }

// emit adds a line, whose format has a verb for each operand. A register prints as its number.
func (m *arm64) emit(format string, operands ...any) *instruction {
	i := instruction{text: func() string { return fmt.Sprintf(format, operands...) }}
	for _, operand := range operands {
		if r, ok := operand.(*register); ok {
			i.registers = append(i.registers, r)
		}
	}
	m.code = append(m.code, i)
	return &m.code[len(m.code)-1]
}

func (m *arm64) function(name string, body func()) {
	m.code = nil
	m.frame = 0
	m.args = &register{class: general}
	m.sums = map[Addr]*register{}
	m.emit("MOVD k+0(FP), R%v", m.args)
	body()
	m.emit("RET")
	if err := allocate(m.code); err != nil {
		m.err = errors.Join(m.err, fmt.Errorf("%s: %w", name, err))
		return
	}
	fmt.Fprintf(&m.file, "\n// func %s(k *struct{})\nTEXT ·%[1]s(SB), $%d-8\n", name, m.frame)
	for _, i := range m.code {
		if i.label != "" {
			fmt.Fprintf(&m.file, "\n%s:\n", i.label)
		} else if text := i.text(); text != "" {
			fmt.Fprintf(&m.file, "\t%s\n", text)
		}
	}
}

func (m *arm64) flushingDenormals(body func()) {
	const flushToZero = 1 << 24
	saved, flushing := m.newInt(), m.newInt()
	m.emit("MRS FPCR, R%v", saved)
	m.emit("ORR $%d, R%v, R%v", flushToZero, saved, flushing)
	m.emit("MSR R%v, FPCR", flushing)
	body()
	m.emit("MSR R%v, FPCR", saved)
}

func (m *arm64) field(offset string) Int { return argument(offset) }
func (m *arm64) newInt() Int             { return &register{class: general} }

func (m *arm64) newSlot() Int {
	m.frame += 16 // which keeps the stack aligned
	return slot(m.frame)
}

func (m *arm64) scratch(vectors int) Int {
	p := m.newInt()
	m.frame += 16 * vectors
	m.emit("MOVD $scratch-%d(SP), R%v", m.frame, p)
	return p
}

// register returns x in a register, which must not be changed.
func (m *arm64) register(x Int) *register {
	if _, held := x.(*register); !held {
		r := m.newInt()
		m.integer(intSet, r, x)
		x = r
	}
	return x.(*register)
}

// changed forgets the addresses that were made from a register.
func (m *arm64) changed(r Int) {
	maps.DeleteFunc(m.sums, func(a Addr, _ *register) bool { return a.base == r || a.index == r })
}

func (m *arm64) integer(o intOp, dst, src Int) {
	defer m.changed(dst)
	if down, ok := dst.(slot); ok {
		if o != intSet {
			value := m.register(dst)
			m.integer(o, value, src)
			src = value
		}
		m.emit("MOVD R%v, slot-%d(SP)", m.register(src), down)
		return
	}
	field, toField := dst.(argument)
	down, fromSlot := src.(slot)
	n, constant := src.(int)
	_, fromField := src.(argument)
	switch mnemonic := [...]string{intAdd: "ADD", intSub: "SUB", intMul: "MUL", intDiv: "UDIV", intAnd: "AND"}[o]; {
	case toField && o == intSet:
		m.emit("MOVD R%v, %s(R%v)", m.register(src), field, m.args)
	case o == intSet32:
		m.emit("MOVWU %s(R%v), R%v", src, m.args, dst)
	case o == intSet && fromField:
		m.emit("MOVD %s(R%v), R%v", src, m.args, dst)
	case o == intSet && fromSlot:
		m.emit("MOVD slot-%d(SP), R%v", down, dst)
	case o == intSet && constant:
		m.emit("MOVD $%d, R%v", n, dst)
	case o == intSet:
		m.emit("MOVD R%v, R%v", src, dst)
	case constant && o != intMul && o != intDiv:
		m.emit("%s $%d, R%v", mnemonic, n, dst)
	default:
		m.emit("%s R%v, R%v", mnemonic, m.register(src), dst)
	}
}

// memory returns a base and an offset in bytes, which is all that a vector load takes.
func (m *arm64) memory(a Addr) (base *register, offset int) {
	if a.index == nil {
		return m.register(a.base), 4 * a.offset
	}
	offset, a.offset = 4*a.offset, 0
	if m.sums[a] == nil {
		sum := m.newInt()
		m.address(sum, a)
		m.sums[a] = sum.(*register)
	}
	return m.sums[a], offset
}

func (m *arm64) address(dst Int, a Addr) {
	from := m.register(a.base)
	if a.index != nil {
		m.emit("ADD R%v<<%d, R%v, R%v", m.register(a.index), 1+a.scale, from, dst)
		from = dst.(*register)
	}
	if a.offset != 0 || a.index == nil {
		m.emit("ADD $%d, R%v, R%v", 4*a.offset, from, dst)
	}
	m.changed(dst)
}

func (m *arm64) loadInt32(dst Int, a Addr) {
	base, offset := m.memory(a)
	m.emit("MOVW %d(R%v), R%v", offset, base, dst)
	m.changed(dst)
}

func (m *arm64) label(name string) {
	m.code = append(m.code, instruction{label: name})
	m.block++
	clear(m.sums)
}

func (m *arm64) jump(label string) { m.emit("B %s", label).target = label }

func (m *arm64) jumpIf(c Cond, label string) {
	n, constant := c.b.(int)
	field, inField := c.a.(argument)
	switch tests := c.relation == anyBits || c.relation == noBits; {
	case tests && inField && n < 256: // a bool is one byte
		low := m.newInt()
		m.emit("MOVBU %s(R%v), R%v", field, m.args, low)
		m.emit("TST $%d, R%v", n, low)
	case tests:
		m.emit("TST $%d, R%v", n, m.register(c.a))
	case constant:
		m.emit("CMP $%d, R%v", n, m.register(c.a))
	default:
		m.emit("CMP R%v, R%v", m.register(c.b), m.register(c.a))
	}
	mnemonic := [...]string{
		less: "BLT", notLess: "BGE", greater: "BGT", notGreater: "BLE",
		equal: "BEQ", notEqual: "BNE", anyBits: "BNE", noBits: "BEQ",
	}
	m.emit("%s %s", mnemonic[c.relation], label).target = label
}

func (m *arm64) prefetch(a Addr, cacheLevel int) {
	base, offset := m.memory(a)
	m.emit("PRFM %d(R%v), PLDL%dKEEP", offset, base, cacheLevel)
}
