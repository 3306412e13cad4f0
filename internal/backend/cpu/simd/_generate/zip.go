package main

import "slices"

func init() { addKeyedFamily("zip", floatSets, zipVariants) }

func zipVariants(instructionSet) []variant {
	return slices.Concat(arithmeticVariants(), comparisonVariants(), selectVariants(), castVariants())
}

// arithmeticVariants leave out those on float32 that the family "binary" has, and those
// on unsigned integers that are the same as on signed ones.
func arithmeticVariants() (variants []variant) {
	add := func(name string, bundle int, formula func(t typed, x, y Values) Values, elements ...element) {
		for _, e := range elements {
			variants = append(variants, variant{"Zip", "zip" + name + e.name, e.key("ops." + name), func(b *builder) {
				b.eachSpan(bundle, e, []element{e, e}, func(w blockWalk, in []*block, out *block) {
					x, _ := w.Load(in[0])
					y, _ := w.Load(in[1])
					w.Store(out, formula(b.Of(e), x, y))
				})
			}})
		}
	}
	plain := func(name string, op vectorOp, elements ...element) {
		add(name, 4, func(t typed, x, y Values) Values { return t.Apply(op, x, y) }, elements...)
	}
	plain("Add", opAdd, float64s, int32s, int64s, int8s)
	plain("Sub", opSub, float64s, int32s, int64s, int8s)
	plain("Mul", opMul, float64s, int32s, int64s, int8s)
	plain("Div", opDiv, float64s)
	plain("Max", opMax, float64s, int32s, int64s, int8s, uint8s)
	plain("Min", opMin, float64s, int32s, int64s, int8s, uint8s)
	plain("And", opAnd, int32s, int64s, int8s)
	plain("Or", opOr, int32s, int64s, int8s)
	plain("Xor", opXor, int32s, int64s, int8s)
	add("PRelu", 2, typed.leaky, float64s)
	add("Pow", 1, typed.pow, floatElements...)
	return variants
}

// truths returns lanes from which booleans can be stored: ifSo where a condition holds, and its opposite elsewhere.
func (t typed) truths(c Mask, ifSo uint64) Values {
	v := t.Choose(c, t.Bits(ifSo), t.Bits(1-ifSo))
	if t.bytes == 8 {
		return t.b.convert(v, int64s, int32s)
	}
	return v
}

// mixedBundle is how many vectors of 4-byte elements a span has, so that no operand takes more than four.
func mixedBundle(elements ...element) int {
	if slices.ContainsFunc(elements, func(e element) bool { return e.bytes == 8 }) {
		return 2
	}
	return 4
}

func comparisonVariants() (variants []variant) {
	for _, c := range []struct {
		name     string
		relation comparison
		ifSo     uint64
	}{{"Equal", isEqual, 1}, {"NotEqual", isEqual, 0}, {"Less", isLess, 1}, {"LessOrEqual", isAtMost, 1}} {
		for _, e := range allElements {
			body := func(b *builder) {
				b.eachSpan(mixedBundle(e), booleans, []element{e, e}, func(w blockWalk, in []*block, out *block) {
					x, _ := w.Load(in[0])
					y, _ := w.Load(in[1])
					w.Store(out, b.Of(e).truths(b.Of(e).Compare(c.relation, x, y), c.ifSo))
				})
			}
			variants = append(variants, variant{"Compare", "compare" + c.name + e.name, e.key("ops." + c.name), body})
		}
	}
	return variants
}

func selectVariants() (variants []variant) {
	for _, e := range []element{int8s, int32s, int64s} {
		variants = append(variants, variant{"Select", "select" + e.name, e.key("0"), func(b *builder) {
			b.eachSpan(mixedBundle(e)/2, e, []element{e, e, booleans}, func(w blockWalk, in []*block, out *block) {
				t := b.Of(e)
				condition, loaded := w.Load(in[2])
				if e.bytes > 1 {
					condition = b.convert(condition, loaded, e)
				}
				isFalse := t.IsEqual(condition, t.Const(0))
				yes, _ := w.Load(in[0])
				no, _ := w.Load(in[1])
				w.Store(out, t.Choose(isFalse, no, yes))
			})
		}})
	}
	return variants
}

// castVariants go between int64 and floats by way of int32, since AVX2 has no instructions for that.
func castVariants() (variants []variant) {
	for _, from := range allElements {
		for _, to := range []element{float32s, float64s, int32s, int64s, int8s, booleans} {
			if isCopy := from == to || from.bytes == 1 && to == int8s; !isCopy {
				body := func(b *builder) { cast(b, from, to) }
				name := "cast" + from.name + to.name
				variants = append(variants, variant{"Cast", name, from.key("tensor." + to.name), body})
			}
		}
	}
	return variants
}

func cast(b *builder, from, to element) {
	b.eachSpan(mixedBundle(from, to), to, []element{from}, func(w blockWalk, in []*block, y *block) {
		x, loaded := w.Load(in[0])
		switch t := b.Of(loaded); {
		case to == booleans:
			w.Store(y, t.truths(t.IsEqual(x, t.Const(0)), 0))
		case to == int8s:
			w.Store(y, b.convert(x, loaded, int32s))
		case from.kind == floating && to.kind == floating:
			w.Store(y, b.convert(x, from, to))
		default:
			w.Store(y, b.convert(b.convert(x, loaded, int32s), int32s, to))
		}
	})
}
