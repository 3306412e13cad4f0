package expr

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// FFT returns the discrete Fourier transform along an axis of any length. Here and in its kin, a complex
// number is a last axis of 2, with its real and its imaginary part. That axis does not count: -1 is the one before.
func FFT(x *Var, axis int) *Var { return transformComplex("FFT", ops.Fourier{}, x, axis) }

// IFFT undoes [FFT].
func IFFT(x *Var, axis int) *Var {
	return transformComplex("IFFT", ops.Fourier{Inverse: true}, x, axis)
}

func transformComplex(name string, op ops.Fourier, x *Var, axis int) *Var {
	return compose(name, func(b *ops.Builder, in []value) value {
		return b.Op(op, in[0], complexAxis(in[0], axis))
	}, x).result()
}

func complexAxis(x value, axis int) value {
	if rankOf(x) < 2 || x.Dims[x.Rank()-1].Differs(graph.Int(2)) {
		graph.Failf("want complex numbers, as a last axis of 2, got %v: for real ones, use RFFT", x.Type)
	}
	return ops.Int(graph.Axis(axis, x.Rank()-1))
}

// RFFT is [FFT] for real numbers. Of n it gives the first n/2 + 1 results, since the rest mirror those.
func RFFT(x *Var, axis int) *Var {
	return compose("RFFT", func(b *ops.Builder, in []value) value {
		return transformReal(b, in[0], graph.Axis(axis, rankOf(in[0])))
	}, x).result()
}

func transformReal(b *ops.Builder, x value, axis int) value {
	return b.Op(ops.Fourier{OneSided: true}, b.Unsqueeze(x, -1), ops.Int(axis))
}

// IRFFT undoes [RFFT], and gives some length of real numbers.
func IRFFT(x *Var, length, axis int) *Var {
	return compose("IRFFT", func(b *ops.Builder, in []value) value {
		op := ops.Fourier{Inverse: true, OneSided: true}
		return b.Squeeze(b.Op(op, in[0], complexAxis(in[0], axis), ops.Int(length)), -1)
	}, x).result()
}

// STFT is the short-time Fourier transform of the signals in the last axis. It takes frames as long as the window
// and hop samples apart, multiplies each by the window, and gives [..., frames, length/2 + 1, 2]. It adds no
// padding: to centre the frames as librosa and PyTorch do, first pad each side by half the window.
func STFT(signal, window *Var, hop int) *Var {
	if hop < 1 {
		panic(misuse("STFT", "the hop is %d, want 1 or more", hop))
	}
	return compose("STFT", func(b *ops.Builder, in []value) value {
		signal, window := in[0], b.Ranked(in[1], 1)
		axis := graph.Axis(-1, rankOf(signal))
		frames := b.Frames(signal, axis, b.At(b.Shape(window), 0, 0), ops.Int(hop))
		return transformReal(b, b.Mul(frames, window), axis+1)
	}, signal, window).result()
}
