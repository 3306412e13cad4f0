package main

func init() { addFamily("attention", floatSets, attentionVariants) }

func attentionVariants(instructionSet) []variant {
	flushing := func(b *builder) { b.m.flushingDenormals(func() { runningSoftmax(b) }) }
	return []variant{{"RunningSoftmax", "runningSoftmax", "", flushing}, {"Rotate", "rotate", "", rotate}}
}

func runningSoftmax(b *builder) {
	x := b.Matrix("X", "XStride")
	tops := matrix{b.Var(b.Arg("Max")), 1}
	sums := matrix{b.Var(b.Arg("Sum")), 1}
	rescales := matrix{b.Var(b.Arg("Rescale")), 1}
	columns := b.Columns(b.Arg("Cols"), b.bundle)
	b.EachRow(b.Arg("Rows"), []matrix{x, tops, sums, rescales}, func() {
		scale := b.FloatArg("Scale")
		greatest := b.foldRow(quickMax, columns, func(column Int, s span) Vec { return b.Load(x.At(column), s) })
		top := b.Apply(opGreater, b.Mul(greatest, scale), b.Broadcast(tops.At(0)))

		// Adding one vector after another keeps each lane's order whatever the row's length.
		total := b.Copies(1, b.Const(0))
		columns.Each(func(column Int, s span) {
			weights := b.expNonPositive(b.Sub(b.Mul(b.Load(x.At(column), s), scale), top))
			b.Store(x.At(column), s, weights)
			for _, v := range b.Fill(s, weights, 0) {
				b.Update(opAdd, total, Vec{v})
			}
		})

		rescale := b.expNonPositive(b.Sub(b.Broadcast(tops.At(0)), top))
		sum := b.Add(b.Mul(b.Broadcast(sums.At(0)), rescale), b.Across(opAdd, total))
		b.m.storeFirst(tops.At(0), 1, top[0])
		b.m.storeFirst(sums.At(0), 1, sum[0])
		b.m.storeFirst(rescales.At(0), 1, rescale[0])
	})
}

func rotate(b *builder) {
	const vectors = 2 // each needs six registers
	x, y := b.Matrix("X", "XStride"), b.Matrix("Y", "YStride")
	cosines := b.Matrix("Cos", "AngleStride")
	sines := b.Matrix("Sin", "AngleStride")
	half := b.Var(b.Arg("Half"))
	columns := b.Columns(half, vectors)
	b.EachRow(b.Arg("Rows"), []matrix{x, y, cosines, sines}, func() {
		xSecond, ySecond := b.Pointer(x.At(half)), b.Pointer(y.At(half))
		columns.Each(func(column Int, s span) {
			first := b.Load(x.At(column), s)
			second := b.Load(At(xSecond, column), s)
			cos := b.Load(cosines.At(column), s)
			sin := b.Load(sines.At(column), s)
			b.Store(y.At(column), s, b.Sub(b.Mul(first, cos), b.Mul(second, sin)))
			b.Store(At(ySecond, column), s, b.Add(b.Mul(first, sin), b.Mul(second, cos)))
		})
	})
}
