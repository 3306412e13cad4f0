package simd

import "math"

// RoundPairs rounds floats to bfloat16, with ties away from zero, and makes a quad of each
// in First and the one at the same place in Second.
//
// With Split it also writes to Rest what the rounding left, so that the two add up to about 16
// bits of each float. An infinity is split into ±1 and itself. A product of split numbers leaves
// out that of the rests, so each infinity then meets only the other side's leading part, which
// has the right sign, and is zero only if that side is.
type RoundPairs struct {
	Rows, Cols    int
	First, Second []float32 // Second may be nil, for zeros
	XStride       int
	Y, Rest       []Quad
	YStride       int
	Split         bool
}

// Run rounds the rows.
func (k *RoundPairs) Run() {
	if k.Rows <= 0 || k.Cols <= 0 {
		return
	}
	reach(k.First, (k.Rows-1)*k.XStride, k.Cols)
	reachOptional(k.Second, (k.Rows-1)*k.XStride, k.Cols)
	reach(k.Y, (k.Rows-1)*k.YStride, k.Cols)
	if k.Split {
		reach(k.Rest, (k.Rows-1)*k.YStride, k.Cols)
	}
	if !k.vector() {
		k.portable()
	}
}

func (k *RoundPairs) portable() {
	for row := range k.Rows {
		for col := range k.Cols {
			var second float32
			if k.Second != nil {
				second = k.Second[row*k.XStride+col]
			}
			first, at := k.First[row*k.XStride+col], row*k.YStride+col
			if !k.Split {
				k.Y[at] = joinPair(nearestBF16(first), nearestBF16(second))
				continue
			}
			firstLeading, firstRest := splitBF16(first)
			secondLeading, secondRest := splitBF16(second)
			k.Y[at] = joinPair(firstLeading, secondLeading)
			k.Rest[at] = joinPair(firstRest, secondRest)
		}
	}
}

func joinPair(first, second float32) Quad {
	return quadOfBits(math.Float32bits(first)>>16 | math.Float32bits(second))
}

// nearestBF16 returns the bfloat16 that is nearest to x.
func nearestBF16(x float32) float32 {
	const signAndExponent = 0xff800000
	halfUnit := math.Float32frombits(math.Float32bits(x)&signAndExponent) * 0x1p-8
	return math.Float32frombits(math.Float32bits(x+halfUnit) &^ 0xffff)
}

func splitBF16(x float32) (leading, rest float32) {
	// These are the largest bfloat16, and the largest sum of two that is a finite float32.
	const largest, largestSum = 0x1.fep127, 0x1.fffep127
	if math.IsInf(float64(x), 0) {
		return float32(math.Copysign(1, float64(x))), x
	}
	leading = nearestBF16(clip(x, -largest, largest))
	return leading, nearestBF16(clip(x, -largestSum, largestSum) - leading)
}

// GroupPairs is how many pairs a group of [RoundGroups] has.
const GroupPairs = 16

// RoundGroups is [RoundPairs] for groups along a row, each of which pairs its first half
// with its second. With Split, the rests of each group follow its leading parts.
type RoundGroups struct {
	Rows, Groups int
	X            []float32
	XStride      int
	Y            []Quad
	YStride      int
	Split        bool
}

// Run rounds the rows.
func (k *RoundGroups) Run() {
	if k.Rows <= 0 || k.Groups <= 0 {
		return
	}
	quads := GroupPairs
	if k.Split {
		quads *= 2
	}
	reach(k.X, (k.Rows-1)*k.XStride, k.Groups*2*GroupPairs)
	reach(k.Y, (k.Rows-1)*k.YStride, k.Groups*quads)
	if k.vector() {
		return
	}
	for group := range k.Groups {
		x, y := k.X[group*2*GroupPairs:], k.Y[group*quads:]
		pairs := RoundPairs{
			Rows: k.Rows, Cols: GroupPairs, First: x, Second: x[GroupPairs:], XStride: k.XStride,
			Y: y, Rest: y[GroupPairs:], YStride: k.YStride, Split: k.Split,
		}
		pairs.portable()
	}
}
