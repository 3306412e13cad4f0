package main

import "math"

func init() { addFamily("pairs", floatSets, pairVariants) }

// groupPairs is half the floats in a group of RoundGroups.
const groupPairs = 16

func pairVariants(instructionSet) []variant {
	var variants []variant
	for _, split := range []bool{false, true} {
		name := map[bool]string{false: "round", true: "split"}[split]
		when := map[bool]string{false: "!k.Split", true: "k.Split"}[split]
		variants = append(variants,
			variant{"RoundPairs", name + "Pairs", when, func(b *builder) { roundPairs(b, split) }},
			variant{"RoundGroups", name + "Groups", when, func(b *builder) { roundGroups(b, split) }})
	}
	return variants
}

const highHalf = 0xffff0000

// nearestBF16 returns floats whose high halves are x rounded to bfloat16. It adds half a unit
// as a float, since adding to the bits would turn some NaNs into zeros.
func (b *builder) nearestBF16(x Vec) Ints {
	const signAndExponent = 0xff800000
	return bitsOf(b.MulAdd(b.Apply(opAnd, x, b.Bits(signAndExponent)), b.Const(0x1p-8), x))
}

// splitBF16 returns two such, which add up to x. See RoundPairs in package simd.
func (b *builder) splitBF16(x Vec) (leading, rest Ints) {
	const signAndOne, largest, largestSum = 0xbf800000, 0x1.fep127, 0x1.fffep127
	infinite := b.IsEqual(b.Abs(x), b.Const(math.Inf(1)))
	finite := b.Choose(infinite, b.Apply(opAnd, x, b.Bits(signAndOne)), b.Clip(x, b.Const(-largest), b.Const(largest)))
	leading = b.IntAnd(b.nearestBF16(finite), b.IntConst(highHalf))
	bounded := b.Clip(x, b.Const(-largestSum), b.Const(largestSum))
	return leading, b.nearestBF16(b.Choose(infinite, x, b.Sub(bounded, fromBits(leading))))
}

func (b *builder) joinHighHalves(first, second Ints) Vec {
	low := b.IntAnd(b.Shift(first, -16), b.IntConst(0xffff))
	return fromBits(b.IntOr(low, b.IntAnd(second, b.IntConst(highHalf))))
}

// storePairs writes the pairs of two spans to y, and if they are split the pairs of what is left to rest.
func (b *builder) storePairs(y, rest Addr, s span, first, second Vec, split bool) {
	if !split {
		b.Store(y, s, b.joinHighHalves(b.nearestBF16(first), b.nearestBF16(second)))
		return
	}
	firstLeading, firstRest := b.splitBF16(first)
	secondLeading, secondRest := b.splitBF16(second)
	b.Store(y, s, b.joinHighHalves(firstLeading, secondLeading))
	b.Store(rest, s, b.joinHighHalves(firstRest, secondRest))
}

func roundPairs(b *builder, split bool) {
	first, second := b.Matrix("First", "XStride"), b.Matrix("Second", "XStride")
	y, rest := b.Matrix("Y", "YStride"), b.Matrix("Rest", "YStride")
	columns := b.Columns(b.Arg("Cols"), 1)
	b.EachRow(b.Arg("Rows"), []matrix{first, second, y, rest}, func() {
		columns.Each(func(column Int, s span) {
			seconds := b.Copies(1, b.Const(0))
			b.If(Greater(b.Len("Second"), 0), func() { b.Assign(seconds, b.Load(second.At(column), s)) })
			b.storePairs(y.At(column), rest.At(column), s, b.Load(first.At(column), s), seconds, split)
		})
	})
}

func roundGroups(b *builder, split bool) {
	x, y := b.Matrix("X", "XStride"), b.Matrix("Y", "YStride")
	quads := groupPairs
	if split {
		quads *= 2
	}
	b.EachRow(b.Arg("Rows"), []matrix{x, y}, func() {
		floats, pairs := b.Var(x.row), b.Var(y.row)
		b.Repeat(b.Arg("Groups"), func() {
			for at := 0; at < groupPairs; at += b.lanes {
				first := b.Load(At(floats, at), oneVector)
				second := b.Load(At(floats, at+groupPairs), oneVector)
				b.storePairs(At(pairs, at), At(pairs, at+groupPairs), oneVector, first, second, split)
			}
			b.Advance(floats, 2*groupPairs)
			b.Advance(pairs, quads)
		})
	})
}
