package main

import "fmt"

func init() { addFamily("tiles", []instructionSet{amxSet}, tileVariants) }

const (
	// tileSide is the rows of a tile, and the 32-bit elements in each.
	tileSide = 16
	// sumStride is between the rows of TileGemm's Sums.
	sumStride = 64
	// linesPerPass are prefetched for each step of B, by a block of one tile's height: half a panel's
	// worth. A taller block fetches half as many, since others are likely to follow it.
	linesPerPass = 32
)

// A tileKind is one Arithmetic of TileGemm. A split side has a tile of rests after each leading one.
type tileKind struct {
	name           string
	instruction    tileProduct
	splitA, splitB bool
}

var tileKinds = []tileKind{
	{"Bytes", tileBytes, false, false},
	{"Pairs", tilePairs, false, false},
	{"SplitPairs", tilePairs, true, true},
	{"SplitByPairs", tilePairs, true, false},
}

func tileVariants(instructionSet) (variants []variant) {
	for _, kind := range tileKinds {
		for _, shape := range [][2]int{{2, 2}, {2, 1}, {1, 2}, {1, 1}} {
			down, across := shape[0], shape[1]
			variants = append(variants, variant{
				"tileBlocks",
				fmt.Sprintf("tiles%s%dx%d", kind.name, down, across),
				fmt.Sprintf("k.Arithmetic == %s && k.Down == %d && k.Across == %d", kind.name, down, across),
				func(b *builder) { tileBlock{b, b.m.(amx), kind, down, across}.all() },
			})
		}
	}
	return variants
}

// A tileBlock is up to two by two tiles of sums, in tiles 0 to 3. Tiles 4 and 5 hold A, and 6 and 7 hold B.
type tileBlock struct {
	*builder
	unit amx
	tileKind
	down, across int
}

const firstOfA, firstOfB = 4, 6

// all configures and releases the tiles within the one call, since they belong to the thread.
func (t tileBlock) all() {
	t.unit.configure(At(t.Var(t.Arg("Shapes")), 0))
	a, sums := t.Var(t.Arg("A")), t.Var(t.Arg("Sums"))
	prefetch := t.Var(t.Arg("Prefetch"))
	t.CountDown(t.Slot(t.Arg("RowBlocks")), func() {
		column := t.Var(0)
		t.CountDown(t.Slot(t.Arg("ColumnBlocks")), func() {
			t.eachSum(func(sum, _, _ int) { t.unit.zeroTile(sum) })
			t.addProducts(a, t.Pointer(At(t.Arg("B"), column)), prefetch)
			corner, stride := t.Pointer(At(sums, column)), t.Var(sumStride)
			t.eachSum(func(sum, row, col int) {
				t.unit.storeTile(At(corner, stride).Plus((row*sumStride+col)*tileSide), sum)
			})
			t.Inc(column, t.across*tileSide)
		})
		t.Advance(a, t.Times(t.Var(t.Arg("AStride")), t.down*tileSide))
		t.Advance(sums, t.down*tileSide*sumStride)
	})
	t.unit.release()
}

func (t tileBlock) eachSum(f func(sum, row, col int)) {
	for row := range t.down {
		for col := range t.across {
			f(2*row+col, row, col)
		}
	}
}

func (t tileBlock) addProducts(firstRow, b, prefetch Int) {
	aStride, bStride := t.Var(t.Arg("AStride")), t.Var(t.Arg("BStride"))
	tileOfB := t.Times(t.Var(bStride), tileSide)
	rows := []Int{t.Var(firstRow), t.Pointer(At(firstRow, t.Times(t.Var(aStride), tileSide)))}[:t.down]
	// pass multiplies one step, and first loads those of its sides that have an address.
	pass := func(offsetInA *int, b Int) {
		t.eachSum(func(sum, row, col int) {
			if offsetInA != nil && col == 0 {
				t.unit.loadTile(firstOfA+row, At(rows[row], aStride).Plus(*offsetInA))
			}
			if b != nil && row == 0 {
				t.unit.loadTile(firstOfB+col, At(b, bStride).Plus(col*tileSide))
			}
			t.unit.multiplyTiles(t.instruction, sum, firstOfA+row, firstOfB+col)
		})
	}
	leading, rests := new(0), new(tileSide)
	t.Repeat(t.Arg("Steps"), func() {
		if t.splitB {
			pass(leading, t.Pointer(At(b, tileOfB)))
			pass(nil, b)
		} else {
			pass(leading, b)
		}
		if t.splitA {
			pass(rests, nil)
		}
		for _, row := range rows {
			t.Advance(row, tilesIn(t.splitA)*tileSide)
		}
		for range tilesIn(t.splitB) {
			t.Advance(b, tileOfB)
			t.fetchAhead(prefetch)
		}
	})
}

func tilesIn(split bool) int {
	if split {
		return 2
	}
	return 1
}

func (t tileBlock) fetchAhead(prefetch Int) {
	for range linesPerPass / t.down {
		t.m.prefetch(At(prefetch, 0), 2)
		t.Inc(prefetch, t.Arg("PrefetchStep"))
	}
}

// addTileSums adds what TileGemm has computed, if anything, to the sums of a vector kernel.
func addTileSums[S bundle](g *gemmPanel, op vectorOp, sums []S) {
	if g.arch != amxSet.arch {
		return
	}
	g.If(NotNil(g.Arg("Sums")), func() {
		first := g.Pointer(At(g.Arg("Sums"), g.Times(g.Var(g.row), sumStride)))
		for i, sum := range sums {
			for v := range sum {
				g.m.binary(op, sum[v], sum[v], g.m.view(At(first, i*sumStride+v*g.lanes)))
			}
		}
	})
}
