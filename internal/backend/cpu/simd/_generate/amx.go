package main

import (
	"encoding/binary"
	"fmt"

	"github.com/mmcloughlin/avo/operand"
)

// amx is the machine for Intel's tiles, of which kernels name the eight by number.
type amx struct{ *avx2 }

func newAMX() machine { return amx{newAVX2().(*avx2)} }

var generalNames = [...]string{
	"rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
}

// onMemory returns an instruction whose memory operand has a base, an index and a displacement.
func (e vex) onMemory(memory operand.Mem) (code []byte, address string) {
	const withSIB, byte8, byte32, noIndex = 4, 0x40, 0x80, 4
	e.b, e.x = numberOf(memory.Base), noIndex
	address = generalNames[e.b]
	var scale byte
	if memory.Index != nil {
		e.x = numberOf(memory.Index)
		scale = 2 // of 4 bytes
		address += "+" + generalNames[e.x] + "*4"
	}
	modRM, sib := e.r<<3|withSIB, scale<<6|e.x&7<<3|e.b&7
	if memory.Index == nil && e.b&7 != 4 {
		modRM = e.r<<3 | e.b&7
	}
	var displacement []byte
	switch d := memory.Disp; {
	case d == 0 && e.b&7 != 5: // with no displacement, that number would mean no base
	case d == int(int8(d)):
		modRM |= byte8
		displacement = []byte{byte(d)}
	default:
		modRM |= byte32
		displacement = binary.LittleEndian.AppendUint32(nil, uint32(d))
	}
	code = e.bytes(modRM)
	if modRM&7 == withSIB {
		code = append(code, sib)
	}
	return append(code, displacement...), fmt.Sprintf("[%s+%d]", address, memory.Disp)
}

// access adds an instruction on memory. Its mnemonic has a verb for the address.
func (m amx) access(e vex, mnemonic string, a Addr) {
	encode := func(operands []operand.Op) ([]byte, string) {
		code, address := e.onMemory(operands[0].(operand.Mem))
		return code, fmt.Sprintf(mnemonic, address)
	}
	m.unlisted(encode, []operand.Op{m.memory(a)})
}

func (m amx) fixed(e vex, mnemonic string) {
	m.unlisted(func([]operand.Op) ([]byte, string) { return e.onRegisters(), mnemonic }, nil)
}

// configure gives the tiles the shapes that the 64 bytes at an address describe.
func (m amx) configure(a Addr) { m.access(vex{prefix: noPrefix, opcode: 0x49}, "ldtilecfg %s", a) }

func (m amx) release() { m.fixed(vex{prefix: noPrefix, opcode: 0x49}, "tilerelease") }

func (m amx) zeroTile(tile int) {
	m.fixed(vex{prefix: prefixF2, opcode: 0x49, r: byte(tile)}, fmt.Sprint("tilezero tmm", tile))
}

// loadTile and storeTile take the address's index as the stride between rows.
func (m amx) loadTile(tile int, a Addr) {
	m.access(vex{prefix: prefixF2, opcode: 0x4b, r: byte(tile)}, fmt.Sprintf("tileloadd tmm%d, %%s", tile), a)
}

func (m amx) storeTile(a Addr, tile int) {
	m.access(vex{prefix: prefixF3, opcode: 0x4b, r: byte(tile)}, fmt.Sprintf("tilestored %%s, tmm%d", tile), a)
}

// A tileProduct adds the product of two tiles to a third.
type tileProduct struct {
	name           string
	prefix, opcode byte
}

var (
	tileBytes = tileProduct{"tdpbusd", prefix66, 0x5e} // unsigned by signed
	tilePairs = tileProduct{"tdpbf16ps", prefixF3, 0x5c}
)

func (m amx) multiplyTiles(p tileProduct, sum, a, b int) {
	e := vex{prefix: p.prefix, opcode: p.opcode, r: byte(sum), b: byte(a), v: byte(b)}
	m.fixed(e, fmt.Sprintf("%s tmm%d, tmm%d, tmm%d", p.name, sum, a, b))
}
