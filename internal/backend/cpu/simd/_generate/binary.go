package main

func init() { addFamily("binary", floatSets, binaryVariants) }

func binaryVariants(instructionSet) []variant {
	plain := func(op vectorOp) func(*builder, Vec, Vec) Vec {
		return func(b *builder, x, y Vec) Vec { return b.Apply(op, x, y) }
	}
	var variants []variant
	for _, fn := range []struct {
		name    string
		formula func(b *builder, x, y Vec) Vec
	}{
		{"Add", plain(opAdd)}, {"Sub", plain(opSub)}, {"Mul", plain(opMul)}, {"Div", plain(opDiv)},
		{"Max", plain(opMax)}, {"Min", plain(opMin)}, {"PRelu", (*builder).leaky},
		{"Equal", func(b *builder, x, y Vec) Vec { return b.truth(b.IsEqual(x, y)) }},
		{"Keep", func(b *builder, x, y Vec) Vec { return b.Choose(b.isZero(y, len(x)), b.Bits(signBit), x) }},
		{"Drop", func(b *builder, x, y Vec) Vec { return b.Choose(b.isZero(y, len(x)), x, b.Bits(signBit)) }},
	} {
		for _, scalar := range []string{"A", "B", ""} {
			name, when := "binary"+fn.name, "k.Fn == "+fn.name
			if scalar != "" {
				name = name + "Scalar" + scalar
				when = when + " && k." + scalar + ".Scalar"
			}
			variants = append(variants, variant{"Binary", name, when, func(b *builder) {
				elementwise(b, []string{"A", "B"}, scalar, func(x []Vec) Vec { return fn.formula(b, x[0], x[1]) })
			}})
		}
	}
	return variants
}

// truth is 1 where a condition holds, and 0 elsewhere.
func (b *builder) truth(condition Mask) Vec { return b.Choose(condition, b.Const(1), b.Const(0)) }

// isZero is a condition for a bundle of at least n.
func (b *builder) isZero(x Vec, n int) Mask { return widened(b.IsEqual(x, b.Const(0)), n) }

// leaky is x·slope where x < 0, else x.
func (b *builder) leaky(x, slope Vec) Vec {
	scaled, negative := b.Mul(x, slope), b.IsLess(x, b.Const(0))
	return b.Choose(widened(negative, len(scaled)), scaled, x)
}

// elementwise sets Y to a formula of the named Operands, of which the one named
// scalar has one value for each row.
func elementwise(b *builder, names []string, scalar string, formula func([]Vec) Vec) {
	var matrices []matrix
	for _, name := range names {
		matrices = append(matrices, b.Matrix(name+" Operand.Data", name+" Operand.Stride"))
	}
	y := b.Matrix("Y", "YStride")
	columns := b.Columns(b.Arg("Cols"), b.bundle)
	b.EachRow(b.Arg("Rows"), append(matrices, y), func() {
		values := make([]Vec, len(names))
		for i, name := range names {
			if name == scalar {
				values[i] = b.Broadcast(matrices[i].At(0))
			}
		}
		columns.Each(func(column Int, s span) {
			for i, name := range names {
				if name != scalar {
					values[i] = b.Load(matrices[i].At(column), s)
				}
			}
			b.Store(y.At(column), s, formula(values))
		})
	})
}
