package simd

import (
	"math"
	"math/cmplx"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// The parity tests hold these kernels to the operators' definitions. Here they run between guard pages.

var vectorTypes = []tensor.DType{
	tensor.Float32, tensor.Float64, tensor.Int32, tensor.Int64, tensor.Int8, tensor.Uint8, tensor.Bool,
}

func pick[T any](r *trial, choices ...T) T { return choices[r.IntN(len(choices))] }

// typedBuffer is an input or an output, of whole numbers from 1 to 6.
type typedBuffer struct {
	words  []float32
	start  int // in bytes, so that it ends where the words do
	dtype  tensor.DType
	values []float64
}

func (r *trial) typed(dtype tensor.DType, n int) typedBuffer {
	size := n * Size(dtype)
	b := typedBuffer{words: r.output((size + 3) / 4), dtype: dtype, values: make([]float64, n)}
	if r.atEnd {
		b.start = 4*len(b.words) - size
	}
	for i := range b.values {
		b.values[i] = float64(r.between(1, 6))
		if dtype == tensor.Bool {
			b.values[i] = float64(r.IntN(2))
		}
	}
	graph.Narrow(b.bytes(), dtype, b.values)
	return b
}

func (b typedBuffer) bytes() []byte { return asBytes(b.words)[b.start:][:len(b.values)*Size(b.dtype)] }

func (r *trial) wantElement(b typedBuffer, i int, value float64) {
	for at, code := range ops.Scalar(b.dtype, value).Data.Bytes {
		r.wantByte(b.words, b.start+i*Size(b.dtype)+at, code)
	}
}

// blocks fills in Blocks, and wants a formula of the inputs.
func (r *trial) blocks(k *Blocks, call int, out tensor.DType, in []tensor.DType, formula func(x []float64) float64) {
	k.Type, k.Rows, k.Cols = in[0], r.between(1, 3), 1+call%pick(r, 20, 300)
	var inputs []typedBuffer
	operands := []*Block{&k.A, &k.B, &k.C}
	for i, dtype := range in {
		b, cols := operands[i], k.Cols
		if b.Scalar = r.IntN(4) == 0; b.Scalar {
			cols = 1
		}
		b.Stride = r.stride(cols) * min(r.IntN(5), 1)
		inputs = append(inputs, r.typed(dtype, extent(k.Rows, b.Stride, cols)))
		b.Data = inputs[i].bytes()
	}
	k.Y.Stride = r.stride(k.Cols)
	y := r.typed(out, extent(k.Rows, k.Y.Stride, k.Cols))
	k.Y.Data = y.bytes()
	for e := range k.Rows * k.Cols {
		row, col := e/k.Cols, e%k.Cols
		var x []float64
		for i, input := range inputs {
			x = append(x, input.values[row*operands[i].Stride+col*int(truth(!operands[i].Scalar))])
		}
		r.wantElement(y, row*k.Y.Stride+col, formula(x))
	}
}

func TestTypedElementwise(t *testing.T) {
	sweep(t, 600, 0, func(r *trial, call int) kernel {
		dtype := pick(r, vectorTypes...)
		number := pick(r, vectorTypes[:6]...)
		switch r.IntN(5) {
		case 0:
			k := &Map{Fn: pick(r, ops.Abs, ops.Square, ops.Sign)}
			r.blocks(&k.Blocks, call, number, []tensor.DType{number}, func(x []float64) float64 {
				return ops.Unary{Fn: k.Fn}.At(x[0])
			})
			return k
		case 1:
			k := &Zip{Fn: pick(r, ops.Add, ops.Sub, ops.Mul, ops.Max, ops.Min, ops.Mod)}
			r.blocks(&k.Blocks, call, number, []tensor.DType{number, number}, func(x []float64) float64 {
				return k.Fn.At(x[0], x[1])
			})
			return k
		case 2:
			k := &Compare{Fn: ops.Compare(r.IntN(4))}
			r.blocks(&k.Blocks, call, tensor.Bool, []tensor.DType{dtype, dtype}, func(x []float64) float64 {
				return float64(truth([]bool{x[0] == x[1], x[0] != x[1], x[0] < x[1], x[0] <= x[1]}[k.Fn]))
			})
			return k
		case 3:
			k := &Select{}
			r.blocks(&k.Blocks, call, dtype, []tensor.DType{dtype, dtype, tensor.Bool}, func(x []float64) float64 {
				return x[1-int(x[2])]
			})
			return k
		}
		k := &Cast{To: pick(r, vectorTypes...)}
		r.blocks(&k.Blocks, call, k.To, []tensor.DType{dtype}, func(x []float64) float64 { return x[0] })
		return k
	})
}

func TestTotal(t *testing.T) {
	sweep(t, 300, 0, func(r *trial, call int) kernel {
		k := &Total{Fn: pick(r, ops.Add, ops.Max, ops.Min), Type: pick(r, vectorTypes[:6]...), Rows: r.between(1, 3)}
		k.Cols = 1 + call
		k.XStride = r.stride(k.Cols)
		x, y := r.typed(k.Type, extent(k.Rows, k.XStride, k.Cols)), r.typed(k.Type, k.Rows)
		k.X, k.Y = x.bytes(), y.bytes()
		for row := range k.Rows {
			r.wantElement(y, row, foldWith(x.values[row*k.XStride:][:k.Cols], k.Fn.At))
		}
		return k
	})
}

func TestTypedProducts(t *testing.T) {
	sweep(t, 120, 0, func(r *trial, call int) kernel {
		dtype, depth := pick(r, tensor.Float64, tensor.Int32, tensor.Int64), 1+call%40
		if r.flip() {
			k := &TypedDots{Type: dtype, N: r.between(1, 9), K: depth, BStride: r.stride(depth)}
			a, b, c := r.typed(dtype, depth), r.typed(dtype, extent(k.N, k.BStride, depth)), r.typed(dtype, k.N)
			k.A, k.B, k.C = a.bytes(), b.bytes(), c.bytes()
			for row := range k.N {
				r.wantElement(c, row, dot(a.values, b.values[row*k.BStride:], 1))
			}
			return k
		}
		rows, cols := TypedTile(dtype)
		k := &TypedGemm{Type: dtype, M: r.between(1, rows), K: depth, Accumulate: r.flip()}
		k.AStride, k.BStride, k.CStride = r.stride(depth), r.stride(cols), r.stride(cols)
		a, b := r.typed(dtype, extent(k.M, k.AStride, depth)), r.typed(dtype, extent(depth, k.BStride, cols))
		c := r.typed(dtype, extent(k.M, k.CStride, cols))
		k.A, k.B, k.C = a.bytes(), b.bytes(), c.bytes()
		for e := range k.M * cols {
			row, col := e/cols, e%cols
			start := c.values[row*k.CStride+col] * float64(truth(k.Accumulate))
			r.wantElement(c, row*k.CStride+col, start+dot(a.values[row*k.AStride:][:depth], b.values[col:], k.BStride))
		}
		return k
	})
}

func dot(a, b []float64, stride int) (sum float64) {
	for i, x := range a {
		sum += x * b[i*stride]
	}
	return sum
}

// atGuard returns memory that ends at a guard page.
func atGuard[T any](region []float32, n int) []T {
	all := memory.Cast[T](region)
	return all[len(all)-n:]
}

func testSort[T Key](t *testing.T) {
	regions := [3][]float32{guarded(t, 1<<14), guarded(t, 1<<14), guarded(t, 1<<14)}
	for _, n := range append(ops.Sequence(140), 255, 257, 1000, 5000) {
		for name, element := range map[string]func(i int) T{
			"mixed":      func(i int) T { return T(i*7919%1013 - 500) },
			"few values": func(i int) T { return []T{0, greatest[T](), -greatest[T](), 0}[i*i%7%4] },
			"descending": func(i int) T { return T(-i) },
			"a sawtooth": func(i int) T { return T(i % max(n/16, 1)) },
		} {
			x, y, spare := atGuard[T](regions[0], n), atGuard[T](regions[1], n), atGuard[T](regions[2], n)
			for i := range x {
				x[i] = element(i)
			}
			want := slices.Sorted(slices.Values(x))
			Sort(y, x, spare)
			Sort(x, x, spare)
			if !slices.Equal(y, want) || !slices.Equal(x, want) {
				t.Fatalf("%d of %T, %s: got %v, and in place %v", n, want, name, y, x)
			}
		}
	}
}

func TestSort(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		testSort[float32](t)
		testSort[float64](t)
		testSort[int32](t)
		testSort[int64](t)
	})
}

func TestSortKeepsBothZeros(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		x := slices.Repeat([]float32{0, negZero, negZero}, 100)
		Sort(x, x, make([]float32, len(x)))
		negatives := slices.DeleteFunc(x, func(x float32) bool { return !math.Signbit(float64(x)) })
		if len(negatives) != 200 {
			t.Errorf("%d of 200 are left", len(negatives))
		}
	})
}

func testSkip[T Number](t *testing.T) {
	region := guarded(t, 1<<10)
	for n := 0; n < 300; n += 7 {
		for _, want := range []int{0, n / 3, max(n-1, 0), n} {
			for side, bound := range map[Side]T{Below: 9, Above: 1} {
				x := atGuard[T](region, n)
				for i := range x {
					x[i] = 5
				}
				if want < n {
					x[want] = bound
				}
				if got := Skip(x, side, bound); got != want {
					t.Fatalf("%T, side %d: got %d, want %d of %d", x, side, got, want, n)
				}
			}
		}
	}
}

func TestSkip(t *testing.T) {
	eachSet(t, func(t *testing.T) {
		testSkip[float32](t)
		testSkip[float64](t)
		testSkip[int32](t)
		testSkip[int64](t)
		testSkip[int8](t)
		testSkip[uint8](t)
	})
}

func TestWideTranspose(t *testing.T) {
	sweep(t, 100, 0, func(r *trial, _ int) kernel {
		k := &WideTranspose{Rows: r.between(1, 20), Cols: r.between(1, 20)}
		k.XStride, k.YStride = r.stride(k.Cols), r.stride(k.Rows)
		x := r.typed(tensor.Int64, extent(k.Rows, k.XStride, k.Cols))
		y := r.typed(tensor.Int64, extent(k.Cols, k.YStride, k.Rows))
		k.X, k.Y = memory.Cast[uint64](x.bytes()), memory.Cast[uint64](y.bytes())
		for e := range k.Rows * k.Cols {
			row, col := e/k.Cols, e%k.Cols
			r.wantElement(y, col*k.YStride+row, x.values[row*k.XStride+col])
		}
		return k
	})
}

func testFFT(t *testing.T) {
	const signals = 11
	regions := [2][]float32{guarded(t, 1<<13), guarded(t, 1<<13)}
	for _, n := range []int{1, 2, 9, 32, 50, 120} {
		x, spare := atGuard[float64](regions[0], 2*n*signals), atGuard[float64](regions[1], 2*n*signals)
		for i := range x {
			x[i] = float64(i*i%17) - 8
		}
		given := slices.Clone(x)
		y := NewFFT(n).Run(x, spare, signals)
		at := func(x []float64, i int) complex128 { return complex(x[i], x[n*signals+i]) }
		for i := range n * signals {
			var want complex128
			for j := range n {
				want += at(given, j*signals+i%signals) * cmplx.Rect(1, -2*math.Pi*float64(i/signals*j%n)/float64(n))
			}
			if !(cmplx.Abs(at(y, i)-want) < 1e-12) {
				t.Fatalf("of %d, result %d is %v, want %v", n, i/signals, at(y, i), want)
			}
		}
	}
}

func TestFFT(t *testing.T) { eachAssembly(t, testFFT) }

func TestBest(t *testing.T) {
	eachAssembly(t, func(t *testing.T) {
		region := guarded(t, 1<<12)
		for n := 1; n < 150; n++ {
			for _, dtype := range vectorTypes[:4] {
				values := make([]float64, 2*n)
				values[n/3], values[n-1], values[n+n/2] = 5, 5, -5
				k := Best{Type: dtype, Rows: 2, Cols: n, X: atGuard[byte](region, 2*n*Size(dtype)), Y: make([]int32, 2)}
				graph.Narrow(k.X, dtype, values)
				for fn, want := range map[ops.Binary][2]int{ops.Max: {0, n / 3}, ops.Min: {1, n / 2}} {
					k.Fn = fn
					if k.Run(); int(k.Y[want[0]]) != want[1] {
						t.Fatalf("%s of %d %v: got %v, want %d in row %d", fn.Name(), n, dtype, k.Y, want[1], want[0])
					}
				}
			}
		}
	})
}
