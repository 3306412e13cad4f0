package main

import "fmt"

// Memory bounds a transpose, and the narrower kernels take smaller matrices.
func init() { addFamily("transpose", []instructionSet{avx2Set, neonSet}, transposeVariants) }

// A matrix that is under a vector both ways is left to the twin.
func transposeVariants(set instructionSet) []variant {
	var variants []variant
	add := func(name, when string, rows, cols int) {
		variants = append(variants, variant{"Transpose", name, when, func(b *builder) { transpose(b, rows, cols) }})
	}
	// Bands of 16 rows write whole cache lines.
	for rows := cacheLine / 4; rows >= set.lanes; rows /= 2 {
		when := fmt.Sprintf("k.Rows >= %d && k.Cols >= %d", rows, set.lanes)
		add(fmt.Sprint("transposeBand", rows), when, rows, set.lanes)
	}
	for n := 1; n < set.lanes; n++ {
		add(fmt.Sprint("transposeRows", n), fmt.Sprintf("k.Rows == %d && k.Cols >= %d", n, set.lanes), n, set.lanes)
		add(fmt.Sprint("transposeCols", n), fmt.Sprintf("k.Cols == %d && k.Rows >= %d", n, set.lanes), set.lanes, n)
	}
	return variants
}

// transpose covers the matrix with rows×cols blocks, which overlap at the edges.
func transpose(b *builder, rows, cols int) {
	xStride := b.Var(b.Arg("XStride"))
	yStride := b.Var(b.Arg("YStride"))
	source := oneVector
	if cols < b.lanes {
		source.tail = b.m.tail(cols)
	}
	b.Overlapping(b.Arg("Rows"), rows, func(r Int) {
		xBand := b.Pointer(At(b.Arg("X"), b.Times(b.Var(r), xStride)))
		yBand := b.Pointer(At(b.Arg("Y"), r))
		b.Overlapping(b.Arg("Cols"), cols, func(c Int) {
			x := b.Walk(b.Pointer(At(xBand, c)), xStride)
			corner := b.Times(b.Var(c), yStride)
			for top := 0; top < rows; top += b.lanes {
				block := bundleOf[Vec](min(rows, b.lanes), func(int) vector { return b.Load(x.Next(), source)[0] })
				y := b.Walk(b.Pointer(At(yBand, corner).Plus(top)), yStride)
				for _, column := range b.m.(transposer).transpose(block, cols) {
					if rows < b.lanes {
						b.m.storeFirst(y.Next(), rows, column)
					} else {
						b.m.store(y.Next(), nil, column)
					}
				}
			}
		})
	})
}
