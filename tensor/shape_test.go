package tensor

import (
	"math"
	"testing"
)

func TestShapeIsAValue(t *testing.T) {
	a := ShapeOf(9, 1, 5)
	b := a.With(1, 2).With(-3, 6)
	a.Dims()[0] = 0
	same(t, a.Dims(), []int{9, 1, 5})
	same(t, []int{b.At(0), b.At(-1), b.Rank(), a.Size()}, []int{6, 5, 3, 45})
	same(t, b.Add(a), ShapeOf(15, 3, 10))
	same(t, b.Mul(a), ShapeOf(54, 2, 25))
	same(t, a.String(), "9, 1, 5")
	same(t, a.Prefix(0) == Shape{}, true)
}

func TestShapeParts(t *testing.T) {
	a, zero := ShapeOf(2, 3, 4), ShapeOf(0, 0, 0)
	same(t, zero.Fill(2, 1), ShapeOf(1, 1, 0))
	same(t, zero.Fill(0, 1), zero)
	same(t, zero.WithPrefix(a.Prefix(2)), ShapeOf(2, 3, 0))
	same(t, a.Prefix(2) == ShapeOf(2, 3, 9).Prefix(2), true)
	same(t, a.Prefix(1) == a.With(0, -1).Prefix(1), false)
	same(t, a.Slice(1, 3), ShapeOf(3, 4))
	same(t, a.Slice(-2, -1), ShapeOf(3))
	same(t, a.Flatten(0), ShapeOf(1, 24))
	same(t, a.Flatten(-1), ShapeOf(6, 4))
	same(t, a.Strides(), ShapeOf(12, 4, 1))
	same(t, a.Dot(ShapeOf(5, 10, 102)), 448)
}

func TestShapeUnknownsAndOverflow(t *testing.T) {
	open, huge := ShapeOf(2, -1, 4), ShapeOf(math.MaxInt, 2, 1)
	same(t, []int{ShapeOf().Size(), ShapeOf(3, 0).Size(), open.Size(), huge.Size()}, []int{1, 0, -1, -1})
	same(t, open.Strides(), ShapeOf(-1, 4, 1))
	same(t, open.Add(huge), ShapeOf(-1, -1, 5))
	same(t, open.Mul(huge), ShapeOf(-1, -1, 4))
	same(t, open.Dot(open), -1)
}

func TestShapeNeverAllocates(t *testing.T) {
	a, b := ShapeOf(2, 3, 4), ShapeOf(5, 10, 102)
	var dot int
	same(t, testing.AllocsPerRun(100, func() { dot = a.Add(b).Fill(1, 1).Dot(a) + a.Strides().Flatten(1).Size() }), 0)
	same(t, dot, 465+48)
}

func TestShapeMisuse(t *testing.T) {
	a := ShapeOf(2, 3)
	panics(t, "limit is 12", func() { ShapeOf(make([]int, MaxRank+1)...) })
	panics(t, "no axis -3", func() { a.At(-3) })
	panics(t, "comes after", func() { a.Slice(2, 1) })
	panics(t, "out of range", func() { a.Prefix(3) })
	panics(t, "ranks 2 and 0 differ", func() { a.Add(Shape{}) })
}
