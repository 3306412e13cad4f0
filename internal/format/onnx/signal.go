package onnx

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("",
		define("DFT", 17, dft),
		define("STFT", 17, stft),
		define("MelWeightMatrix", 17, melWeights),
		define("HannWindow", 17, cosineWindow(0.5, -0.5)),
		define("HammingWindow", 17, cosineWindow(25.0/46, -21.0/46)),
		define("BlackmanWindow", 17, cosineWindow(0.42, -0.5, 0.08)),
	)
}

func dft(n *node) value {
	in := []value{n.in(0), ops.Int(n.int("axis", 1))}
	if n.opset >= 20 {
		in[1] = n.inOr(2, ops.Int(-2))
	}
	if length := n.optional(1); length != nil {
		in = append(in, length)
	}
	return n.Op(ops.Fourier{Inverse: n.flag("inverse"), OneSided: n.flag("onesided")}, in...)
}

func stft(n *node) value {
	signal := n.in(0)
	step := n.scalar(n.int64s(n.in(1)))
	window := n.optional(2)
	if signal.Rank() == 2 { // as PyTorch writes it
		signal = n.Unsqueeze(signal, 2)
	}
	signal = n.Ranked(signal, 3)
	samples := n.At(n.Shape(signal), 0, 1)
	length := samples
	if window != nil {
		length = n.size(window)
	}
	length = n.scalar(n.int64s(n.inOr(3, length)))
	frames := n.Frames(signal, 1, length, step)
	if window != nil {
		frames = n.Mul(frames, n.Reshape(window, -1, 1))
	}
	return n.Op(ops.Fourier{OneSided: n.int("onesided", 1) != 0}, frames, ops.Int(2))
}

// melWeights makes triangles whose corners are whole bins of the spectrum, at even
// steps of log(1 + hertz/700).
func melWeights(n *node) value {
	number := func(i int) value { return n.Cast(n.scalar(n.in(i)), tensor.Float64) }
	count := func(limit value) value { return n.Cast(n.UpTo(n.int64s(limit)), tensor.Float64) }
	plus := func(x value, by float64) value { return n.Add(x, ops.Like(x, by)) }
	mel := func(hertz value) value { return n.Apply(ops.Log1p, n.Div(hertz, ops.Like(hertz, 700))) }
	points := plus(number(0), 2)
	low := mel(number(3))
	high := mel(number(4))
	mels := n.Mul(count(points), n.Div(n.Sub(high, low), points))
	mels = n.Add(mels, low)
	hertz := n.Scale(plus(n.Apply(ops.Exp, mels), -1), 700)
	scaled := n.Mul(plus(number(1), 1), hertz)
	corners := n.Apply(ops.Floor, n.Div(scaled, number(2)))
	left := n.Slice(corners, 0, 0, -2)
	centre := n.Slice(corners, 0, 1, -1)
	right := n.Slice(corners, 0, 2, toEnd)
	halfLength := n.Scale(number(1), 0.5)
	bins := n.Unsqueeze(count(plus(halfLength, 1)), 1)
	// A side of no width falls to zero in one bin.
	drop := func(from, to, width value) value {
		return n.Div(n.Sub(to, from), n.Op(ops.Max, width, ops.Like(width, 1)))
	}
	leftDrop := drop(bins, centre, n.Sub(centre, left))
	rightDrop := drop(centre, bins, n.Sub(right, centre))
	fall := n.Op(ops.Max, leftDrop, rightDrop)
	weights := n.Op(ops.Relu, n.Sub(ops.Like(fall, 1), fall))
	return n.Cast(weights, n.dtype("output_datatype", tensor.Float32))
}

// cosineWindow is the sum of weights[k]·cos(2πk·i/period).
func cosineWindow(weights ...float64) func(*node) value {
	return func(n *node) value {
		size := n.scalar(n.int64s(n.in(0)))
		periodic := n.int("periodic", 1) != 0
		period := n.Sub(size, ops.Int(generic.Pick(periodic, 0, 1)))
		turns := n.Div(n.Cast(n.UpTo(size), tensor.Float64), n.Cast(period, tensor.Float64))
		sum := ops.Like(turns, weights[0])
		for k, weight := range weights[1:] {
			angles := n.Scale(turns, 2*math.Pi*float64(k+1))
			sum = n.Add(sum, n.Scale(n.Apply(ops.Cos, angles), weight))
		}
		return n.Cast(sum, n.dtype("output_datatype", tensor.Float32))
	}
}
