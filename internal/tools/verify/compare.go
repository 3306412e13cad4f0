package verify

import (
	"fmt"
	"math"
	"math/cmplx"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/tools/element"
	"github.com/skiff/skiff/tensor"
)

// Tolerance lets a float be within Absolute + Relative·|want| of what is wanted.
// NaN equals NaN, and elements of other types must be the same.
type Tolerance struct{ Relative, Absolute float64 }

// Standard is the tolerance of ONNX's own test runner.
var Standard = Tolerance{Relative: 1e-3, Absolute: 1e-7}

// Compare returns an error that says how two values differ, if they do.
func (t Tolerance) Compare(got, want skiff.Value) error {
	if g, w := kindOf(got), kindOf(want); g != w {
		return fmt.Errorf("want %s, got %s", w, g)
	}
	switch want := want.(type) {
	case *tensor.Tensor:
		return t.compareTensors(got.(*tensor.Tensor), want)
	case skiff.Map:
		return t.compareMaps(got.(skiff.Map), want)
	case skiff.Sequence:
		for i, item := range got.(skiff.Sequence) {
			if err := t.Compare(item, want[i]); err != nil {
				return fmt.Errorf("item %d: %w", i, err)
			}
		}
	}
	return nil
}

// kindOf describes all that two values must share but their elements.
func kindOf(v skiff.Value) string {
	switch v := v.(type) {
	case *tensor.Tensor:
		return v.Meta().String()
	case skiff.Sequence:
		return fmt.Sprintf("a sequence of %d", len(v))
	case skiff.Map:
		return fmt.Sprintf("a map of %d from %v to %v", v.Keys.Shape().Size(), v.Keys.DType(), v.Values.DType())
	}
	return "an empty optional"
}

func (t Tolerance) compareTensors(got, want *tensor.Tensor) error {
	size := want.Shape().Size()
	first := 0
	count := 0
	for i := size - 1; i >= 0; i-- {
		if !t.near(element.At(got, i), element.At(want, i)) {
			first = i
			count++
		}
	}
	if count == 0 {
		return nil
	}
	return fmt.Errorf("%d of %d elements differ, first at [%v]: want %s, got %s",
		count, size, coordinates(want.Shape(), first), show(want, first), show(got, first))
}

// coordinates turns a row-major offset into a position on each axis.
func coordinates(shape tensor.Shape, offset int) tensor.Shape {
	index := shape.Dims()
	for axis, length := range slices.Backward(index) {
		index[axis] = offset % length
		offset /= length
	}
	return tensor.ShapeOf(index...)
}

func (t Tolerance) compareMaps(got, want skiff.Map) error {
	offsets := map[any]int{}
	for i := range got.Keys.Shape().Size() {
		offsets[element.At(got.Keys, i)] = i
	}
	for i := range want.Keys.Shape().Size() {
		at, ok := offsets[element.At(want.Keys, i)]
		if !ok {
			return fmt.Errorf("the key %s is missing", show(want.Keys, i))
		}
		if !t.near(element.At(got.Values, at), element.At(want.Values, i)) {
			return fmt.Errorf("key %s: want %s, got %s", show(want.Keys, i), show(want.Values, i), show(got.Values, at))
		}
	}
	return nil
}

func (t Tolerance) near(got, want any) bool {
	if got == want {
		return true
	}
	switch want := want.(type) {
	case float64:
		got := got.(float64)
		return math.IsNaN(got) && math.IsNaN(want) || t.allows(math.Abs(got-want), math.Abs(want))
	case complex128:
		got := got.(complex128)
		return cmplx.IsNaN(got) && cmplx.IsNaN(want) || t.allows(cmplx.Abs(got-want), cmplx.Abs(want))
	}
	return false
}

func (t Tolerance) allows(difference, size float64) bool {
	return !math.IsInf(difference, 0) && difference <= t.Absolute+t.Relative*size
}

func show(t *tensor.Tensor, i int) string {
	switch x := element.At(t, i).(type) {
	case string:
		return fmt.Sprintf("%.80q", x)
	case float64:
		if t.DType() != tensor.Float64 {
			return fmt.Sprint(float32(x))
		}
	}
	return fmt.Sprint(element.At(t, i))
}
