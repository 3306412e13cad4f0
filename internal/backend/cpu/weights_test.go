package cpu_test

import (
	"testing"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/internal/testing/parity"
	"github.com/skiff/skiff/tensor"
)

func TestLargeWeightsArePackedInBands(t *testing.T) {
	for _, transposed := range []bool{false, true} {
		c, dims, parts := parity.NewCase(1), []int{700, 1003}, 0
		whole := c.Weights(dims...).Data.Bytes
		w := graph.Stored(tensor.Float32, dims, func(dst []byte, offset int) error {
			if copy(dst, whole[offset:]) < len(whole) {
				parts++
			}
			return nil
		})
		if transposed {
			w = c.Transpose(w, 1, 0)
		}
		c.Output(c.Op(ops.MatMul{}, c.Input(2, w.Dims[0]), w))
		if c.Check(t, device.CPU); parts == 0 {
			t.Errorf("transposed: %v: the weights were read whole", transposed)
		}
	}
}
