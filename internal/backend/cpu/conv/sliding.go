package conv

import (
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/ops"
)

// sliding is a window over each channel alone, done a row of outputs at a time.
// A line is an image of one row.
type sliding struct {
	down, across   ops.Sweep
	channels       int
	rows, parts    int
	x, y           []float32
	xPitch, yPitch int
}

func planar(sweeps []ops.Sweep) (down, across ops.Sweep) {
	if len(sweeps) == 1 {
		return ops.Sweep{In: 1, Out: 1, Kernel: 1, Stride: 1, Dilation: 1}, sweeps[0]
	}
	return sweeps[0], sweeps[1]
}

func (s *sliding) bind(c *ops.Call, sweeps []ops.Sweep) {
	s.down, s.across = planar(sweeps)
	s.channels = block.Width(c.Out[0])
	s.rows = c.Out[0].Dims[0] * s.down.Out
	s.xPitch = ops.Pitch(c.In[0])
	s.yPitch = ops.Pitch(c.Out[0])
	s.parts = work.Split(c.Workspace, s.rows, s.across.Out*s.channels, work.MinElements/2)
}

// inputRow returns the first tap of an output row that is on the input, how many
// are, and where that input row starts.
func (s *sliding) inputRow(row int) (tap, taps, offset int) {
	tap, end := s.down.Taps(row % s.down.Out)
	if end == 0 {
		return 0, 0, 0
	}
	return tap, end - tap, (row/s.down.Out*s.down.In + s.down.At(row%s.down.Out, tap)) * s.across.In * s.xPitch
}

// window returns the kernel for the outputs of a row from col on that have the
// same taps on the input, and the first of those taps along the row.
func (s *sliding) window(row, col int) (_ simd.Window, tap int) {
	_, taps, offset := s.inputRow(row)
	a := &s.across
	tap, end := a.Taps(col)
	k := simd.Window{
		Channels: s.channels, Rows: taps, Cols: end - tap, Pixels: 1,
		XRow: s.down.Dilation * a.In * s.xPitch, XCol: a.Dilation * s.xPitch, XPixel: a.Stride * s.xPitch,
		Y: s.y[(row*a.Out+col)*s.yPitch:], YPixel: s.yPitch,
	}
	if k.Cols == a.Kernel {
		k.Pixels = min((a.In-1-a.At(col, a.Kernel-1))/a.Stride+1, a.Out-col, max(work.BlockFloats/s.channels, 1))
	}
	if k.Rows > 0 && k.Cols > 0 {
		k.X = s.x[offset+a.At(col, tap)*s.xPitch:]
	}
	return k, tap
}
