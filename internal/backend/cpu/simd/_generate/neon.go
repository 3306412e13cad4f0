package main

import (
	"fmt"
	"slices"
)

var vectorRegisters = &registerClass{"vector", []int{
	0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19,
	20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31,
}}

// neon is the machine for Advanced SIMD, with or without the dot product.
type neon struct {
	arm64
	dot       bool
	constants []literal
	table     Int
}

type (
	// A variable is a vector in a register.
	variable struct {
		*register
		block int // where it was declared
	}
	// A lane is a broadcast that is not spread yet. A product can take it as it is,
	// which leaves the vector units to the multiply-adds.
	lane struct {
		*register
		spread *variable
	}
	literal [4]uint32
)

func newNEON() machine    { return &neon{} }
func newNEONDot() machine { return &neon{dot: true} }

func (m *neon) function(name string, body func()) {
	m.arm64.function(name, func() {
		m.table = m.newInt()
		at, table := len(m.code), m.table.(*register)
		load := m.emit("MOVD $constants<>(SB), R%v", table).text
		m.code[at].text = func() string {
			if table.last == table.first {
				return ""
			}
			return load()
		}
		body()
	})
}

func (m *neon) assembly() ([]byte, error) {
	head := []byte("\n#include \"textflag.h\"\n#include \"go_asm.h\"\n")
	for i, words := range m.constants {
		for half := range 2 {
			const line = "\nDATA constants<>+%d(SB)/8, $0x%08x%08x"
			head = fmt.Appendf(head, line, 16*i+8*half, words[2*half+1], words[2*half])
		}
	}
	if m.constants != nil {
		head = fmt.Appendf(head, "\nGLOBL constants<>(SB), RODATA|NOPTR, $%d\n", 16*len(m.constants))
	}
	return append(head, m.file.Bytes()...), m.err
}

func (m *neon) fresh() *variable { return &variable{&register{class: vectorRegisters}, m.block} }

func (m *neon) do(o opcode, registers ...*register) {
	m.code = append(m.code, instruction{registers: registers, text: func() string { return o.word(registers) }})
}

// into applies an opcode to some vectors.
func (m *neon) into(dst vector, o opcode, operands ...vector) vector {
	registers := []*register{dst.(*variable).register}
	for _, v := range operands {
		registers = append(registers, m.held(v).register)
	}
	m.do(o, registers...)
	return dst
}

func (m *neon) result(o opcode, operands ...vector) vector { return m.into(m.fresh(), o, operands...) }

func (m *neon) newVector() vector           { return m.fresh() }
func (m *neon) constant(bits uint32) vector { return literal{bits, bits, bits, bits} }
func (m *neon) view(a Addr) vector          { return m.load(a, nil) }

// inRegister leaves a lane as it is, for a product.
func (m *neon) inRegister(v vector) vector {
	if _, ok := v.(*lane); ok {
		return v
	}
	return m.held(v)
}

func (m *neon) held(v vector) *variable {
	switch v := v.(type) {
	case *variable:
		return v
	case *lane:
		if v.spread == nil || v.spread.block != m.block {
			v.spread = m.fresh()
			m.do(spreadLane, v.spread.register, v.register)
		}
		return v.spread
	}
	r := m.fresh()
	m.move(r, v)
	return r
}

func (m *neon) move(dst, src vector) {
	to := dst.(*variable).register
	switch words, isLiteral := src.(literal); {
	case !isLiteral:
		from := m.held(src).register
		to.twin = from
		m.code = append(m.code, instruction{registers: []*register{from, to}, text: func() string {
			if from.number == to.number {
				return ""
			}
			return fmt.Sprintf("VMOV V%v.B16, V%v.B16", from, to)
		}})
	case words == literal{}:
		m.do(zeroVector, to)
	default:
		if !slices.Contains(m.constants, words) {
			m.constants = append(m.constants, words)
		}
		m.read(16, to, At(m.table, 4*slices.Index(m.constants, words)))
	}
}

// replace gives dst the contents of a vector that is not needed again. Within the
// block that declared dst, that takes no instruction.
func (m *neon) replace(dst, v vector) {
	if d := dst.(*variable); d.block == m.block {
		d.register = v.(*variable).register
	} else {
		m.move(dst, v)
	}
}

var moves = map[int]string{4: "FMOVS", 8: "FMOVD", 16: "FMOVQ"}

// read zeroes the rest of the register.
func (m *neon) read(bytes int, dst *register, a Addr) {
	base, offset := m.memory(a)
	m.emit("%s %d(R%v), F%v", moves[bytes], offset, base, dst)
}

func (m *neon) write(bytes int, a Addr, v vector) {
	src := m.held(v).register
	base, offset := m.memory(a)
	m.emit("%s F%v, %d(R%v)", moves[bytes], src, offset, base)
}

// tail is the count itself, of which the two low bits are read. They are never both 0.
func (m *neon) tail(count Int) tailMask {
	n := m.newInt()
	m.integer(intSet, n, count)
	m.integer(intAnd, n, 3)
	return n
}

// laterLanes loads or stores the second and the third lane, if a tail has them.
func (m *neon) laterLanes(access [3]opcode, a Addr, t tailMask, v *register) {
	base, offset := m.memory(a)
	p := m.newInt().(*register)
	m.emit("ADD $%d, R%v, R%v", offset+4, base, p)
	m.emit("TBZ $1, R%v, 5(PC)", t)
	m.do(access[1], v, p)
	m.emit("TBZ $0, R%v, 3(PC)", t)
	m.emit("ADD $4, R%v", p)
	m.do(access[2], v, p)
}

func (m *neon) load(a Addr, t tailMask) vector {
	v := m.fresh()
	if t == nil {
		m.read(16, v.register, a)
	} else {
		m.read(4, v.register, a)
		m.laterLanes(loadLane, a, t, v.register)
	}
	return v
}

func (m *neon) store(a Addr, t tailMask, v vector) {
	v = m.held(v)
	if t == nil {
		m.write(16, a, v)
	} else {
		m.write(4, a, v)
		m.laterLanes(storeLane, a, t, m.held(v).register)
	}
}

func (m *neon) storeFirst(a Addr, lanes int, v vector) {
	m.write(4*min(lanes, 2), a, v)
	if lanes == 3 {
		p := m.newInt()
		m.address(p, a.Plus(2))
		m.do(storeLane[2], m.held(v).register, p.(*register))
	}
}

func (m *neon) loadNarrow(a Addr, kind narrowKind) vector {
	v := m.fresh()
	m.read(4*kind.bytes(), v.register, a)
	for _, step := range widenings[kind] {
		m.into(v, step, v)
	}
	return v
}

func (m *neon) storeHalves(a Addr, v vector) { m.write(8, a, m.result(toHalves, v)) }

func (m *neon) storeBytes(a Addr, v []vector) {
	if len(v) == 3 {
		m.storeBytes(a, v[:2])
		m.storeBytes(a.Plus(2), v[2:])
		return
	}
	first := m.result(lowShorts, v[0], v[1%len(v)])
	second := first
	if len(v) > 2 {
		second = m.result(lowShorts, v[2], v[3])
	}
	m.write(4*len(v), a, m.result(lowBytes, first, second))
}

func (m *neon) spreadInt(n Int) vector {
	v := m.fresh()
	m.do(spreadInt, v.register, m.register(n))
	return v
}

func (m *neon) fill(t tailMask, v, outside vector) vector {
	return m.into(m.result(cmhi, m.spreadInt(t), literal{0, 1, 2, 3}), bsl, v, outside)
}

func (m *neon) broadcast(a Addr) vector {
	v := &lane{register: m.fresh().register}
	m.read(4, v.register, a)
	return v
}

func (m *neon) broadcastField(field Int) vector {
	v := &lane{register: m.fresh().register}
	m.emit("FMOVS %s(R%v), F%v", field, m.args, v.register)
	return m.held(v)
}

func (m *neon) broadcastCount(n Int) vector { return m.unary(opIntToFloat, m.spreadInt(n)) }

func (m *neon) unary(o vectorOp, a vector) vector { return m.result(neonOps[o], a) }

func (m *neon) binary(o vectorOp, dst, a, b vector) {
	if o != opGreater && o != opLesser {
		m.into(dst, neonOps[o], a, b)
		return
	}
	a = m.held(a)
	b = m.held(b)
	low, high := a, b
	if o == opGreater {
		low, high = b, a
	}
	switch chosen := m.compare(isLess, low, high); dst {
	case a:
		m.into(dst, bif, b, chosen)
	case b:
		m.into(dst, bit, a, chosen)
	default:
		m.replace(dst, m.into(chosen, bsl, a, b))
	}
}

func (m *neon) mulAdd(dst, a, b, c vector) {
	sum := c
	if dst != c {
		sum = m.fresh()
		m.move(sum, c)
	}
	if _, ok := b.(*lane); ok {
		a, b = b, a
	}
	if scalar, ok := a.(*lane); ok {
		m.do(fmlaByLane, m.held(sum).register, m.held(b).register, scalar.register)
	} else {
		m.into(sum, fmla, a, b)
	}
	if dst != c {
		m.replace(dst, sum)
	}
}

// byteProducts takes a's bytes to be signed.
func (m *neon) byteProducts() dotProduct {
	if m.dot {
		return func(sum, a, b vector) { m.do(sdotByLane, m.held(sum).register, m.held(b).register, a.(*lane).register) }
	}
	return func(sum, a, b vector) {
		m.into(sum, sadalp, m.result(addp, m.result(smull, a, b), m.result(smull2, a, b)))
	}
}

func (m *neon) compare(r comparison, a, b vector) condition { return m.result(reversed[r], b, a) }

func (m *neon) choose(c condition, yes, no vector) vector {
	v := m.fresh()
	m.move(v, c)
	return m.into(v, bsl, yes, no)
}

func (m *neon) shift(v vector, left int) vector { return m.result(shiftBy(left), v) }

func (m *neon) exchange(v vector, distance int) vector {
	if distance == 1 {
		return m.result(swapPairs, v)
	}
	return m.result(rotateHalves, v, v)
}

func (m *neon) transpose(rows []vector, columns int) []vector {
	row := func(i int) vector { return rows[min(i, len(rows)-1)] }
	result := make([]vector, columns)
	for parity := range min(columns, 2) {
		upper := m.result(trn[parity], row(0), row(1))
		lower := m.result(trn[parity], row(2), row(3))
		for c := parity; c < columns; c += 2 {
			result[c] = m.result(zip[c/2], upper, lower)
		}
	}
	return result
}
