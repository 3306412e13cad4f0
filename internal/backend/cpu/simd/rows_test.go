package simd

import (
	"fmt"
	"math"
	"testing"
)

var foldFormulas = map[Fold]struct {
	start     float64
	combine   func(a, b float64) float64
	tolerance float64
}{
	FoldDot: {0, func(a, b float64) float64 { return a + b }, 1e-5},
	FoldSum: {0, func(a, b float64) float64 { return a + b }, 1e-5},
	FoldMax: {math.Inf(-1), func(a, b float64) float64 { return max(a, b) }, 0},
	FoldMin: {math.Inf(1), func(a, b float64) float64 { return min(a, b) }, 0},
}

func TestWindow(t *testing.T) {
	for fold, f := range foldFormulas {
		sweep(t, 280, f.tolerance, func(r *trial, call int) kernel {
			k := &Window{
				Fold: fold, Channels: 1 + call%140, Rows: r.IntN(4), Cols: r.IntN(4), Pixels: r.between(1, 3),
				Scale: r.value(), Clamp: r.clamp(),
			}
			k.XCol, k.XPixel, k.YPixel = r.stride(k.Channels), r.stride(k.Channels), r.stride(k.Channels)
			k.XRow, k.WRow = r.stride(k.Cols*k.XCol), r.stride(k.Cols*k.Channels)
			window := extent(k.Rows, k.XRow, extent(k.Cols, k.XCol, k.Channels))
			k.X = r.spiked(r.input(extent(k.Pixels, k.XPixel, window)), 10)
			k.Y = r.output(extent(k.Pixels, k.YPixel, k.Channels))
			if fold == FoldDot {
				k.W, k.Bias = r.input(extent(k.Rows, k.WRow, k.Cols*k.Channels)), r.optional(k.Channels)
				if k.Pixels == 1 && k.Bias != nil && r.flip() {
					copy(k.Y, k.Bias)
					k.Bias = k.Y
				}
			}
			for e := range k.Pixels * k.Channels {
				p, ch := e/k.Channels, e%k.Channels
				y := f.start + at(k.Bias, ch)
				for tap := range k.Rows * k.Cols {
					x := at(k.X, p*k.XPixel+tap/k.Cols*k.XRow+tap%k.Cols*k.XCol+ch)
					if fold == FoldDot {
						x *= at(k.W, tap/k.Cols*k.WRow+tap%k.Cols*k.Channels+ch)
					}
					y = f.combine(y, x)
				}
				if fold == FoldSum {
					y *= float64(k.Scale)
				}
				r.want(&k.Y[p*k.YPixel+ch], clamped(k.Clamp, y))
			}
			return k
		})
	}
}

func TestReduce(t *testing.T) {
	for _, fold := range []Fold{FoldSum, FoldMax, FoldMin} {
		f := foldFormulas[fold]
		sweep(t, 300, f.tolerance, func(r *trial, call int) kernel {
			k := &Reduce{Fold: fold, Rows: r.between(1, 4), Cols: call % 100, Scale: r.value()}
			k.XStride = r.stride(k.Cols)
			k.X, k.Y = r.spiked(r.input(extent(k.Rows, k.XStride, k.Cols)), 50), r.output(k.Rows)
			for i := range k.Rows {
				y := f.start
				for j := range k.Cols {
					y = f.combine(y, at(k.X, i*k.XStride+j))
				}
				if fold == FoldSum {
					y *= float64(k.Scale)
				}
				r.want(&k.Y[i], y)
			}
			return k
		})
	}
}

func (r *trial) operand(rows, cols int, scalar bool) Operand {
	if scalar {
		cols = 1
	}
	stride := r.stride(cols) * min(1, r.IntN(4))
	return Operand{r.spiked(r.input(extent(rows, stride, cols)), 3), stride, scalar}
}

func (o Operand) at(i, j int) float64 {
	if o.Scalar {
		j = 0
	}
	return at(o.Data, i*o.Stride+j)
}

// result is a new output, or sometimes the operand itself.
func (r *trial) result(rows, cols int, o Operand) ([]float32, int) {
	if !o.Scalar && o.Stride > 0 && r.IntN(3) == 0 {
		return o.Data, o.Stride
	}
	stride := r.stride(cols)
	return r.output(extent(rows, stride, cols)), stride
}

func TestBinary(t *testing.T) {
	choose := func(condition bool, yes, no float64) float64 {
		return map[bool]float64{true: yes, false: no}[condition]
	}
	for fn, formula := range map[BinaryFn]func(a, b float64) float64{
		Add:   func(a, b float64) float64 { return a + b },
		Sub:   func(a, b float64) float64 { return a - b },
		Mul:   func(a, b float64) float64 { return a * b },
		Div:   func(a, b float64) float64 { return a / b },
		Max:   foldFormulas[FoldMax].combine,
		Min:   foldFormulas[FoldMin].combine,
		PRelu: func(a, b float64) float64 { return choose(a < 0, a*b, a) },
		Equal: func(a, b float64) float64 { return choose(a == b, 1, 0) },
		Keep:  func(a, b float64) float64 { return choose(b != 0, a, math.Copysign(0, -1)) },
		Drop:  func(a, b float64) float64 { return choose(b == 0, a, math.Copysign(0, -1)) },
	} {
		sweep(t, 3*75, 0, func(r *trial, call int) kernel {
			k := &Binary{Fn: fn, Rows: r.between(1, 3), Cols: 1 + call/3}
			k.A, k.B = r.operand(k.Rows, k.Cols, call%3 == 1), r.operand(k.Rows, k.Cols, call%3 == 2)
			k.Y, k.YStride = r.result(k.Rows, k.Cols, []Operand{k.A, k.B}[r.IntN(2)])
			for e := range k.Rows * k.Cols {
				i, j := e/k.Cols, e%k.Cols
				r.want(&k.Y[i*k.YStride+j], formula(k.A.at(i, j), k.B.at(i, j)))
			}
			return k
		})
	}
}

func TestUnary(t *testing.T) {
	for _, f := range unaryFormulas {
		t.Run(f.name, func(t *testing.T) {
			sweep(t, 2*75, min(f.ulps, 1)*1e-6, func(r *trial, call int) kernel {
				rows := 1 + call%2*r.between(1, 4)
				k := &Unary{Fn: f.fn, Rows: rows, Cols: 1 + call/2, Alpha: testAlpha, Beta: testBeta}
				x := r.operand(k.Rows, k.Cols, false)
				for i := range x.Data {
					x.Data[i] *= 5
				}
				k.X, k.XStride = x.Data, x.Stride
				k.Y, k.YStride = r.result(k.Rows, k.Cols, x)
				for e := range k.Rows * k.Cols {
					r.want(&k.Y[e/k.Cols*k.YStride+e%k.Cols], f.formula(x.at(e/k.Cols, e%k.Cols)))
				}
				return k
			})
		})
	}
}

func TestSoftmax(t *testing.T) {
	sweep(t, 600, 5e-7, func(r *trial, call int) kernel {
		k := &Softmax{Rows: r.between(1, 3), Cols: 1 + call%100, Scale: 20 * r.value()}
		k.XStride, k.MaskStride = r.stride(k.Cols), r.IntN(2)*r.stride(k.Cols)
		k.X = r.input(extent(k.Rows, k.XStride, k.Cols))
		k.Mask = r.spiked(r.optional(extent(k.Rows, k.MaskStride, k.Cols)), 60)
		k.Y, k.YStride = r.result(k.Rows, k.Cols, Operand{Data: k.X, Stride: k.XStride})
		for i := range k.Rows {
			exp := func(j int) float64 {
				return math.Exp(float64(float32(k.X[i*k.XStride+j]*k.Scale) + float32(at(k.Mask, i*k.MaskStride+j))))
			}
			total := 0.0
			for j := range k.Cols {
				total += exp(j)
			}
			if math.IsInf(total, 1) {
				total = math.NaN()
			}
			for j := range k.Cols {
				r.want(&k.Y[i*k.YStride+j], exp(j)/total)
			}
		}
		return k
	})
}

func TestSoftmaxGivesZeroNotDenormals(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		x := []float32{-inf, -math.MaxFloat32, -1e4, 0, 0, 0}
		for v := float32(-110); v < -70; v += 0.25 {
			x = append(x, v)
		}
		y := make([]float32, len(x))
		(&Softmax{Rows: 1, Cols: len(x), X: x, Scale: 1, Y: y}).Run()
		for i, got := range y {
			want := math.Exp(float64(x[i])) / 3
			if want < 0x1p-126 {
				want = 0
			}
			if !(math.Abs(float64(got)-want) <= 1e-6*want) {
				t.Errorf("%v gives %v, want %v", x[i], got, want)
			}
		}
		(&Softmax{Rows: 1, Cols: 2, X: []float32{-inf, -inf}, Scale: 1, Y: y}).Run()
		if y[0] == y[0] || y[1] == y[1] {
			t.Errorf("a row of −Inf gives %v", y[:2])
		}
	})
}

func TestNorm(t *testing.T) {
	for _, mean := range []float32{0, 1e4} {
		t.Run(fmt.Sprint("mean ", mean), func(t *testing.T) {
			sweep(t, 400, 2e-6, func(r *trial, call int) kernel {
				k := &Norm{Rows: r.between(1, 3), Cols: 1 + call%100, Epsilon: 1e-3, RMS: r.flip()}
				k.XStride = r.stride(k.Cols)
				k.X, k.Gain, k.Bias = r.input(extent(k.Rows, k.XStride, k.Cols)), r.optional(k.Cols), r.optional(k.Cols)
				for i := range k.X {
					k.X[i] += mean
				}
				k.Y, k.YStride = r.result(k.Rows, k.Cols, Operand{Data: r.spiked(k.X, 200), Stride: k.XStride})
				for i := range k.Rows {
					x := k.X[i*k.XStride:][:k.Cols]
					var centre, variance float64
					if !k.RMS {
						for j := range x {
							centre += at(x, j) / float64(k.Cols)
						}
					}
					for j := range x {
						variance += math.Pow(at(x, j)-centre, 2) / float64(k.Cols)
					}
					for j := range x {
						y := (at(x, j) - centre) / math.Sqrt(variance+float64(k.Epsilon))
						if k.Gain != nil {
							y *= at(k.Gain, j)
						}
						r.want(&k.Y[i*k.YStride+j], y+at(k.Bias, j))
					}
				}
				return k
			})
		})
	}
}

func TestTranspose(t *testing.T) {
	sweep(t, 35*26, 0, func(r *trial, call int) kernel {
		k := &Transpose{Rows: 1 + call%35, Cols: 1 + call/35}
		k.XStride, k.YStride = r.stride(k.Cols), r.stride(k.Rows)
		k.X, k.Y = r.spiked(r.input(extent(k.Rows, k.XStride, k.Cols)), 20), r.output(extent(k.Cols, k.YStride, k.Rows))
		for e := range k.Rows * k.Cols {
			r.want(&k.Y[e%k.Cols*k.YStride+e/k.Cols], at(k.X, e/k.Cols*k.XStride+e%k.Cols))
		}
		return k
	})
}
