package main

// A formula maps a bundle, which it must not overwrite. α and β are in registers only if it uses them.
type formula func(b *builder, x, alpha, beta Vec) Vec

func init() { addFamily("unary", floatSets, unaryVariants) }

func unaryVariants(set instructionSet) []variant {
	var variants []variant
	add := func(name string, bundle int, f formula) {
		body := func(b *builder) { unary(b, bundle, f) }
		variants = append(variants, variant{"Unary", "unary" + name, "k.Fn == " + name, body})
	}
	pure := func(f func(*builder, Vec) Vec) formula {
		return func(b *builder, x, _, _ Vec) Vec { return f(b, x) }
	}
	single := func(op vectorOp) formula {
		return func(b *builder, x, _, _ Vec) Vec { return b.Map(op, x) }
	}
	hardSigmoid := func(b *builder, x, alpha, beta Vec) Vec {
		return b.Clip(b.MulAdd(x, alpha, beta), b.Const(0), b.Const(1))
	}
	n := set.bundle
	add("Gelu", n, pure((*builder).gelu))
	add("Silu", n, pure(func(b *builder, x Vec) Vec { return b.Div(x, b.onePlusExpNeg(x)) }))
	add("HardSwish", n, func(b *builder, x, alpha, beta Vec) Vec { return b.Mul(x, hardSigmoid(b, x, alpha, beta)) })
	add("Copy", n, func(_ *builder, x, _, _ Vec) Vec { return x })
	add("Sigmoid", n, pure(func(b *builder, x Vec) Vec { return b.Div(b.Const(1), b.onePlusExpNeg(x)) }))
	add("Tanh", n, pure((*builder).tanh))
	add("GeluTanh", n, pure((*builder).geluTanh))
	add("Exp", n, pure((*builder).exp))
	add("Erf", n, pure((*builder).erf))
	add("Log", n/2, pure((*builder).log))
	add("Clip", n, (*builder).Clip)
	add("LeakyRelu", n, func(b *builder, x, alpha, _ Vec) Vec { return b.leaky(x, alpha) })
	add("HardSigmoid", n, hardSigmoid)
	add("Affine", n, (*builder).MulAdd)
	add("Neg", n, pure((*builder).Neg))
	add("Abs", n, pure((*builder).Abs))
	add("Square", n, pure(func(b *builder, x Vec) Vec { return b.Mul(x, x) }))
	add("Reciprocal", n, pure(func(b *builder, x Vec) Vec { return b.Div(b.Const(1), x) }))
	add("Sqrt", n, single(opSqrt))
	add("Floor", n, single(opFloor))
	add("Ceil", n, single(opCeil))
	add("Round", n, single(opRound))
	return variants
}

func unary(b *builder, bundle int, f formula) {
	alpha, beta := b.FloatArg("Alpha"), b.FloatArg("Beta")
	x := b.Var(b.Arg("X"))
	y := b.Var(b.Arg("Y"))
	left := b.Var(b.Arg("Rows"))
	xStride := b.Var(b.Arg("XStride"))
	yStride := b.Var(b.Arg("YStride"))

	// Rows go in pairs, so that even a panel-wide row fills the bundle.
	for _, rows := range []int{2, 1} {
		b.If(Not(Less(left, rows)), func() {
			columns := b.Columns(b.Arg("Cols"), bundle/rows)
			b.DoWhile(Not(Less(left, rows)), func() {
				xs, ys := []Int{x}, []Int{y}
				if rows == 2 {
					xs = append(xs, b.Pointer(At(x, xStride)))
					ys = append(ys, b.Pointer(At(y, yStride)))
				}
				columns.Each(func(column Int, s span) {
					var v Vec
					for _, row := range xs {
						v = append(v, b.View(At(row, column), s)...)
					}
					v = f(b, v, alpha, beta)
					for i, row := range ys {
						b.Store(At(row, column), s, v[i*s.vectors:])
					}
				})
				b.m.address(x, At(xs[rows-1], xStride))
				b.m.address(y, At(ys[rows-1], yStride))
				b.Dec(left, rows)
			})
		})
	}
}
