package main

import (
	"fmt"
	"strings"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// An encoder spells an instruction that Go's assembler lacks, once its operands have their
// registers. The mnemonic is in Intel's syntax, and a test has binutils check the two against each other.
type encoder func(operands []operand.Op) (code []byte, mnemonic string)

// unlisted adds such an instruction. It reads all its operands, and may write some of them.
func (m *amd64) unlisted(encode encoder, operands []operand.Op, written ...operand.Op) {
	i := &ir.Instruction{Opcode: "UNLISTED", Operands: operands, Inputs: operands, Outputs: written}
	m.Instruction(i)
	if m.encoders == nil {
		m.encoders = map[*ir.Instruction]encoder{}
	}
	m.encoders[i] = encode
}

func spellInBytes(i *ir.Instruction, encode encoder) {
	code, mnemonic := encode(i.Operands)
	var directives []string
	for _, b := range code {
		directives = append(directives, fmt.Sprintf("BYTE $%#02x", b))
	}
	i.Opcode = strings.Join(directives, "; ") + " // " + mnemonic
	i.Operands = nil
}

// The prefixes that VEX and EVEX stand for, as their field pp has them.
const (
	noPrefix byte = iota
	prefix66
	prefixF3
	prefixF2
)

const (
	map0F38        = 2
	registerDirect = 0xc0 // ModRM's mod
)

func numberOf(r operand.Op) byte { return byte(r.(reg.Physical).PhysicalIndex()) }

// inverted returns a bit of a register's number, as prefixes hold it.
func inverted(number byte, bit int) byte { return ^number >> bit & 1 }

// vex is an instruction of the map 0F38, up to its opcode. r, x and b are the registers in
// ModRM's reg, SIB's index, and rm or the base; v is the further operand.
type vex struct {
	prefix, opcode byte
	r, x, b, v     byte
	wide           bool // 256 bits
}

func (e vex) bytes(rest ...byte) []byte {
	if e.r|e.x|e.b|e.v > 15 {
		panic("VEX has only 16 registers")
	}
	first := inverted(e.r, 3)<<7 | inverted(e.x, 3)<<6 | inverted(e.b, 3)<<5 | map0F38
	second := ^e.v&15<<3 | e.prefix
	if e.wide {
		second |= 4
	}
	return append([]byte{0xc4, first, second, e.opcode}, rest...)
}

// onRegisters returns the whole of an instruction with no memory operand.
func (e vex) onRegisters() []byte { return e.bytes(registerDirect | e.r&7<<3 | e.b&7) }

// vexDotBytes is AVX-VNNI's VPDPBUSD, to which Go's assembler would give AVX-512's encoding.
func vexDotBytes(operands []operand.Op) (code []byte, mnemonic string) {
	sum, a, b := numberOf(operands[0]), numberOf(operands[1]), numberOf(operands[2])
	code = vex{prefix: prefix66, opcode: 0x50, r: sum, v: a, b: b, wide: true}.onRegisters()
	return code, fmt.Sprintf("{vex} vpdpbusd ymm%d, ymm%d, ymm%d", sum, a, b)
}

// evexDotPairs is VDPBF16PS.
func evexDotPairs(operands []operand.Op) (code []byte, mnemonic string) {
	const fixedBit, length512 = 4, 0x40
	sum, a, b := numberOf(operands[0]), numberOf(operands[1]), numberOf(operands[2])
	code = []byte{
		0x62,
		inverted(sum, 3)<<7 | inverted(b, 4)<<6 | inverted(b, 3)<<5 | inverted(sum, 4)<<4 | map0F38,
		^a&15<<3 | fixedBit | prefixF3,
		length512 | inverted(a, 4)<<3,
		0x52,
		registerDirect | sum&7<<3 | b&7,
	}
	return code, fmt.Sprintf("vdpbf16ps zmm%d, zmm%d, zmm%d", sum, a, b)
}

// unlistedDot returns a dotProduct of registers.
func (m *avx) unlistedDot(encode encoder) dotProduct {
	return func(sum, a, b vector) { m.unlisted(encode, []operand.Op{op(sum), m.held(a), m.held(b)}, op(sum)) }
}
