package gemm

import (
	"encoding/binary"
	"math"

	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// byteInput makes the left side of an integer product: rows of bytes in whole quads,
// signed or not as the kernel wants.
type byteInput struct {
	// isReady says that the input's bytes are codes that the kernel takes as they are.
	isReady bool

	rows, channels, stride int // stride is in quads
	parts                  int

	x      *graph.Array
	quads  []simd.Quad
	zero   int
	scale  float32
	ranges [][2]float32 // of each part, while they are being found
}

func (in *byteInput) bind(w *ops.Workspace, x *graph.Array) {
	in.rows = graph.Size(x.Dims[:len(x.Dims)-1])
	in.channels = block.Width(x)
	in.stride = quadsFor(in.channels)
	in.parts = work.Split(w, in.rows, in.channels, 2*work.MinElements)
}

// prepare takes the zero point of an input that is bytes already.
func (in *byteInput) prepare(w *ops.Workspace, x *graph.Array, q ops.QuantizedInput) {
	in.x = x
	in.zero = q.Zero
	in.scale = 1
	// Codes that are not negative read the same, signed or not.
	in.isReady = q.NonNegative || ops.IsByte(x.DType) && block.Formats[x.DType] == simd.ByteGemmInput()
	if in.isReady && in.isWholeQuads(x.Bytes) {
		in.quads = memory.Cast[simd.Quad](x.Bytes)
		return
	}
	if !in.isReady {
		in.convertZero(w)
	}
	in.quads = ops.Scratch[simd.Quad](w, in.rows*in.stride)
	w.Team.For(in.parts, in)
}

// convertZero finds the zero point in the kernel's type of bytes.
func (in *byteInput) convertZero(w *ops.Workspace) {
	switch in.x.DType {
	case tensor.Int8:
		in.zero += 128
	case tensor.Float32:
		in.findScale(w)
	}
	if simd.ByteGemmInput() == simd.Int8 {
		in.zero -= 128
	}
}

func (in *byteInput) isWholeQuads(bytes []byte) bool {
	return in.channels == in.stride*quad && memory.Address(bytes)%uintptr(quad) == 0
}

func (in *byteInput) findScale(w *ops.Workspace) {
	in.ranges = ops.Scratch[[2]float32](w, in.parts)
	w.Team.For(in.parts, in)
	var low, high float32
	for _, r := range in.ranges {
		low = min(low, r[0])
		high = max(high, r[1])
	}
	in.ranges = nil
	in.zero = 0
	if low != high {
		in.scale = (high - low) / 255
	}
	if zero := math.RoundToEven(float64(-low / in.scale)); zero > 0 {
		in.zero = int(min(zero, 255))
	}
}

// rangeOf returns the least and the greatest of x and 0.
func rangeOf(x []float32) (low, high float32) {
	for ; len(x) > 0; x = x[min(len(x), work.BlockFloats):] {
		var ends [2]float32
		for i, fold := range [...]simd.Fold{simd.FoldMin, simd.FoldMax} {
			k := simd.Reduce{Fold: fold, Rows: 1, Cols: min(len(x), work.BlockFloats), X: x, Y: ends[i:]}
			k.Run()
		}
		low = min(low, ends[0])
		high = max(high, ends[1])
	}
	return low, high
}

// Do finds the range of some rows, or converts them. A quad's spare bytes are
// left as they are, since their weights are zero.
func (in *byteInput) Do(_, part int) {
	first, end := parallel.Share(in.rows, in.parts, part)
	if in.ranges != nil {
		in.ranges[part][0], in.ranges[part][1] = rangeOf(in.x.Floats()[first*in.channels : end*in.channels])
		return
	}
	bytes := memory.Cast[byte](in.quads)
	step := max(work.BlockFloats/in.channels, 1)
	for row := first; row < end; row += step {
		rows, dst := min(step, end-row), bytes[row*in.stride*quad:]
		if in.x.DType != tensor.Float32 {
			in.copyBytes(dst, in.x.Bytes[row*in.channels:][:rows*in.channels])
			continue
		}
		k := simd.Narrow{Conversion: simd.Conversion{
			Format: simd.ByteGemmInput(), Rows: rows, Cols: in.channels, Scale: in.scale, Zero: float32(in.zero),
			Floats: in.x.Floats()[row*ops.Pitch(in.x):], FloatStride: ops.Pitch(in.x),
			Codes: dst, CodeStride: in.stride * quad,
		}}
		k.Run()
	}
}

func (in *byteInput) copyBytes(dst, src []byte) {
	var flip byte
	if !in.isReady {
		flip = 0x80
	}
	if in.isWholeQuads(src) {
		words := memory.Cast[uint32](dst)
		flips := uint32(flip) * 0x01010101
		for i, word := range memory.Cast[uint32](src) {
			words[i] = word ^ flips
		}
		return
	}
	// Whole quads are read while they lie within src, since spare bytes may be anything.
	flips := uint32(flip) * 0x01010101
	row := 0
	if in.stride == 1 { // an image's colours
		for words := memory.Cast[uint32](dst); row*in.channels+quad <= len(src); row++ {
			words[row] = binary.LittleEndian.Uint32(src[row*in.channels:]) ^ flips
		}
	}
	for ; row < len(src)/in.channels; row++ {
		from, to, i := src[row*in.channels:], dst[row*in.stride*quad:], 0
		for ; i < in.channels && i+quad <= len(from); i += quad {
			binary.LittleEndian.PutUint32(to[i:], binary.LittleEndian.Uint32(from[i:])^flips)
		}
		for ; i < in.channels; i++ {
			to[i] = from[i] ^ flip
		}
	}
}
