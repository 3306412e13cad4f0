package main

func init() { addFamily("backward", floatSets, backwardVariants) }

func backwardVariants(instructionSet) []variant {
	return []variant{
		{"SoftmaxGradient", "softmaxGradient", "", func(b *builder) {
			b.m.flushingDenormals(func() { softmaxGradient(b) })
		}},
		{"NormGradient", "rmsNormGradient", "k.RMS", func(b *builder) { normGradient(b, true) }},
		{"NormGradient", "layerNormGradient", "!k.RMS", func(b *builder) { normGradient(b, false) }},
	}
}

// A term gives some columns of a row, or of a formula in rows.
type term func(column Int, s span) Vec

func (b *builder) reading(m matrix) term {
	return func(column Int, s span) Vec { return b.Load(m.At(column), s) }
}

func (b *builder) product(x, y term) term {
	return func(column Int, s span) Vec { return b.Mul(x(column, s), y(column, s)) }
}

func (b *builder) shifted(x term, less Vec) term {
	return func(column Int, s span) Vec { return b.Sub(x(column, s), less) }
}

func softmaxGradient(b *builder) {
	weights := b.Matrix("Weights", "Stride")
	g := b.Matrix("G", "Stride")
	columns := b.Columns(b.Arg("Cols"), b.bundle)
	scale := b.FloatArg("Scale")
	b.EachRow(b.Arg("Rows"), []matrix{weights, g}, func() {
		mean := b.foldRow(foldSum, columns, b.product(b.reading(weights), b.reading(g)))
		result := b.product(b.reading(weights), b.shifted(b.reading(g), mean))
		columns.Each(func(column Int, s span) { b.Store(g.At(column), s, b.Mul(result(column, s), scale)) })
	})
}

func normGradient(b *builder, rms bool) {
	rows := []matrix{b.Matrix("X", "Cols"), b.Matrix("G", "Cols"), b.Matrix("Y", "Cols")}
	columns := b.Columns(b.Arg("Cols"), b.bundle/2)
	count := Vec{b.m.broadcastCount(b.Arg("Cols"))}
	mean := func(of term) Vec { return b.Div(b.foldRow(foldSum, columns, of), count) }
	b.EachRow(b.Arg("Rows"), rows, func() {
		x, g := b.reading(rows[0]), b.reading(rows[1])
		if !rms {
			x = b.shifted(x, mean(x))
			g = b.shifted(g, mean(g))
		}
		variance := b.Add(mean(b.product(x, x)), b.FloatArg("Epsilon"))
		along := b.Div(mean(b.product(x, g)), variance)
		scale := b.Div(b.Const(1), b.Map(opSqrt, variance))
		columns.Each(func(column Int, s span) {
			b.Store(rows[2].At(column), s, b.Mul(b.Sub(g(column, s), b.Mul(x(column, s), along)), scale))
		})
	})
}
