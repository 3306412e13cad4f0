package testenv

import (
	"math"
	"reflect"
	"testing"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Every test that imports this package runs on memory filled with NaN.
func init() { memory.Poisoned = true }

// Failer is the part of testing.TB that property tests have too.
type Failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

var _ Failer = testing.TB(nil)

// Near fails unless got has want's type and shape, and its floats are within
// some share of want's largest. NaN, infinities and all else must be equal.
func Near(t Failer, what string, got, want *tensor.Tensor, share float64) {
	t.Helper()
	if got.DType() != want.DType() || got.Shape() != want.Shape() {
		t.Fatalf("%s: got %v, want %v", what, got.Meta(), want.Meta())
	}
	a := graph.FromTensor(got)
	b := graph.FromTensor(want)
	if !want.DType().IsFloat() {
		if want.Shape().Size() > 0 && !reflect.DeepEqual(a, b) {
			t.Fatalf("%s: got %v, want %v", what, got, want)
		}
		return
	}
	gots := graph.Values[float64](&a)
	wants := graph.Values[float64](&b)
	largest := 0.0
	for _, x := range wants {
		if !math.IsNaN(x) && !math.IsInf(x, 0) {
			largest = max(largest, math.Abs(x))
		}
	}
	for i, x := range wants {
		y := gots[i]
		same := x == y || math.IsNaN(x) && math.IsNaN(y)
		near := math.Abs(x-y) <= share*largest
		if !same && !near {
			t.Fatalf("%s: element %d of %v is %v, want %v (the largest is %v)", what, i, want.Meta(), y, x, largest)
		}
	}
}

// Cosine returns that of the angle between two vectors.
func Cosine(a, b []float32) float64 {
	var product, aSquares, bSquares float64
	for i := range b {
		product += float64(a[i]) * float64(b[i])
		aSquares += float64(a[i]) * float64(a[i])
		bSquares += float64(b[i]) * float64(b[i])
	}
	return product / math.Sqrt(aSquares*bSquares)
}
