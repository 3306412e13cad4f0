package main

func convertFamily(instructionSet) []variant {
	var variants []variant
	for _, format := range []string{"Uint8", "Int8", "Float16", "BFloat16"} {
		when := "k.Format == " + format
		variants = append(variants, variant{"Widen", "widen" + format, when, func(b *builder) { widen(b.embedded("Conversion"), format) }})
		if format == "Uint8" || format == "Int8" {
			variants = append(variants, variant{"Narrow", "round" + format, when + " && k.Scale == 1", func(b *builder) {
				narrow(b.embedded("Conversion"), format, false)
			}})
		}
		if format != "BFloat16" {
			variants = append(variants, variant{"Narrow", "narrow" + format, when, func(b *builder) { narrow(b.embedded("Conversion"), format, true) }})
		}
	}
	return variants
}

// eachCode emits body for runs of whole vectors of a Conversion.
func (b *builder) eachCode(bytes int, body func(floats, codes Addr, vectors int)) {
	floatRow, codeRow := b.Matrix("Floats", "FloatStride"), b.Var(b.Arg("Codes"))
	b.EachRow(b.Arg("Rows"), []matrix{floatRow}, func() {
		floats, codes, left := b.Var(floatRow.row), b.Var(codeRow), b.Var(b.Arg("Cols"))
		for vectors := b.bundle; vectors > 0; vectors /= 2 {
			b.While(Not(Less(left, vectors*b.lanes)), func() {
				body(At(floats, 0), At(codes, 0), vectors)
				b.Advance(floats, vectors*b.lanes)
				b.Inc(codes, vectors*b.lanes*bytes)
				b.Dec(left, vectors*b.lanes)
			})
		}
		b.Inc(codeRow, b.Arg("CodeStride"))
	})
}

// loadNarrow reads vectors of some size of element, as integers or as float16.
func (b *builder) loadNarrow(a Addr, kind narrowKind, vectors int) Vec {
	return bundleOf(vectors, func(i int) vector { return b.m.loadNarrow(a.Plus(i*b.lanes*kind.bytes()/4), kind) })
}

func widen(b *builder, format string) {
	kind := map[string]narrowKind{"Uint8": unsignedBytes, "Int8": signedBytes, "Float16": halfFloats, "BFloat16": unsignedShorts}[format]
	scale, zero := b.FloatArg("Scale"), b.FloatArg("Zero")
	b.eachCode(kind.bytes(), func(floats, codes Addr, vectors int) {
		v := b.loadNarrow(codes, kind, vectors)
		if kind == unsignedShorts {
			v = b.Shift(v, 16)
		} else if kind != halfFloats {
			v = b.Mul(b.Sub(b.Map(opIntToFloat, v), zero), scale)
		}
		b.Store(floats, span{vectors: vectors}, v)
	})
}

func narrow(b *builder, format string, divides bool) {
	if format == "Float16" {
		b.eachCode(2, func(floats, codes Addr, vectors int) {
			b.m.storeNarrow(codes, halfFloats, b.Load(floats, span{vectors: vectors}))
		})
		return
	}
	kind, least := unsignedBytes, 0.0
	if format == "Int8" {
		kind, least = signedBytes, -128
	}
	scale, zero := b.FloatArg("Scale"), b.FloatArg("Zero")
	low, high, offset := b.Sub(b.Const(least), zero), b.Sub(b.Const(least+255), zero), b.Map(opFloatToInt, zero)
	b.eachCode(1, func(floats, codes Addr, vectors int) {
		v := b.Load(floats, span{vectors: vectors})
		if divides {
			v = b.Div(v, scale)
		}
		v = b.Apply(opLesser, b.Apply(opGreater, v, low), high)
		b.m.storeNarrow(codes, kind, b.Apply(opIntAdd, b.Map(opFloatToInt, v), offset))
	})
}
