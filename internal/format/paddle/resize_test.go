package paddle_test

import (
	"fmt"
	"testing"

	"github.com/skiff/skiff/tensor"
)

// counting returns a tensor whose elements are 0, 1, 2 and so on.
func counting(dims ...int) *tensor.Tensor {
	values := make([]float32, tensor.ShapeOf(dims...).Size())
	for i := range values {
		values[i] = float32(i)
	}
	return tensor.Of(values, dims...)
}

// Paddle truncates the float32 product of the ratio and the index.
func TestNearestResizeRoundsAsFloat32Does(t *testing.T) {
	for _, size := range []int{1, 22, 44, 46} {
		resize := step("1.nearest_interp", []int{1, 0, 0, 0}, result(9, "f32", "1,1,1,-1"), "",
			"out_h", "1", "out_w", fmt.Sprint(size), "align_corners", "false")
		for _, side := range []int{2, 14, 26, 62} {
			want := make([]float32, size)
			for i := range want {
				want[i] = float32(int(float32(side) / float32(size) * float32(i)))
			}
			if side == 14 && size == 46 && want[23] != 6 {
				t.Fatalf("the formula gives pixel %v, and Paddle gives 6", want[23])
			}
			in := tensors{"x": counting(1, 1, 1, side)}
			folder{"m.json": pir("1,1,1,-1", resize)}.gives(t, "m.json", in, tensor.Of(want, 1, 1, 1, size))
		}
	}
}
