package models

import (
	"math"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// LogMel is how Whisper turns sound into a spectrogram.
type LogMel struct {
	// Rate is in samples a second.
	Rate int
	// Span is the samples of a frame, and Hop those from one frame to the next.
	Span, Hop    int
	Frames, Mels int
}

const (
	// highestHertz is where the last filter ends, at any rate.
	highestHertz = 8000
	// leastPower keeps the logarithm finite.
	leastPower = 1e-10
	// decadesKept is how far below the loudest a power may be.
	decadesKept = 8
)

// Model gives input_features, [1, Mels, Frames], for a list of Frames·Hop samples.
func (c LogMel) Model() *format.Model {
	return layers.Build("log-mel spectrogram", nil, func(m module) {
		samples := m.Input("samples", tensor.Float32, graph.Int(c.Frames*c.Hop))
		filtered := m.Op(ops.MatMul{TransposeB: true}, c.filters(), c.powers(m, samples))
		decades := m.Scale(m.Apply(ops.Log, m.Op(ops.Max, filtered, ops.Like(filtered, leastPower))), 1/math.Ln10)
		floor := m.Sub(m.Reduce(ops.Maximum, decades, 0, 1), ops.Like(decades, decadesKept))
		decades = m.Op(ops.Max, decades, floor)
		scaled := m.Add(m.Scale(decades, 0.25), ops.Like(decades, 1)) // to about -1 to 1
		m.Output("input_features", m.Unsqueeze(scaled, 0))
	})
}

// powers returns [frames, frequencies], for frames that are centred on every Hop-th sample.
func (c LogMel) powers(m module, samples value) value {
	padded := m.Op(ops.Pad{Mode: ops.PadReflect}, samples, ops.Ints(c.Span/2, c.Span/2), ops.Like(samples, 0))
	frames := m.Slice(m.Frames(padded, 0, ops.Int(c.Span), ops.Int(c.Hop)), 0, 0, c.Frames)
	tapered := m.Mul(frames, hann(c.Span))
	spectrum := m.Op(ops.Fourier{OneSided: true}, m.Unsqueeze(tapered, 2), ops.Int(1))
	re, im := m.At(spectrum, 2, 0), m.At(spectrum, 2, 1)
	return m.Add(m.Mul(re, re), m.Mul(im, im))
}

// hann is the periodic Hann window.
func hann(length int) value {
	window := make([]float64, length)
	for i := range window {
		window[i] = (1 - math.Cos(2*math.Pi*float64(i)/float64(length))) / 2
	}
	return ops.Filled(tensor.Float32, window, length)
}

// filters returns [mels, frequencies]: triangles of equal area, whose corners are evenly spaced on the mel scale.
func (c LogMel) filters() value {
	frequencies := c.Span/2 + 1
	corner := func(i int) float64 { return hertzOf(melOf(highestHertz) * float64(i) / float64(c.Mels+1)) }
	weights := make([]float64, 0, c.Mels*frequencies)
	for mel := range c.Mels {
		low, peak, high := corner(mel), corner(mel+1), corner(mel+2)
		for bin := range frequencies {
			hertz := float64(c.Rate/2) * float64(bin) / float64(frequencies-1)
			height := min((hertz-low)/(peak-low), (high-hertz)/(high-peak))
			weights = append(weights, max(height, 0)*2/(high-low))
		}
	}
	return ops.Filled(tensor.Float32, weights, c.Mels, frequencies)
}

// Slaney's mel scale is linear up to a knee. Above that, each 27 mels multiply the frequency by 6.4.
const kneeHertz, kneeMel = 1000, 15

func logStep() float64 { return math.Log(6.4) / 27 }

func melOf(hertz float64) float64 {
	if hertz < kneeHertz {
		return hertz * kneeMel / kneeHertz
	}
	return kneeMel + math.Log(hertz/kneeHertz)/logStep()
}

func hertzOf(mel float64) float64 {
	if mel < kneeMel {
		return mel * kneeHertz / kneeMel
	}
	return kneeHertz * math.Exp((mel-kneeMel)*logStep())
}
