package main

// These make neon a matrixMultiplier, for processors with i8mm or bf16.

func (m *neon) byteMatrixProducts() dotProduct {
	return func(sum, a, b vector) { m.into(sum, smmla, a, b) }
}

func (m *neon) pairMatrixProducts() dotProduct {
	return func(sum, a, b vector) { m.into(sum, bfmmla, a, b) }
}

func (m *neon) loadHalves(low, high Addr) vector {
	x, y := m.fresh(), m.fresh()
	m.read(8, x.register, low)
	if high == low {
		return x
	}
	m.read(8, y.register, high)
	return m.into(x, zip[0], x, y)
}

func (m *neon) swapHalves(x, y vector) {
	lows := m.result(zip[0], x, y)
	m.into(y, zip[1], x, y)
	m.move(x, lows)
}
