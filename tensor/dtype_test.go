package tensor

import (
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func matchesGoType[T Element](t *testing.T) {
	t.Helper()
	dtype, goType := DTypeOf[T](), reflect.TypeFor[T]()
	same(t, dtype.String(), strings.NewReplacer("BF", "bfloat", "F", "float").Replace(goType.Name()))
	if dtype != String {
		same(t, dtype.Bits(), 8*int(goType.Size()))
	}
}

func TestDTypeOf(t *testing.T) {
	for _, check := range []func(*testing.T){
		matchesGoType[float32], matchesGoType[float64], matchesGoType[F16], matchesGoType[BF16],
		matchesGoType[int8], matchesGoType[int16], matchesGoType[int32], matchesGoType[int64],
		matchesGoType[uint8], matchesGoType[uint16], matchesGoType[uint32], matchesGoType[uint64],
		matchesGoType[bool], matchesGoType[string], matchesGoType[complex64], matchesGoType[complex128],
	} {
		check(t)
	}
}

func TestDTypeClassesAgreeWithNames(t *testing.T) {
	for dtype := Invalid; dtype <= Uint2+1; dtype++ {
		has := func(part string) bool { return strings.Contains(dtype.String(), part) }
		classes := []bool{dtype.IsFloat(), dtype.IsInteger(), dtype.IsUnsigned()}
		same(t, classes, []bool{has("float"), has("int"), has("uint")})
	}
}

func TestHalvesRoundTiesToEven(t *testing.T) {
	same(t, []F16{F16Of(1 + 0x1p-11), F16Of(1 + 0x3p-11), F16Of(65520)}, []F16{0x3c00, 0x3c02, 0x7c00})
	same(t, []BF16{BF16Of(1 + 0x1p-8), BF16Of(1 + 0x3p-8), BF16Of(math.MaxFloat32)}, []BF16{0x3f80, 0x3f82, 0x7f80})
	same(t, math.IsNaN(float64(BF16Of(math.Float32frombits(0x7f800001)).Float32())), true)
	same(t, fmt.Sprint(F16(0xc100), BF16(0x3fc0)), "-2.5 1.5")
}

func TestHalvesSurviveFloat32(t *testing.T) {
	for bits := range 1 << 16 {
		if x := F16(bits).Float32(); x == x && F16Of(x) != F16(bits) {
			t.Fatalf("float16 %#x changed", bits)
		}
		if x := BF16(bits).Float32(); x == x && BF16Of(x) != BF16(bits) {
			t.Fatalf("bfloat16 %#x changed", bits)
		}
	}
}

func TestTypesAreNamesInJSON(t *testing.T) {
	const text = `["float32","uint2"]`
	var got []DType
	if err := json.Unmarshal([]byte(text), &got); err != nil || !slices.Equal(got, []DType{Float32, Uint2}) {
		t.Errorf("got %v, %v", got, err)
	}
	if written, _ := json.Marshal(got); string(written) != text || json.Unmarshal([]byte(`["float"]`), &got) == nil {
		t.Errorf("got %s, or a wrong name passed", written)
	}
}
