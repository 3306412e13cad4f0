package main

import "math"

func init() { addKeyedFamily("scan", floatSets, scanVariants) }

func scanVariants(instructionSet) (variants []variant) {
	for _, e := range allElements {
		for _, f := range []fold{{name: "Add", op: opAdd}, foldMax, foldMin} {
			body := func(b *builder) { total(b.Of(e), f.op) }
			variants = append(variants, variant{"Total", "total" + f.name + e.name, e.key("ops." + f.name), body})
		}
		for _, name := range []string{"Below", "Above", "Within"} {
			if name != "Within" || e.kind != unsigned {
				body := func(b *builder) { skip(b.Of(e), name) }
				variants = append(variants, variant{"skip", "skip" + name + e.name, e.key(name), body})
			}
		}
	}
	return append(variants, variant{"overlap", "overlap", "", overlap})
}

// identity is the value that an operation leaves others unchanged with.
func (t typed) identity(op vectorOp) Values {
	least := uint64(0)
	switch {
	case op == opAdd:
		return t.Const(0)
	case t.kind == floating:
		return t.Const(math.Inf(map[vectorOp]int{opMax: -1, opMin: 1}[op]))
	case t.kind == signed:
		least = 1 << (t.bits() - 1)
	}
	if op == opMin {
		return t.Bits(^least)
	}
	return t.Bits(least)
}

// words returns how many whole ones some elements fill.
func (t typed) words(count Int) Int { return t.b.Divide(t.b.Times(t.b.Var(count), t.bytes), 4) }

func total(t typed, op vectorOp) {
	b := t.b
	x, y := b.Var(b.Arg("X")), b.Var(b.Arg("Y"))
	stride := b.Times(b.Var(b.Arg("XStride")), t.bytes)
	columns := b.Columns(t.words(b.Arg("Cols")), b.bundle)
	b.Repeat(b.Arg("Rows"), func() {
		results := assign(b, declare[Values](b, b.bundle), t.identity(op))
		columns.Each(func(column Int, s span) {
			terms := load[Values](b, At(x, column), s)
			if s.tail != nil {
				terms[0] = b.m.fill(s.tail, terms[0], t.identity(op)[0])
			}
			assign(b, results[:s.vectors], t.Apply(op, results[:s.vectors], terms))
		})
		b.m.storeFirst(At(y, 0), max(t.bytes/4, 1), t.Across(op, results)[0])
		b.Inc(x, stride)
		b.Inc(y, t.bytes)
	})
}

// skip passes over whole vectors whose elements all lie on one side of a bound.
func skip(t typed, side string) {
	b := t.b
	bound := t.Spread(At(b.Arg("Bound"), 0))
	negated := t.Neg(bound)
	x, column := b.Var(b.Arg("X")), b.Var(0)
	words := b.Divide(b.Var(b.Len("X")), 4)
	for _, vectors := range []int{b.bundle, 1} {
		last := b.Dec(b.Var(words), vectors*b.lanes)
		found := b.newLabel("found")
		require := func(low, high Values) { b.m.jumpUnlessAll(t.element, t.IsLess(low, high)[0], found) }
		b.While(Not(Greater(column, last)), func() {
			for i := range vectors {
				v := load[Values](b, At(x, column).Plus(i*b.lanes), oneVector)
				switch {
				case side == "Below":
					require(v, bound)
				case side == "Above":
					require(bound, v)
				case t.kind == floating:
					require(t.Abs(v), bound)
				default: // the least integer has no magnitude
					require(v, bound)
					require(negated, v)
				}
			}
			b.Inc(column, vectors*b.lanes)
		})
		b.m.label(found)
	}
	b.Set(b.Arg("Words"), column)
}

// overlap passes over whole vectors of boxes that overlap one by at most a limit.
func overlap(b *builder) {
	own := b.Var(b.Arg("Box"))
	var box [5]Vec // two corners, and the area
	for i := range box {
		box[i] = b.Broadcast(At(own, i))
	}
	limit := b.FloatArg("Limit")
	boxes, stride := b.Var(b.Arg("Boxes")), b.Var(b.Arg("Stride"))
	column, last := b.Var(0), b.Dec(b.Var(b.Arg("Count")), b.lanes)
	found := b.newLabel("found")
	b.While(Not(Greater(column, last)), func() {
		var others [5]Vec
		rows := b.Walk(b.Pointer(At(boxes, column)), stride)
		for i := range others {
			others[i] = b.Load(rows.Next(), oneVector)
		}
		side := func(axis int) Vec {
			end := b.Apply(opLesser, box[axis+2], others[axis+2])
			return b.AtLeast(b.Sub(end, b.Apply(opGreater, box[axis], others[axis])), b.Const(0))
		}
		shared := b.Mul(side(0), side(1))
		share := b.Div(shared, b.Sub(b.Add(box[4], others[4]), shared))
		b.m.jumpUnlessAll(float32s, b.Compare(isAtMost, share, limit)[0], found)
		b.Inc(column, b.lanes)
	})
	b.m.label(found)
	b.Set(b.Arg("Passed"), column)
}
