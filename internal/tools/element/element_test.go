package element

import (
	"fmt"
	"testing"

	"github.com/skiff/skiff/tensor"
)

// The codes are each format's largest, least and special values.
func TestNarrowTypes(t *testing.T) {
	for _, c := range []struct {
		dtype tensor.DType
		data  []byte
		want  string
	}{
		{tensor.Float8E4M3FN, []byte{0x7e, 0x01, 0xb8, 0xff}, "[448 0.001953125 -1 NaN]"},
		{tensor.Float8E4M3FNUZ, []byte{0x7f, 0x01, 0xc0, 0x80}, "[240 0.0009765625 -1 NaN]"},
		{tensor.Float8E5M2, []byte{0x7b, 0x7c, 0xbc, 0x7d}, "[57344 +Inf -1 NaN]"},
		{tensor.Float8E5M2FNUZ, []byte{0x7f, 0x00, 0xc0, 0x80}, "[57344 0 -1 NaN]"},
		{tensor.Float8E8M0, []byte{127, 126, 130, 255}, "[1 0.5 8 NaN]"},
		{tensor.Float4E2M1, []byte{0x17, 0x3f}, "[6 0.5 -6 1.5]"},
		{tensor.Int4, []byte{0x87, 0x0f}, "[7 -8 -1 0]"},
		{tensor.Uint4, []byte{0x87, 0x0f}, "[7 8 15 0]"},
		{tensor.Int2, []byte{0b11_10_01_00}, "[0 1 -2 -1]"},
		{tensor.Int8, []byte{0, 1, 128, 255}, "[0 1 -128 -1]"},
	} {
		x, err := tensor.FromBytes(tensor.Meta{DType: c.dtype, Shape: tensor.ShapeOf(4)}, c.data)
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint([]any{At(x, 0), At(x, 1), At(x, 2), At(x, 3)}); got != c.want {
			t.Errorf("%v: got %s, want %s", c.dtype, got, c.want)
		}
	}
}
