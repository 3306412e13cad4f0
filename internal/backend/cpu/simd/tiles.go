package simd

// A TileArithmetic is what the quads of a [TileGemm] hold.
type TileArithmetic int

// The arithmetics. A split side has, after each tile's worth of leading parts, as many rests.
// Its product leaves out that of two rests.
const (
	Bytes        TileArithmetic = iota // uint8 by int8, into int32
	Pairs                              // bfloat16, into float32
	SplitPairs                         // both sides are split
	SplitByPairs                       // only A is
)

// parts returns how many quads stand for a step, in A and in B.
func (a TileArithmetic) parts() (inA, inB int) {
	switch a {
	case SplitPairs:
		return 2, 2
	case SplitByPairs:
		return 2, 1
	}
	return 1, 1
}

const (
	// TileSide is how many rows, columns and steps one tile has.
	TileSide = 16
	// TileSumStride is between the rows of a TileGemm's sums.
	TileSumStride = widestTile
)

// TileGemm multiplies rows by one panel on AMX. It leaves all else to the vector kernel
// whose panel it is, which takes its sums.
type TileGemm struct {
	Arithmetic TileArithmetic
	// N is at most 64, and is taken up to whole tiles. Steps counts tiles, and is at least 1.
	M, N, Steps int

	A, B             []Quad
	AStride, BStride int
	Sums             []Quad
	// Prefetch is pulled into the L2 cache evenly over the call, as far as there is time.
	Prefetch []Quad
}

// reachTileSums checks a vector kernel's Sums, which only the sets of x86 read.
func reachTileSums(sums []Quad, rows, columns int) {
	if sums == nil {
		return
	}
	if available.Has(NEON) {
		panic("simd: Arm has no tiles")
	}
	reach(sums, (rows-1)*TileSumStride, columns)
}

// Run computes the sums.
func (k *TileGemm) Run() {
	if k.M <= 0 || k.N <= 0 {
		return
	}
	if k.N > TileSumStride || k.Steps <= 0 {
		panic("simd: no TileGemm kernel of this shape")
	}
	inA, inB := k.Arithmetic.parts()
	columns := (k.N + TileSide - 1) / TileSide * TileSide
	reach(k.A, (k.M-1)*k.AStride, k.Steps*inA*TileSide)
	reach(k.B, (k.Steps*inB*TileSide-1)*k.BStride, columns)
	reach(k.Sums, (k.M-1)*TileSumStride, columns)
	if tilesFamily.set == portable {
		k.portable(columns)
		return
	}
	const side = 2 * TileSide
	rows, wide := k.M/side*side, columns/side*side
	prefetch := k.Prefetch
	for _, down := range [...][2]int{{0, rows}, {rows, k.M}} {
		for _, across := range [...][2]int{{0, wide}, {wide, columns}} {
			if down[0] < down[1] && across[0] < across[1] {
				k.runBlocks(down[0], down[1]-down[0], across[0], across[1]-across[0], prefetch)
				prefetch = nil
			}
		}
	}
}

// tileBlocks is blocks of one shape, each of Down by Across tiles.
type tileBlocks struct {
	Arithmetic              TileArithmetic
	Shapes                  *tileShapes
	Down, Across            int
	RowBlocks, ColumnBlocks int
	Steps                   int
	A, B, Sums              []Quad
	AStride, BStride        int
	Prefetch                []Quad
	PrefetchStep            int // in bytes
}

// runBlocks computes some rows and columns, each of which are whole blocks or less than one.
func (k *TileGemm) runBlocks(row, rows, column, columns int, prefetch []Quad) {
	const side, linesPerPass, cacheLine = 2 * TileSide, 32, 64
	height := min(rows, side)
	blocks := tileBlocks{
		Arithmetic: k.Arithmetic, Shapes: &shapesByHeight[height], Steps: k.Steps,
		Down: (height + TileSide - 1) / TileSide, Across: min(columns, side) / TileSide,
		RowBlocks: rows / height, ColumnBlocks: max(columns/side, 1),
		A: k.A[row*k.AStride:], AStride: k.AStride, B: k.B[column:], BStride: k.BStride,
		Sums: k.Sums[row*TileSumStride+column:], Prefetch: k.B,
	}
	if len(prefetch) > 0 {
		_, inB := k.Arithmetic.parts()
		prefetches := blocks.RowBlocks * blocks.ColumnBlocks * k.Steps * inB * linesPerPass / blocks.Down
		blocks.Prefetch = prefetch
		blocks.PrefetchStep = min(4*len(prefetch)/prefetches, cacheLine)
	}
	blocks.vector()
}

// tileShapes is the operand of LDTILECFG.
type tileShapes struct {
	palette  byte
	_        [15]byte
	rowBytes [16]uint16
	rows     [16]byte
}

// shapesByHeight has the shapes for a block of so many rows. See tileBlock in the generator.
var shapesByHeight = func() (all [2*TileSide + 1]tileShapes) {
	for height := range all {
		upper := min(height, TileSide)
		lower := height - upper
		all[height].palette = 1
		for tile, rows := range [...]int{upper, upper, lower, lower, upper, lower, TileSide, TileSide} {
			all[height].rows[tile] = byte(rows)
			all[height].rowBytes[tile] = uint16(min(rows, 1) * 4 * TileSide)
		}
	}
	return all
}()

func (k *TileGemm) portable(columns int) {
	for i := range k.M {
		var integers [widestTile]int32
		var floats [widestTile]float32
		k.sumRow(integers[:columns], floats[:columns], k.A[i*k.AStride:])
		for j := range columns {
			if k.Arithmetic == Bytes {
				k.Sums[i*TileSumStride+j] = quadOfBits(uint32(integers[j]))
			} else {
				k.Sums[i*TileSumStride+j] = QuadOf(floats[j])
			}
		}
	}
}

func (k *TileGemm) sumRow(integers []int32, floats []float32, a []Quad) {
	inA, inB := k.Arithmetic.parts()
	for step := range k.Steps * TileSide {
		tile, within := step/TileSide*TileSide, step%TileSide
		x, b := a[tile*inA+within:], k.B[(tile*inB+within)*k.BStride:]
		if k.Arithmetic == Bytes {
			addByteProducts(integers, x[0], b, 1)
			continue
		}
		addPairProducts(floats, x[0], b, 1)
		if inA == 2 {
			addPairProducts(floats, x[TileSide], b, 1)
		}
		if inB == 2 {
			addPairProducts(floats, x[0], b[TileSide*k.BStride:], 1)
		}
	}
}
