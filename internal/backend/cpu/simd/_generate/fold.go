package main

import "math"

type fold struct {
	name     string
	op       vectorOp
	identity float64
}

var (
	foldDot = fold{"Dot", opAdd, 0}
	foldSum = fold{"Sum", opAdd, 0}
	foldMax = fold{"Max", opMax, math.Inf(-1)}
	foldMin = fold{"Min", opMin, math.Inf(1)}
	// quickMax may drop a NaN, which the sum of a softmax then meets.
	quickMax = fold{op: opGreater, identity: math.Inf(-1)}
)

func init() { addFamily("fold", floatSets, foldVariants) }

func foldVariants(instructionSet) []variant {
	variants := []variant{{"Window", "windowDot", "k.Fold == FoldDot", func(b *builder) {
		b.m.flushingDenormals(func() { window(b, foldDot) })
	}}}
	for _, f := range []fold{foldSum, foldMax, foldMin} {
		when := "k.Fold == Fold" + f.name
		variants = append(variants,
			variant{"Window", "window" + f.name, when, func(b *builder) { window(b, f) }},
			variant{"Reduce", "reduce" + f.name, when, func(b *builder) { reduce(b, f) }})
	}
	// Four bytes go through a lane as its bits, and the identities are the least of them.
	unsigned := fold{"Uint8", opMaxUint8, 0}
	signed := fold{"Int8", opMaxInt8, float64(math.Float32frombits(0x80808080))}
	for _, f := range []fold{unsigned, signed} {
		when := "k.Fold == FoldMax" + f.name
		variants = append(variants, variant{"Window", "windowMax" + f.name, when, func(b *builder) { window(b, f) }})
	}
	return variants
}

func window(b *builder, f fold) {
	x, y := b.Matrix("X", "XPixel"), b.Matrix("Y", "YPixel")
	channels := b.Columns(b.Arg("Channels"), b.chains)
	b.EachRow(b.Arg("Pixels"), []matrix{x, y}, func() {
		channels.Each(func(channel Int, s span) {
			result := b.Declare(s.vectors)
			rows := []matrix{{b.Pointer(x.At(channel)), b.Arg("XRow")}}
			if f == foldDot {
				b.startFromBias(result, channel, s)
				rows = append(rows, matrix{b.Pointer(At(b.Arg("W"), channel)), b.Arg("WRow")})
			} else {
				b.Assign(result, b.Const(f.identity))
			}
			b.EachRow(b.Arg("Rows"), rows, func() {
				taps := []matrix{{b.Var(rows[0].row), b.Arg("XCol")}}
				if f == foldDot {
					taps = append(taps, matrix{b.Var(rows[1].row), b.Arg("Channels")})
				}
				b.EachRow(b.Arg("Cols"), taps, func() {
					if f != foldDot {
						b.UpdateFrom(f.op, result, taps[0].At(0), s)
						return
					}
					for i := range result {
						part := span{1, s.mask(i)}
						x := b.Load(taps[0].At(i*b.lanes), part)
						weight := b.Load(taps[1].At(i*b.lanes), part)
						b.AddProduct(result[i:i+1], x, weight)
					}
				})
			})
			if f == foldSum {
				b.Update(opMul, result, b.FloatArg("Scale"))
			}
			b.ApplyClamp(result)
			b.Store(y.At(channel), s, result)
		})
	})
}

// foldRow folds the terms of a row, and returns the result in every lane.
func (b *builder) foldRow(f fold, c columns, term term) Vec {
	result := b.Copies(1, b.Const(f.identity))
	c.Each(func(column Int, s span) {
		b.Update(f.op, result, b.Merge(f.op, b.Fill(s, term(column, s), f.identity)))
	})
	return b.Across(f.op, result)
}

func reduce(b *builder, f fold) {
	x, y := b.Matrix("X", "XStride"), matrix{b.Var(b.Arg("Y")), 1}
	columns := b.Columns(b.Arg("Cols"), b.bundle)
	b.EachRow(b.Arg("Rows"), []matrix{x, y}, func() {
		result := b.foldRow(f, columns, func(column Int, s span) Vec { return b.Load(x.At(column), s) })
		if f == foldSum {
			result = b.Mul(result, b.FloatArg("Scale"))
		}
		b.m.storeFirst(y.At(0), 1, result[0])
	})
}
