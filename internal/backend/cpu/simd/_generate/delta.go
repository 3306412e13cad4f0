package main

func init() {
	addFamily("delta", floatSets, func(instructionSet) []variant {
		return []variant{{"Delta", "delta", "", func(b *builder) { b.m.flushingDenormals(func() { delta(b) }) }}}
	})
}

// delta goes twice down each band of the matrix, which the first time brings into the cache.
func delta(b *builder) {
	decay, rate := b.FloatArg("Decay"), b.FloatArg("Rate")
	keys, queries, width := b.Var(b.Arg("K")), b.Var(b.Arg("Q")), b.Var(b.Arg("Width"))
	b.Columns(width, b.bundle).Each(func(column Int, s span) {
		eachRow := func(body func(row Addr, i Int)) {
			row, i := b.Pointer(At(b.Arg("S"), column)), b.Var(0)
			b.While(Less(i, b.Arg("Depth")), func() {
				body(At(row, 0), i)
				b.Advance(row, width)
				b.Inc(i, 1)
			})
		}
		recalled := b.Copies(s.vectors, b.Const(0))
		eachRow(func(row Addr, i Int) { b.AddProduct(recalled, b.Broadcast(At(keys, i)), b.Load(row, s)) })
		change := b.Mul(b.Sub(b.Load(At(b.Arg("V"), column), s), b.Mul(recalled, decay)), rate)
		results := b.Copies(s.vectors, b.Const(0))
		eachRow(func(row Addr, i Int) {
			key, query := b.Broadcast(At(keys, i)), b.Broadcast(At(queries, i))
			for j := range s.vectors {
				part, at := span{1, s.mask(j)}, row.Plus(j*b.lanes)
				updated := b.AddProduct(b.Mul(b.Load(at, part), decay), key, change[j:j+1])
				b.Store(at, part, updated)
				b.AddProduct(results[j:j+1], query, updated)
			}
		})
		b.Store(At(b.Pointer(At(b.Arg("Y"), column)), 0), s, results)
	})
}
