package sound

import "math"

// The filter is a sinc under a Kaiser window. It is flat to 0.44 of the lower rate, and 80 dB down from 0.5.
const (
	// reach is how far it extends to each side, in samples of the lower rate.
	reach      = 48
	cutoff     = 0.945
	kaiserBeta = 8.3
	// finestPhases bounds its table, in steps to a sample of the lower rate. Usual rates need fewer, and are exact.
	finestPhases = 2048
)

// resampler is a polyphase filter. Output n lies at n*down/up in the input.
type resampler struct {
	source   *Stream
	up, down int
	// filters has the taps for each of some evenly spaced moments, from one input sample to the next.
	filters [][]float32
	taps    int

	input    []float32 // from the first tap of the next output
	fraction int       // of the next output's position, in units of 1/up
	err      error     // that ended the source
	output   []float32
}

// Resample returns the same sound at another rate, and takes over s.
func (s *Stream) Resample(rate int) *Stream {
	if rate == s.rate {
		return s
	}
	common := gcd(rate, s.rate)
	r := &resampler{source: s, up: rate / common, down: s.rate / common}
	stretch := max(float64(s.rate)/float64(rate), 1)
	r.taps = 4 * int(math.Ceil(reach*stretch/2))
	phases := min(r.up, int(math.Ceil(finestPhases/stretch)))
	for phase := range phases + 1 {
		r.filters = append(r.filters, lowPass(r.taps, float64(phase)/float64(phases), cutoff/stretch))
	}
	r.input = make([]float32, r.taps/2-1)
	return &Stream{rate: rate, next: r.next}
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// lowPass returns the taps for a moment that is some fraction past the last sample of their first half.
// The band is the share of the input's frequencies that pass.
func lowPass(taps int, fraction, band float64) []float32 {
	half := float64(taps / 2)
	filter := make([]float32, taps)
	peak := besselI0(kaiserBeta)
	for i := range filter {
		distance := float64(i) - (half - 1) - fraction
		window := besselI0(kaiserBeta*math.Sqrt(max(1-distance*distance/(half*half), 0))) / peak
		sinc := band
		if distance != 0 {
			sinc = math.Sin(math.Pi*band*distance) / (math.Pi * distance)
		}
		filter[i] = float32(sinc * window)
	}
	return filter
}

// besselI0 sums the series of ((x/2)^k / k!)².
func besselI0(x float64) (sum float64) {
	for k, term := 1.0, 1.0; term > 1e-10; k++ {
		sum += term
		term *= x * x / (4 * k * k)
	}
	return sum
}

func (r *resampler) next() ([]float32, error) {
	if r.err != nil {
		return nil, r.err
	}
	r.err = r.source.fill()
	if r.err == nil {
		r.input = append(r.input, r.source.block...)
		r.source.block = nil
	} else {
		r.input = append(r.input, make([]float32, r.taps/2)...) // silence follows the end
	}
	r.output = r.output[:0]
	phases := len(r.filters) - 1
	at := 0
	for at+r.taps <= len(r.input) {
		nearest := (r.fraction*phases + r.up/2) / r.up
		r.output = append(r.output, dot(r.filters[nearest], r.input[at:]))
		r.fraction += r.down
		at += r.fraction / r.up
		r.fraction %= r.up
	}
	r.input = append(r.input[:0], r.input[at:]...)
	return r.output, nil
}

// dot keeps four sums, so that no addition waits for the one before.
func dot(filter, samples []float32) float32 {
	var a, b, c, d float32
	for len(filter) >= 4 && len(samples) >= 4 {
		a += filter[0] * samples[0]
		b += filter[1] * samples[1]
		c += filter[2] * samples[2]
		d += filter[3] * samples[3]
		filter, samples = filter[4:], samples[4:]
	}
	return a + b + c + d
}
