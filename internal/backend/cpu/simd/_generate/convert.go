package main

func init() { addFamily("convert", floatSets, convertVariants) }

func convertVariants(instructionSet) []variant {
	var variants []variant
	for _, format := range []string{"Uint8", "Int8", "Float16", "BFloat16"} {
		when := "k.Format == " + format
		add := func(args, name, when string, body func(b *builder)) {
			inner := func(b *builder) { body(b.embedded("Conversion")) }
			variants = append(variants, variant{args, name + format, when, inner})
		}
		add("Widen", "widen", when, func(b *builder) { widen(b, format) })
		if format == "Uint8" || format == "Int8" {
			add("Narrow", "round", when+" && k.Scale == 1", func(b *builder) { narrow(b, format, false) })
		}
		if format != "BFloat16" {
			add("Narrow", "narrow", when, func(b *builder) { narrow(b, format, true) })
		}
	}
	return variants
}

// eachCode emits body for runs of whole vectors of a Conversion.
func (b *builder) eachCode(bytes int, body func(floats, codes Addr, vectors int)) {
	floatRow := b.Matrix("Floats", "FloatStride")
	codeRow := b.Var(b.Arg("Codes"))
	b.EachRow(b.Arg("Rows"), []matrix{floatRow}, func() {
		floats := b.Var(floatRow.row)
		codes := b.Var(codeRow)
		left := b.Var(b.Arg("Cols"))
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

// loadNarrow reads vectors of an element that is less than a lane: as Ints, or float16 as a Vec.
func loadNarrow[B Ints | Vec](b *builder, a Addr, kind narrowKind, vectors int) B {
	return bundleOf[B](vectors, func(i int) vector { return b.m.loadNarrow(a.Plus(i*b.lanes*kind.bytes()/4), kind) })
}

var narrowKinds = map[string]narrowKind{
	"Uint8": unsignedBytes, "Int8": signedBytes, "Float16": halfFloats, "BFloat16": unsignedShorts,
}

func widen(b *builder, format string) {
	kind := narrowKinds[format]
	scale, zero := b.FloatArg("Scale"), b.FloatArg("Zero")
	b.eachCode(kind.bytes(), func(floats, codes Addr, vectors int) {
		var v Vec
		switch kind {
		case halfFloats:
			v = loadNarrow[Vec](b, codes, kind, vectors)
		case unsignedShorts:
			v = fromBits(b.Shift(loadNarrow[Ints](b, codes, kind, vectors), 16))
		default:
			v = b.ToFloats(loadNarrow[Ints](b, codes, kind, vectors))
			v = b.Mul(b.Sub(v, zero), scale)
		}
		b.Store(floats, span{vectors: vectors}, v)
	})
}

func narrow(b *builder, format string, divides bool) {
	if format == "Float16" {
		b.eachCode(2, func(floats, codes Addr, vectors int) {
			for i, v := range b.Load(floats, span{vectors: vectors}) {
				b.m.storeHalves(codes.Plus(i*b.lanes/2), v)
			}
		})
		return
	}
	least := 0.0
	if format == "Int8" {
		least = -128
	}
	scale, zero := b.FloatArg("Scale"), b.FloatArg("Zero")
	low := b.Sub(b.Const(least), zero)
	high := b.Sub(b.Const(least+255), zero)
	offset := b.RoundToInts(zero)
	b.eachCode(1, func(floats, codes Addr, vectors int) {
		v := b.Load(floats, span{vectors: vectors})
		if divides {
			v = b.Div(v, scale)
		}
		v = b.Apply(opLesser, b.Apply(opGreater, v, low), high)
		b.m.storeBytes(codes, b.IntAdd(b.RoundToInts(v), offset))
	})
}
