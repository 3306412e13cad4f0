package simd

import "math"

// RunningSoftmax takes the softmax of rows that come a tile at a time, as in Milakov and
// Gimelshein, "Online normalizer calculation for softmax" (2018). It replaces each score
// x with exp(x·Scale − Max), where Max is the greatest scaled score so far, and adds those
// up in Sum. What the earlier tiles gave is then too large, by the inverse of Rescale.
//
// Scores of −Inf change no bit of Max and Sum, so a row does not depend on how many follow it.
type RunningSoftmax struct {
	Rows, Cols int
	X          []float32
	XStride    int
	Scale      float32 // greater than 0
	// These have a number for each row. Max starts as the least finite number, and Sum as 0.
	Max, Sum, Rescale []float32
}

// Run takes in one tile.
func (k *RunningSoftmax) Run() {
	if k.Rows <= 0 || k.Cols <= 0 {
		return
	}
	reach(k.X, (k.Rows-1)*k.XStride, k.Cols)
	reach(k.Max, 0, k.Rows)
	reach(k.Sum, 0, k.Rows)
	reach(k.Rescale, 0, k.Rows)
	if !k.vector() {
		k.portable()
	}
}

func (k *RunningSoftmax) portable() {
	for r := range k.Rows {
		x := k.X[r*k.XStride:][:k.Cols]
		top := k.Max[r]
		for i, score := range x {
			x[i] = float32(score * k.Scale) // the conversion forbids fusing
			top = max(top, x[i])
		}
		var total float64
		for i, score := range x {
			x[i] = narrowFlushing(math.Exp(float64(score - top)))
			total += float64(x[i])
		}
		k.Rescale[r] = narrowFlushing(math.Exp(float64(k.Max[r] - top)))
		k.Sum[r] = float32(k.Sum[r]*k.Rescale[r]) + float32(total)
		k.Max[r] = top
	}
}

// Rotate turns points about the origin. A row has Half first coordinates, and then their
// second ones. Y may be exactly X.
type Rotate struct {
	Rows, Half int
	X          []float32
	XStride    int
	// Cos and Sin have Half numbers for each row, or one row for all if AngleStride is 0.
	Cos, Sin    []float32
	AngleStride int
	Y           []float32
	YStride     int
}

// Run computes Y.
func (k *Rotate) Run() {
	if k.Rows <= 0 || k.Half <= 0 {
		return
	}
	reach(k.X, (k.Rows-1)*k.XStride, 2*k.Half)
	reach(k.Cos, (k.Rows-1)*k.AngleStride, k.Half)
	reach(k.Sin, (k.Rows-1)*k.AngleStride, k.Half)
	reach(k.Y, (k.Rows-1)*k.YStride, 2*k.Half)
	if !k.vector() {
		k.portable()
	}
}

func (k *Rotate) portable() {
	for r := range k.Rows {
		x, y := k.X[r*k.XStride:], k.Y[r*k.YStride:]
		for i := range k.Half {
			first, second := x[i], x[k.Half+i]
			cos, sin := k.Cos[r*k.AngleStride+i], k.Sin[r*k.AngleStride+i]
			y[i] = float32(first*cos) - float32(second*sin)
			y[k.Half+i] = float32(first*sin) + float32(second*cos)
		}
	}
}
