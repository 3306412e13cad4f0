package main

import "github.com/mmcloughlin/avo/operand"

// A codeMultiplier is a machine that multiplies weights' codes by inputs from -127 to 127.
type codeMultiplier interface {
	// codeProducts is told whether the codes fill their bytes. Narrower ones are never negative.
	codeProducts(wholeBytes bool) codeDot
	// loadTable reads 16 bytes, and lookUp replaces each byte by the one that it is the index of.
	loadTable(a Addr) vector
	lookUp(table, indices vector) vector
}

// A codeDot adds up the four products in each lane, over a group of steps.
type codeDot struct {
	// by readies the adding of the products with some codes.
	by func(codes vector) func(sum, x vector)
	// finish turns a sum into int32, in place.
	finish func(sum vector)
}

// plainDot is for a machine that has an instruction for it.
func plainDot(add func(sum, codes, x vector)) codeDot {
	by := func(codes vector) func(sum, x vector) { return func(sum, x vector) { add(sum, codes, x) } }
	return codeDot{by, func(vector) {}}
}

func (m *avx512) codeProducts(bool) codeDot { return plainDot(m.byteProducts()) }

func (m *neon) codeProducts(bool) codeDot {
	dot := m.byteProducts()
	return plainDot(func(sum, codes, x vector) { dot(sum, x, codes) })
}

func (m *avx2) codeProducts(wholeBytes bool) codeDot {
	switch {
	case m.vnni:
		return plainDot(m.byteProducts())
	case wholeBytes:
		return m.signedDot()
	}
	// Each lane is two int16, which may wrap on the way. With their start, they end within range.
	dot := plainDot(func(sum, codes, x vector) {
		pairs := m.fresh()
		m.VPMADDUBSW(op(x), op(codes), pairs)
		m.VPADDW(pairs, op(sum), op(sum))
	})
	dot.finish = func(sum vector) { m.VPMADDWD(op(m.constant(pairOfOnes)), op(sum), op(sum)) }
	return dot
}

// signedDot moves each code's sign to the input, since two products of magnitudes fit 16 bits.
func (m *avx2) signedDot() codeDot {
	add := m.pairwise(m.constant(pairOfOnes))
	by := func(codes vector) func(sum, x vector) {
		magnitudes := m.fresh()
		m.VPABSB(op(codes), magnitudes)
		return func(sum, x vector) {
			signed := m.fresh()
			m.VPSIGNB(op(codes), op(x), signed)
			add(sum, magnitudes, signed)
		}
	}
	return codeDot{by, func(vector) {}}
}

func (m *avx) loadTable(a Addr) vector {
	table := m.fresh()
	broadcast := func(operands ...operand.Op) { m.VBROADCASTI128(operands[0], operands[1]) }
	if m.bytes == zmmBytes {
		broadcast = m.VBROADCASTI32X4
	}
	broadcast(m.memory(a), table)
	return table
}

func (m *avx) lookUp(table, indices vector) vector {
	found := m.fresh()
	m.VPSHUFB(op(indices), op(table), found)
	return found
}

func (m *neon) loadTable(a Addr) vector { return m.load(a, nil) }

func (m *neon) lookUp(table, indices vector) vector { return m.result(lookUpBytes, table, indices) }
