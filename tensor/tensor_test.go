package tensor

import (
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/base/memory"
)

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}

func panics(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		err, _ := recover().(error)
		if typed, ok := errors.AsType[*Error](err); !ok || errors.Unwrap(typed) == nil {
			t.Errorf("got the panic %v, want an *Error", err)
		}
		refused(t, err, want)
	}()
	f()
}

func TestOfDataAndViewsAlias(t *testing.T) {
	data := []float32{0, 1, 2, 3, 4, 5}
	x := Of(data, -1, 2)
	same(t, x.Shape(), ShapeOf(3, 2))
	clone := x.Clone()
	data[0] = 10
	Data[float32](x)[1] = 11
	Data[float32](x.Reshape(2, -1))[2] = 12
	Data[float32](x.WithLayout(NHWC))[3] = 13
	Data[float32](x.Slice(2, 3))[0] = 14
	_ = append(Data[float32](x.Slice(0, 2)), 99)
	same(t, Data[float32](x), []float32{10, 11, 12, 13, 14, 5})
	same(t, data, Data[float32](x))
	same(t, Data[float32](clone), []float32{0, 1, 2, 3, 4, 5})
	same(t, x.Layout(), NCHW)
}

func TestStringsAreAGoSlice(t *testing.T) {
	texts := []string{"a", "b", "c"}
	x := Of(texts, 3)
	clone := x.Clone()
	Data[string](x.Slice(1, 3))[0] = "B"
	same(t, texts, []string{"a", "B", "c"})
	same(t, Data[string](clone), []string{"a", "b", "c"})
	panics(t, "Data[string]", func() { x.Bytes() })
}

func TestPackedTypesAreSizedInBits(t *testing.T) {
	same(t, len(Zeros(Int4, 3).Bytes()), 2)
	same(t, len(Zeros(Uint2, 9).Bytes()), 3)
	same(t, len(Zeros(Uint2, 0).Bytes()), 0)
	x := must(FromBytes(Meta{DType: Uint4, Shape: ShapeOf(3, 2)}, []byte{1, 2, 3}))
	same(t, x.Slice(1, 3).Bytes(), []byte{2, 3})
	panics(t, "inside a byte", func() { x.Reshape(6).Slice(1, 2) })
	panics(t, "uint4", func() { Data[uint8](x) })
}

func TestMisuse(t *testing.T) {
	x := Zeros(Float16, 2, 3)
	panics(t, "asked for uint16, but the tensor is float16[2, 3]", func() { Data[uint16](x) })
	panics(t, "3 elements do not fit the shape [2, -1]", func() { Of(make([]int8, 3), 2, -1) })
	panics(t, "do not fit", func() { Of([]int8{1, 2}) })
	panics(t, "do not fit", func() { x.Reshape(-1, -1) })
	panics(t, "do not fit", func() { Zeros(Int8, 0).Reshape(0, -1) })
	panics(t, "out of range", func() { x.Slice(1, 3) })
	panics(t, "out of range", func() { Scalar(true).Slice(0, 0) })
	panics(t, "Layout(2) is not a layout", func() { x.WithLayout(2) })
	panics(t, "negative", func() { Zeros(Int8, -1) })
}

func TestFromBytes(t *testing.T) {
	meta, block := Meta{DType: Int32, Shape: ShapeOf(1)}, memory.Zeroed(8)
	block[1] = 1
	aliased, copied := must(FromBytes(meta, block[:4])), must(FromBytes(meta, block[1:5]))
	block[1] = 2
	same(t, Data[int32](aliased), []int32{512})
	same(t, Data[int32](copied), []int32{1})
	refused(t, errorOf(FromBytes(meta, block)), "needs 4 bytes, got 8")
	refused(t, errorOf(FromBytes(Meta{DType: String}, block)), "cannot be made from bytes")
}

func TestImpossibleMeta(t *testing.T) {
	for want, meta := range map[string]Meta{
		"invalid is not an element type": {},
		"DType(200)":                     {DType: 200},
		"not a layout":                   {DType: Int8, Layout: 9},
		"overflows":                      {DType: Int16, Shape: ShapeOf(math.MaxInt)},
		"no rows":                        {DType: Int8, LoD: LoD{{0, 1}}},
		"memory limit":                   {DType: Int8, Shape: ShapeOf(math.MaxInt)},
		"over the memory limit":          {DType: String, Shape: ShapeOf(math.MaxInt / 16)},
	} {
		refused(t, errorOf(Alloc(DefaultAllocator(), meta)), want)
	}
}

func TestLoD(t *testing.T) {
	x, lod := Zeros(Int8, 7, 2), LoD{{0, 1, 3}, {0, 2, 2, 7}}
	cut := must(x.WithLoD(lod))
	lod[0][1], cut.LoD()[0][1], cut.Meta().LoD[0][1] = 9, 9, 9
	same(t, cut.Reshape(7, 1, 2).LoD(), LoD{{0, 1, 3}, {0, 2, 2, 7}})
	for _, plain := range []*Tensor{x, cut.Reshape(14), cut.Slice(0, 7)} {
		same(t, plain.LoD(), nil)
	}
	for want, lod := range map[string]LoD{
		"at least 2":              {{0}},
		"starts at 1":             {{1, 7}},
		"decreases":               {{0, 5, 4, 7}},
		"ends at 6, want 7":       {{0, 6}},
		"level 0 ends at 7, want": {{0, 7}, {0, 3, 7}},
	} {
		refused(t, errorOf(x.WithLoD(lod)), want)
	}
}
