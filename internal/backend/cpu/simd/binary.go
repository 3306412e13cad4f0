package simd

import "math"

// An Operand is a matrix whose row r starts at r*Stride. Stride may be 0.
type Operand struct {
	Data   []float32
	Stride int
	Scalar bool // one value stands for the whole row
}

func (o *Operand) reach(rows, cols int) {
	if o.Scalar {
		cols = 1
	}
	reach(o.Data, (rows-1)*o.Stride, cols)
}

// A BinaryFn is a function of two values.
type BinaryFn int

// The binary functions.
const (
	Add BinaryFn = iota
	Sub
	Mul
	Div
	Max   // NaN propagates from either side, and +0 > −0
	Min   // likewise
	PRelu // a·b if a < 0, else a

	// Equal gives 1 or 0.
	Equal

	// Keep is a if b ≠ 0, and Drop is a if b = 0. Otherwise each is −0, so their
	// sum chooses between two values exactly.
	Keep
	Drop
)

// Binary computes Y = Fn(A, B). At most one operand is Scalar. Y may be
// exactly an operand.
type Binary struct {
	Fn         BinaryFn
	Rows, Cols int
	A, B       Operand
	Y          []float32
	YStride    int
}

// Run computes Y.
func (k *Binary) Run() {
	if k.Rows <= 0 || k.Cols <= 0 {
		return
	}
	if k.A.Scalar && k.B.Scalar {
		panic("simd: both operands of Binary are Scalar")
	}
	k.A.reach(k.Rows, k.Cols)
	k.B.reach(k.Rows, k.Cols)
	reach(k.Y, (k.Rows-1)*k.YStride, k.Cols)
	if !k.vector() {
		k.portable()
	}
}

func (k *Binary) portable() {
	for r := range k.Rows {
		a := k.A.Data[r*k.A.Stride:]
		b := k.B.Data[r*k.B.Stride:]
		y := k.Y[r*k.YStride:][:k.Cols]
		u, v := a[0], b[0]
		fn, aScalar, bScalar := k.Fn, k.A.Scalar, k.B.Scalar
		for i := range y {
			if !aScalar {
				u = a[i]
			}
			if !bScalar {
				v = b[i]
			}
			switch fn {
			case Add:
				y[i] = u + v
			case Sub:
				y[i] = u - v
			case Mul:
				y[i] = u * v
			case Div:
				y[i] = u / v
			case Max:
				y[i] = max(u, v)
			case Min:
				y[i] = min(u, v)
			case PRelu:
				y[i] = leaky(u, v)
			default:
				y[i] = fn.choose(u, v)
			}
		}
	}
}

func (fn BinaryFn) choose(a, b float32) float32 {
	switch {
	case fn == Equal && a == b:
		return 1
	case fn == Equal:
		return 0
	case (b != 0) == (fn == Keep):
		return a
	}
	return math.Float32frombits(1 << 31)
}

func leaky[T Number](x, slope T) T {
	if x < 0 {
		return x * slope
	}
	return x
}
