package main

func init() { addFamily("normalize", floatSets, normalizeVariants) }

func normalizeVariants(instructionSet) []variant {
	return []variant{
		{"Softmax", "softmax", "", func(b *builder) { b.m.flushingDenormals(func() { softmax(b) }) }},
		{"Norm", "rmsNorm", "k.RMS", func(b *builder) { norm(b, true) }},
		{"Norm", "layerNorm", "!k.RMS", func(b *builder) { norm(b, false) }},
	}
}

func softmax(b *builder) {
	x := b.Matrix("X", "XStride")
	mask := b.Matrix("Mask", "MaskStride")
	y := b.Matrix("Y", "YStride")
	columns := b.Columns(b.Arg("Cols"), b.bundle)
	b.EachRow(b.Arg("Rows"), []matrix{x, mask, y}, func() {
		scale := b.FloatArg("Scale")
		top := b.foldRow(quickMax, columns, func(column Int, s span) Vec {
			v := b.Mul(b.Load(x.At(column), s), scale)
			b.If(NotNil(b.Arg("Mask")), func() { b.UpdateFrom(opAdd, v, mask.At(column), s) })
			b.Store(y.At(column), s, v)
			return v
		})
		sum := b.foldRow(foldSum, columns, func(column Int, s span) Vec {
			v := b.expNonPositive(b.Sub(b.Load(y.At(column), s), top))
			b.Store(y.At(column), s, v)
			return v
		})
		inverse := b.Div(b.Const(1), sum)
		columns.Each(func(column Int, s span) { b.Store(y.At(column), s, b.Mul(b.Load(y.At(column), s), inverse)) })
	})
}

// norm uses the corrected two-pass method: the deviations from the rounded mean
// have a small mean of their own, the drift, which is taken off as well.
func norm(b *builder, rms bool) {
	x, y := b.Matrix("X", "XStride"), b.Matrix("Y", "YStride")
	gain, bias := b.Var(b.Arg("Gain")), b.Var(b.Arg("Bias"))
	columns := b.Columns(b.Arg("Cols"), b.bundle)
	count := Vec{b.m.broadcastCount(b.Arg("Cols"))}
	b.EachRow(b.Arg("Rows"), []matrix{x, y}, func() {
		load := func(column Int, s span) Vec { return b.Load(x.At(column), s) }
		var variance Vec
		centred := load
		if rms {
			variance = b.Div(b.foldRow(foldSum, columns, func(column Int, s span) Vec {
				v := load(column, s)
				return b.Mul(v, v)
			}), count)
		} else {
			mean := b.Div(b.foldRow(foldSum, columns, load), count)
			total := b.Copies(1, b.Const(0))
			squares := b.foldRow(foldSum, columns, func(column Int, s span) Vec {
				d := b.Fill(s, b.Sub(load(column, s), mean), 0)
				b.Update(opAdd, total, b.Merge(opAdd, d))
				return b.Mul(d, d)
			})
			drift := b.Div(b.Across(opAdd, total), count)
			variance = b.AtLeast(b.Sub(b.Div(squares, count), b.Mul(drift, drift)), b.Const(0))
			centred = func(column Int, s span) Vec { return b.Sub(b.Sub(load(column, s), mean), drift) }
		}
		scale := b.Div(b.Const(1), b.Map(opSqrt, b.Add(variance, b.FloatArg("Epsilon"))))
		columns.Each(func(column Int, s span) {
			v := b.Mul(centred(column, s), scale)
			b.If(NotNil(gain), func() { b.UpdateFrom(opMul, v, At(gain, column), s) })
			b.If(NotNil(bias), func() { b.UpdateFrom(opAdd, v, At(bias, column), s) })
			b.Store(y.At(column), s, v)
		})
	})
}
