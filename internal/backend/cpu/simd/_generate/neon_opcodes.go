package main

import (
	"fmt"
	"strconv"
	"strings"
)

// An opcode is an instruction that Go's assembler may lack. In its GNU mnemonic, D, N
// and M stand for the registers that go at bits 0, 5 and 16. A test has binutils
// check every word that is written.
type opcode struct {
	bits     uint32
	mnemonic string
}

func onFloats(name string, bits uint32) opcode { return opcode{bits, name + " vD.4s, vN.4s, vM.4s"} }
func onBits(name string, bits uint32) opcode   { return opcode{bits, name + " vD.16b, vN.16b, vM.16b"} }
func onEach(name string, bits uint32) opcode   { return opcode{bits, name + " vD.4s, vN.4s"} }

var neonOps = map[vectorOp]opcode{
	opAdd: onFloats("fadd", 0x4e20d400), opSub: onFloats("fsub", 0x4ea0d400),
	opMul: onFloats("fmul", 0x6e20dc00), opDiv: onFloats("fdiv", 0x6e20fc00),
	opMax: onFloats("fmax", 0x4e20f400), opMin: onFloats("fmin", 0x4ea0f400),
	opAnd: onBits("and", 0x4e201c00), opOr: onBits("orr", 0x4ea01c00), opXor: onBits("eor", 0x6e201c00),
	opIntAdd: onFloats("add", 0x4ea08400), opIntSub: onFloats("sub", 0x6ea08400),
	opMaxUint8: onBits("umax", 0x6e206400), opMaxInt8: onBits("smax", 0x4e206400),
	opSqrt: onEach("fsqrt", 0x6ea1f800), opFloor: onEach("frintm", 0x4e219800), opCeil: onEach("frintp", 0x4ea18800),
	opRound:      onEach("frintn", 0x4e218800),
	opIntToFloat: onEach("scvtf", 0x4e21d800),
	opFloatToInt: onEach("fcvtns", 0x4e21a800), opTruncateToInt: onEach("fcvtzs", 0x4ea1b800),
}

// reversed has each comparison with its operands swapped.
var reversed = [...]opcode{
	isLess:   onFloats("fcmgt", 0x6ea0e400),
	isAtMost: onFloats("fcmge", 0x6e20e400),
	isEqual:  onFloats("fcmeq", 0x4e20e400),
}

var (
	fmla, cmhi    = onFloats("fmla", 0x4e20cc00), onFloats("cmhi", 0x6ea03400)
	bsl, bit, bif = onBits("bsl", 0x6e601c00), onBits("bit", 0x6ea01c00), onBits("bif", 0x6ee01c00)
	trn           = [2]opcode{onFloats("trn1", 0x4e802800), onFloats("trn2", 0x4e806800)}
	zip           = [2]opcode{{0x4ec03800, "zip1 vD.2d, vN.2d, vM.2d"}, {0x4ec07800, "zip2 vD.2d, vN.2d, vM.2d"}}
	rotateHalves  = opcode{0x6e004000, "ext vD.16b, vN.16b, vM.16b, #8"}
	swapPairs     = onEach("rev64", 0x4ea00800)

	zeroVector = opcode{0x6f00e400, "movi vD.2d, #0"}
	spreadLane = opcode{0x4e040400, "dup vD.4s, vN.s[0]"}
	spreadInt  = opcode{0x4e040c00, "dup vD.4s, wN"}
	fmlaByLane = opcode{0x4f801000, "fmla vD.4s, vN.4s, vM.s[0]"}
	sdotByLane = opcode{0x4f80e000, "sdot vD.4s, vN.16b, vM.4b[0]"}
	smmla      = opcode{0x4e80a400, "smmla vD.4s, vN.16b, vM.16b"}
	bfmmla     = opcode{0x6e40ec00, "bfmmla vD.4s, vN.8h, vM.8h"}
	loadLane   = [3]opcode{1: {0x0d409000, "ld1 {vD.s}[1], [xN]"}, 2: {0x4d408000, "ld1 {vD.s}[2], [xN]"}}
	storeLane  = [3]opcode{1: {0x0d009000, "st1 {vD.s}[1], [xN]"}, 2: {0x4d008000, "st1 {vD.s}[2], [xN]"}}

	smull, smull2 = opcode{0x0e20c000, "smull vD.8h, vN.8b, vM.8b"}, opcode{0x4e20c000, "smull2 vD.8h, vN.16b, vM.16b"}
	addp, sadalp  = opcode{0x4e60bc00, "addp vD.8h, vN.8h, vM.8h"}, opcode{0x4e606800, "sadalp vD.4s, vN.8h"}
	lowShorts     = opcode{0x4e401800, "uzp1 vD.8h, vN.8h, vM.8h"}
	lowBytes      = onBits("uzp1", 0x4e001800)
	lookUpBytes   = opcode{0x4e000000, "tbl vD.16b, {vN.16b}, vM.16b"}
	toHalves      = opcode{0x0e216800, "fcvtn vD.4h, vN.4s"}

	// widenings lists the steps from each narrowKind to whole lanes.
	widenings = [...][]opcode{
		unsignedBytes:  {{0x2f08a400, "uxtl vD.8h, vN.8b"}, {0x2f10a400, "uxtl vD.4s, vN.4h"}},
		signedBytes:    {{0x0f08a400, "sxtl vD.8h, vN.8b"}, {0x0f10a400, "sxtl vD.4s, vN.4h"}},
		unsignedShorts: {{0x2f10a400, "uxtl vD.4s, vN.4h"}},
		halfFloats:     {{0x0e217800, "fcvtl vD.4s, vN.4h"}},
	}
)

func shiftBy(left int) opcode {
	if left < 0 {
		return opcode{0x4f000400 | uint32(64+left)<<16, fmt.Sprint("sshr vD.4s, vN.4s, #", -left)}
	}
	return opcode{0x4f205400 | uint32(left)<<16, fmt.Sprint("shl vD.4s, vN.4s, #", left)}
}

// word returns the line for an opcode on some registers.
func (o opcode) word(registers []*register) string {
	for i, r := range registers {
		o.bits |= uint32(r.number) << [...]int{0, 5, 16}[i]
		o.mnemonic = strings.Replace(o.mnemonic, "DNM"[i:i+1], strconv.Itoa(r.number), 1)
	}
	return fmt.Sprintf("WORD $%#08x // %s", o.bits, o.mnemonic)
}
