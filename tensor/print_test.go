package tensor

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func counting(dims ...int) *Tensor {
	x := Zeros(Int32, dims...)
	for i := range Data[int32](x) {
		Data[int32](x)[i] = int32(i)
	}
	return x
}

// The integer cases are what NumPy prints for an arange.
func TestString(t *testing.T) {
	cube := counting(2, 2, 3)
	column := counting(2000, 1)
	for want, x := range map[string]*Tensor{
		"<nil>":          nil,
		"int32[2, 0] []": counting(2, 0),
		"int32[2, 2, 3]\n[[[ 0  1  2]\n  [ 3  4  5]]\n\n [[ 6  7  8]\n  [ 9 10 11]]]":                  cube,
		"int32[2000] [   0    1    2 ... 1997 1998 1999]":                                              counting(2000),
		"int32[2000, 1]\n[[   0]\n [   1]\n [   2]\n ...\n [1997]\n [1998]\n [1999]]":                  column,
		"int32[26]\n[ 0  1  2  3  4  5  6  7  8  9 10 11 12 13 14 15 16 17 18 19 20 21 22 23\n 24 25]": counting(26),

		"float32[4] [  0.1   NaN  -Inf 1e-07]": Of([]float32{0.1, float32(math.NaN()), float32(math.Inf(-1)), 1e-7}, 4),
		"float64[] 0.33333333":                 Scalar(1.0 / 3),
		"float16[2] [  0.1 65504]":             Of([]F16{F16Of(0.1), F16Of(65504)}, 2),
		"bfloat16[] 3.14":                      Scalar(BF16Of(math.Pi)),
		"bool[2] [ true false]":                Of([]bool{true, false}, 2),
		"complex64[] (1-2i)":                   Scalar[complex64](1 - 2i),
		`string[2] ["" "é\n"]`:                 Of([]string{"", "é\n"}, 2),
		"float8e5m2[1, 1] [[0x00]]":            Zeros(Float8E5M2, 1, 1),
		"int4[1, 3] packed [0x00 0x00]":        Zeros(Int4, 1, 3),
	} {
		same(t, x.String(), want)
	}
}

func TestStringOfEveryType(t *testing.T) {
	for dtype := Float32; dtype <= Uint2; dtype++ {
		got := Zeros(dtype, 5000).String()
		if !strings.HasPrefix(got, dtype.String()+"[5000]") || len(strings.Fields(got)) > 9 {
			t.Errorf("got %s", got)
		}
	}
}

func TestStringIsShortAtAHighRank(t *testing.T) {
	got := Zeros(Int8, slices.Repeat([]int{3}, MaxRank)...).String()
	if len(got) > 30_000 || strings.Count(got, "[") != strings.Count(got, "]") {
		t.Errorf("got %d bytes, ending %q", len(got), got[len(got)-50:])
	}
}
