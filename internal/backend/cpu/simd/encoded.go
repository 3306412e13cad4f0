package simd

// Encoded is panels of a matrix of Uint4 or Uint8 codes. A panel is K rows of the columns of
// [GemmTile], and is made of lines. A line has a 32-bit word for each column, with some rows from the low bits up.
type Encoded struct {
	Format    Format
	Panels, K int
	Lines     []byte
	// Block rows, a whole number of lines, share a row of Scales and one of Zeros.
	// It divides K.
	Block  int
	Scales []float32
	// Zeros moves on by ZeroStride, which may be 0, for each block of each panel.
	Zeros      []float32
	ZeroStride int
}

// RowsPerLine returns how many rows of a panel one line holds.
func (f Format) RowsPerLine() int { return 32 / f.Bits() }

// PanelBytes returns the size of one panel's lines.
func (c *Encoded) PanelBytes() int { return c.K * GemmTile().Columns * c.Format.Bits() / 8 }

func (c *Encoded) check() bool {
	if c.Panels <= 0 || c.K <= 0 {
		return false
	}
	isUnknown := c.Format != Uint4 && c.Format != Uint8
	if isUnknown || c.Block <= 0 || c.K%c.Block != 0 || c.Block%c.Format.RowsPerLine() != 0 {
		panic("simd: no Encoded kernel of this shape")
	}
	reach(c.Lines, 0, c.Panels*c.PanelBytes())
	blocks := c.Panels * c.K / c.Block
	reach(c.Scales, 0, blocks*GemmTile().Columns)
	reach(c.Zeros, (blocks-1)*c.ZeroStride, GemmTile().Columns)
	return true
}

// Position returns where an element of a panel is, counted in elements from its start.
func (f Format) Position(row, col int) int {
	per := f.RowsPerLine()
	return (row/per*GemmTile().Columns+col)*per + row%per
}

// at returns an element, where rows count on through the panels.
func (c *Encoded) at(row, col int) float32 {
	block := row / c.Block
	conversion := Conversion{
		Format: c.Format, Scale: c.Scales[block*GemmTile().Columns+col], Zero: c.Zeros[block*c.ZeroStride+col],
	}
	return conversion.decode(c.Lines, c.Format.Position(row, col))
}

// Unpack writes the panels to Y as floats, one after another.
type Unpack struct {
	Encoded
	Y []float32
}

// Run computes Y.
func (k *Unpack) Run() {
	if !k.check() {
		return
	}
	y := k.Y[:k.Panels*k.K*GemmTile().Columns]
	reach(k.Y, 0, len(y))
	if k.vector() {
		return
	}
	for i := range y {
		y[i] = k.at(i/GemmTile().Columns, i%GemmTile().Columns)
	}
}

// EncodedGemv multiplies the row A by the panels, and writes all their columns to C.
type EncodedGemv struct {
	Encoded
	A []float32
	// Sums has the sum of A over each block.
	Sums []float32
	C    []float32
}

// Run computes C.
func (k *EncodedGemv) Run() {
	if !k.check() {
		return
	}
	reach(k.A, 0, k.K)
	reach(k.C, 0, k.Panels*GemmTile().Columns)
	reach(k.Sums, 0, k.K/k.Block)
	if k.vector() {
		return
	}
	for j := range k.Panels * GemmTile().Columns {
		var sum float32
		for row, x := range k.A[:k.K] {
			sum += x * k.at(j/GemmTile().Columns*k.K+row, j%GemmTile().Columns)
		}
		k.C[j] = sum
	}
}
