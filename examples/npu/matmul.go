package npu

import (
	"context"
	"encoding/binary"
	"errors"
	"math"
	"sync/atomic"

	"github.com/skiff/skiff/op"
)

var products atomic.Int64

// Products returns how many matrix products the device has been given, as a vendor's profiler would.
func Products() int64 { return products.Load() }

// matMul queues the product of the rows of X by one matrix Y.
func matMul(_ context.Context, call *op.Call) error {
	x := call.In["X"][0]
	y := call.In["Y"][0]
	out := call.Out["Out"][0]
	if x.Shape().Rank() < 2 || y.Shape().Rank() != 2 || call.Attrs["trans_x"].(bool) {
		return errors.ErrUnsupported // the CPU then computes it
	}
	depth, columns := x.Shape().At(-1), out.Shape().At(-1)
	// Y's element for a step of the sum and a column is at step·down + column·across.
	down, across := columns, 1
	if call.Attrs["trans_y"].(bool) {
		down, across = 1, depth
	}
	left := x.Buffer().(*buffer)
	right := y.Buffer().(*buffer)
	result := out.Buffer().(*buffer)
	products.Add(1)
	result.driver.launch(func() error {
		for i := range len(result.bytes) / 4 {
			row, column := i/columns, i%columns
			var sum float32
			for step := range depth {
				sum += left.float(row*depth+step) * right.float(step*down+column*across)
			}
			binary.NativeEndian.PutUint32(result.bytes[4*i:], math.Float32bits(sum))
		}
		return nil
	}, result, left, right)
	return nil
}

func (b *buffer) float(i int) float32 {
	return math.Float32frombits(binary.NativeEndian.Uint32(b.bytes[4*i:]))
}
