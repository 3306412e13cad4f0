package simd

import "math"

// A Fold is a way to combine many values into one.
type Fold int

// The folds. Of no values, FoldMax gives −Inf and FoldMin gives +Inf.
const (
	FoldDot Fold = iota // Bias + Σ x·w
	FoldSum             // (Σ x)·Scale
	FoldMax             // NaN propagates
	FoldMin             // NaN propagates
	// FoldMaxUint8 and FoldMaxInt8 are for Window alone. They take each float as four bytes.
	FoldMaxUint8
	FoldMaxInt8
)

func (f Fold) identity() float32 {
	switch f {
	case FoldDot, FoldSum, FoldMaxUint8:
		return 0
	case FoldMaxInt8:
		return math.Float32frombits(0x80808080)
	case FoldMax:
		return float32(math.Inf(-1))
	case FoldMin:
		return float32(math.Inf(1))
	}
	panic("simd: unknown Fold")
}

func (f Fold) combine(a, b float32) float32 {
	switch f {
	case FoldMax:
		return max(a, b)
	case FoldMin:
		return min(a, b)
	case FoldMaxUint8:
		return greaterBytes(QuadOf(a), QuadOf(b), 0).float()
	case FoldMaxInt8:
		return greaterBytes(QuadOf(a), QuadOf(b), 0x80).float()
	}
	return a + b
}

// greaterBytes compares bytes with some bits flipped.
func greaterBytes(a, b Quad, flip byte) Quad {
	for i := range a {
		a[i] = max(a[i]^flip, b[i]^flip) ^ flip
	}
	return a
}

// Window folds a Rows×Cols window of channels-last input, row by row, for each
// of Pixels outputs. The window may be empty. Y must not overlap X.
// With one pixel, Bias may be Y, to add to it.
type Window struct {
	Fold                         Fold
	Channels, Rows, Cols, Pixels int

	// Output p reads X[p*XPixel + r*XRow + c*XCol + channel].
	X                  []float32
	XRow, XCol, XPixel int

	// FoldDot alone reads W[r*WRow + c*Channels + channel], and Bias if not nil.
	W    []float32
	WRow int
	Bias []float32

	Scale  float32 // FoldSum alone
	Y      []float32
	YPixel int
	Clamp  Clamp
}

// Run computes the outputs.
func (k *Window) Run() {
	if k.Channels <= 0 || k.Pixels <= 0 {
		return
	}
	if k.Rows > 0 && k.Cols > 0 {
		reach(k.X, (k.Pixels-1)*k.XPixel+(k.Rows-1)*k.XRow+(k.Cols-1)*k.XCol, k.Channels)
		if k.Fold == FoldDot {
			reach(k.W, (k.Rows-1)*k.WRow, k.Cols*k.Channels)
		}
	}
	if k.Fold == FoldDot {
		reachOptional(k.Bias, 0, k.Channels)
	}
	reach(k.Y, (k.Pixels-1)*k.YPixel, k.Channels)
	if !k.vector() {
		k.portable()
	}
}

func (k *Window) portable() {
	fold, identity := k.Fold, k.Fold.identity()
	for p := range k.Pixels {
		y := k.Y[p*k.YPixel:][:k.Channels]
		if fold == FoldDot && k.Bias != nil {
			copy(y, k.Bias)
		} else {
			for i := range y {
				y[i] = identity
			}
		}
		for r := range k.Rows {
			for c := range k.Cols {
				x := k.X[p*k.XPixel+r*k.XRow+c*k.XCol:][:len(y)]
				if fold == FoldDot {
					addProducts(y, x, k.W[r*k.WRow+c*k.Channels:])
					continue
				}
				for i, v := range x {
					y[i] = fold.combine(y[i], v)
				}
			}
		}
		for i, v := range y {
			if fold == FoldSum {
				v *= k.Scale
			}
			y[i] = k.Clamp.apply(v)
		}
	}
}

// Reduce folds row r of X into Y[r], by FoldSum, FoldMax or FoldMin.
type Reduce struct {
	Fold       Fold
	Rows, Cols int // Cols may be 0
	X          []float32
	XStride    int
	Scale      float32 // FoldSum alone
	Y          []float32
}

// Run folds the rows.
func (k *Reduce) Run() {
	if k.Rows <= 0 {
		return
	}
	if k.Fold == FoldDot || k.Fold > FoldMin {
		panic("simd: Reduce has no such fold")
	}
	if k.Cols > 0 {
		reach(k.X, (k.Rows-1)*k.XStride, k.Cols)
	}
	reach(k.Y, 0, k.Rows)
	if !k.vector() {
		k.portable()
	}
}

func (k *Reduce) portable() {
	for r := range k.Rows {
		var x []float32
		if k.Cols > 0 {
			x = k.X[r*k.XStride:][:k.Cols]
		}
		if k.Fold == FoldSum {
			k.Y[r] = float32(sum(x)) * k.Scale
			continue
		}
		y := k.Fold.identity()
		for _, v := range x {
			y = k.Fold.combine(y, v)
		}
		k.Y[r] = y
	}
}

// sum adds in float64, since one float32 chain drifts over a long row.
func sum(x []float32) float64 {
	total := 0.0
	for _, v := range x {
		total += float64(v)
	}
	return total
}
