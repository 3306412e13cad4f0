package main

import (
	"fmt"
	"math"
)

func init() { addFamily("winograd", floatSets, winogradVariants) }

func winogradVariants(instructionSet) []variant {
	var variants []variant
	for _, tile := range []int{4, 2} {
		when := fmt.Sprint("k.Tile == ", tile)
		variants = append(variants,
			variant{"WinogradInput", fmt.Sprint("winogradInput", tile), when, func(b *builder) {
				b.m.flushingDenormals(func() { winogradInput(b, tile) })
			}},
			variant{"WinogradOutput", fmt.Sprint("winogradOutput", tile), when, func(b *builder) {
				b.m.flushingDenormals(func() { winogradOutput(b, tile) })
			}})
	}
	return variants
}

// F(4,3) interpolates at 0, ±pointA, ±pointB and ∞.
const pointA, pointB = math.Sqrt2, 1 / math.Sqrt2

// spread is Bᵀ·d. The points ±p share the even and the odd part of their rows.
func (b *builder) spread(d []Vec) []Vec {
	if len(d) == 4 {
		return []Vec{b.Sub(d[0], d[2]), b.Add(d[1], d[2]), b.Sub(d[2], d[1]), b.Sub(d[3], d[1])}
	}
	v := []Vec{b.AddProduct(b.Add(d[0], d[4]), d[2], b.Const(-2.5))}
	last := b.AddProduct(b.Add(d[1], d[5]), d[3], b.Const(-2.5))
	for _, p := range []float64{pointA, pointB} {
		other := b.Const(-1 / (p * p))
		even := b.MulAdd(d[2], other, d[4])
		odd := b.MulAdd(d[1], other, d[3])
		v = append(v, b.MulAdd(odd, b.Const(p), even), b.AddProduct(even, odd, b.Const(-p)))
	}
	return append(v, last)
}

// gather is Aᵀ·m. It overwrites m.
func (b *builder) gather(m []Vec) []Vec {
	sumA, diffA := b.Add(m[1], m[2]), b.Sub(m[1], m[2])
	if len(m) == 4 {
		return []Vec{b.Add(m[0], sumA), b.Add(diffA, m[3])}
	}
	sumB, diffB := b.Add(m[3], m[4]), b.Sub(m[3], m[4])
	return []Vec{
		b.Add(b.Add(m[0], sumA), sumB),
		b.AddProduct(b.Mul(diffA, b.Const(pointA)), diffB, b.Const(pointB)),
		b.AddProduct(b.Add(sumA, sumA), sumB, b.Const(0.5)),
		b.AddProduct(b.AddProduct(m[5], diffA, b.Const(2*pointA)), diffB, b.Const(pointB/2)),
	}
}

// bothWays applies a transform to the rows of an n×n patch and then to the
// columns of the result, which wait on the stack in between.
func (b *builder) bothWays(n int, stack Int, transform func([]Vec) []Vec, row func() *walk, emit func(column []Vec)) {
	at := func(i, j int) Addr { return At(stack, (i*n+j)*b.lanes) }
	values, outputs := make([]Vec, n), 0
	for i := range n {
		source := row()
		for j := range values {
			values[j] = b.Load(source.Next(), oneVector)
		}
		result := transform(values)
		for j, v := range result {
			b.Store(at(i, j), oneVector, v)
		}
		outputs = len(result)
	}
	for j := range outputs {
		for i := range values {
			values[i] = b.Load(at(i, j), oneVector)
		}
		emit(transform(values))
	}
}

// lines returns a function that walks one line of a grid after another.
func (b *builder) lines(corner Addr, along, between Int) func() *walk {
	starts := b.Walk(b.Pointer(corner), between)
	return func() *walk { return b.Walk(b.Pointer(starts.Next()), along) }
}

func winogradInput(b *builder, tile int) {
	n := tile + 2
	stack := b.m.scratch(n * n)
	pixel := b.Var(b.Arg("XPixel"))
	point := b.Var(b.Arg("VPoint"))
	pointRow := b.Times(b.Var(n), point)
	x := matrix{b.Var(b.Arg("X")), b.Slot(b.Times(b.Var(tile), pixel))}
	v := b.Matrix("V", "VTile")
	b.EachRow(b.Arg("Tiles"), []matrix{x, v}, func() {
		b.Overlapping(b.Arg("Channels"), b.lanes, func(channel Int) {
			columns := b.lines(v.At(channel), pointRow, point)
			b.bothWays(n, stack, b.spread, b.lines(x.At(channel), pixel, b.Var(b.Arg("XRow"))), func(column []Vec) {
				to := columns()
				for _, value := range column {
					b.Store(to.Next(), oneVector, value)
				}
			})
		})
	})
}

func winogradOutput(b *builder, tile int) {
	n := tile + 2
	stack, m := b.m.scratch(n*n), b.Matrix("M", "MTile")
	y := matrix{b.Var(b.Arg("Y")), b.Slot(b.Times(b.Var(tile), b.Arg("YPixel")))}
	residual := matrix{b.Var(b.Arg("Residual")), b.Slot(b.Times(b.Var(tile), b.Arg("RPixel")))}
	b.EachRow(b.Arg("Tiles"), []matrix{m, y, residual}, func() {
		b.Overlapping(b.Arg("Channels"), b.lanes, func(channel Int) {
			points := b.Walk(b.Pointer(m.At(channel)), b.Var(b.Arg("MPoint")))
			bias := b.Load(At(b.Arg("Bias"), channel), oneVector)
			yTop := b.Pointer(y.At(channel))
			residualTop := b.Pointer(residual.At(channel))
			b.bothWays(n, stack, b.gather, func() *walk { return points }, func(column []Vec) {
				for _, v := range column {
					b.Update(opAdd, v, bias)
				}
				b.If(NotNil(b.Arg("Residual")), func() {
					from := b.Walk(b.Var(residualTop), b.Var(b.Arg("RRow")))
					for _, v := range column {
						b.UpdateFrom(opAdd, v, from.Next(), oneVector)
					}
					b.Advance(residualTop, b.Arg("RPixel"))
				})
				b.ApplyClamp(column...)
				to := b.Walk(b.Var(yTop), b.Var(b.Arg("YRow")))
				for _, v := range column {
					b.Store(to.Next(), oneVector, v)
				}
				b.Advance(yTop, b.Arg("YPixel"))
			})
		})
	})
}
