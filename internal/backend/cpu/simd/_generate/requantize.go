package main

// byteRows are rows of bytes: a pointer that moves through them, and their stride.
type byteRows struct{ row, stride Int }

// next emits body for the address of the current row, and moves on.
func (r byteRows) next(b *builder, body func(Addr)) {
	body(At(r.row, 0))
	b.Inc(r.row, r.stride)
}

// loadCodes reads a vector of bytes, less their zero point, as floats. See Centring in package simd.
func (b *builder) loadCodes(a Addr, t tailMask, bits Ints, origin Vec) Vec {
	var codes Ints
	if t == nil {
		codes = Ints{b.m.loadNarrow(a, unsignedBytes)}
	} else {
		codes = Ints{b.m.(byteMasker).loadSomeBytes(a, t)}
	}
	x := fromBits(binaryInto(b, codes, opXor, codes, bits))
	b.Update(opSub, x, origin)
	return x
}

// requantize stores rows of results as the Requantization of b says, and spoils them. rowsOf
// locates the first of the rows, in a slice and with a stride that are named by their fields.
func (b *builder) requantize(results []Vec, s span, rowsOf func(data, stride string) byteRows, mayAdd bool) {
	b.saturate(results, "Range")
	if mayAdd {
		b.If(NotNil(b.Arg("Addend")), func() {
			b.addCodes(results, s, rowsOf("Addend", "AddendStride"))
			b.saturate(results, "SumRange")
		})
	}
	zero, rows := b.IntArg("Zero"), rowsOf("Codes", "CodeStride")
	for _, row := range results {
		codes := bitsOf(row)
		for i := range row {
			binaryInto(b, codes[i:i+1], opIntAdd, b.RoundToInts(row[i:i+1]), zero)
		}
		rows.next(b, func(a Addr) { b.storeCodes(a, s, codes) })
	}
}

// saturate limits results to a Range. NaN becomes its least.
func (b *builder) saturate(results []Vec, field string) {
	for i, op := range []vectorOp{opGreater, opLesser} {
		bound := b.FloatArg(field + []string{" Range.Min", " Range.Max"}[i])
		for _, row := range results {
			b.Update(op, row, bound)
		}
	}
}

func (b *builder) addCodes(results []Vec, s span, addend byteRows) {
	scale := b.FloatArg("Scale")
	for _, row := range results {
		for i := range row {
			binaryInto(b, row[i:i+1], opMul, b.Map(opRound, row[i:i+1]), scale)
		}
	}
	scale = b.FloatArg("AddendScale")
	bits := b.IntArg("AddendCentring Centring.bits")
	origin := b.FloatArg("AddendCentring Centring.origin")
	for _, row := range results {
		addend.next(b, func(a Addr) {
			for i := range row {
				term := b.loadCodes(a.Plus(i*b.lanes/4), s.mask(i), bits, origin)
				b.Update(opMul, term, scale)
				b.Update(opAdd, row[i:i+1], term)
			}
		})
	}
}

func (b *builder) storeCodes(a Addr, s span, codes Ints) {
	whole := len(codes)
	if s.tail != nil {
		whole--
		b.m.(byteMasker).storeSomeBytes(a.Plus(whole*b.lanes/4), s.tail, codes[whole])
	}
	if whole > 0 {
		b.m.storeBytes(a, codes[:whole])
	}
}
