package npu

import (
	"context"
	"errors"
	"fmt"

	"github.com/skiff/skiff/op"
)

// maxTransfer is the most bytes that one command may write. The device finds
// out only when it gets to the command.
const maxTransfer = 1 << 20

// expand queues the tiling of X. The shapes say how often, whichever of the
// operator's slots or attributes gave the counts.
func expand(_ context.Context, call *op.Call) error {
	x, y := call.In["X"][0], call.Out["Out"][0]
	if x.DType().Bits() < 8 {
		return errors.ErrUnsupported // packed elements, which the CPU then copies
	}
	src := x.Buffer().(*buffer)
	dst := y.Buffer().(*buffer)
	from, to := x.Shape().Dims(), y.Shape().Dims()
	dst.driver.launch(func() error {
		if len(dst.bytes) > maxTransfer {
			return fmt.Errorf("npu: expand writes %d bytes, but a command may write %d", len(dst.bytes), maxTransfer)
		}
		tile(dst.bytes, src.bytes, from, to)
		return nil
	}, dst, src)
	return nil
}

// tile fills dst, of the shape to, by repeating src, of the shape from.
func tile(dst, src []byte, from, to []int) {
	if len(from) == 0 {
		copy(dst, src)
		return
	}
	in, out := len(src)/from[0], len(dst)/to[0]
	for i := range to[0] {
		tile(dst[i*out:][:out], src[i%from[0]*in:][:in], from[1:], to[1:])
	}
}
