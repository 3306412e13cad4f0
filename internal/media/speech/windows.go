// Package speech cuts a recording into the windows that a model can take, at pauses, and tells where it is silent.
// It also names the languages that Whisper knows.
package speech

import (
	"slices"
)

// Reader gives the samples of one channel, as an [io.Reader] gives bytes.
type Reader interface {
	Read(samples []float32) (int, error)
}

// Window is a stretch of a recording.
type Window struct {
	// Start counts the samples before it, and Rate those of a second.
	Start, Rate int
	Samples     []float32
}

// End counts the samples up to its end.
func (w Window) End() int { return w.Start + len(w.Samples) }

// Between returns the part from one of its samples to before another, as far as it has them.
func (w Window) Between(from, to int) Window {
	to = min(to, len(w.Samples))
	from = min(from, to)
	return Window{Start: w.Start + from, Rate: w.Rate, Samples: w.Samples[from:to]}
}

// Cutter reads one window at a time. Since each ends in a pause, they can be transcribed side by side.
type Cutter struct {
	source  Reader
	longest int
	rest    Window // read, and not yet given
	err     error  // what ended the reading
}

// NewCutter returns a cutter whose windows have at most some samples.
func NewCutter(source Reader, rate, longest int) *Cutter {
	return &Cutter{source: source, longest: longest, rest: Window{Rate: rate}}
}

// Next returns the next window, which the caller may keep. After the last, it returns [io.EOF] or the source's error.
func (c *Cutter) Next() (Window, error) {
	c.fill()
	all := c.rest
	if len(all.Samples) == 0 {
		return Window{}, c.err
	}
	cut := len(all.Samples)
	if cut > c.longest {
		cut = all.Between(0, c.longest).lastPause()
	}
	c.rest = all.Between(cut, len(all.Samples))
	c.rest.Samples = slices.Clone(c.rest.Samples)
	return all.Between(0, cut), nil
}

// fill reads one sample more than a window holds, which shows whether the window is the last.
func (c *Cutter) fill() {
	if c.err != nil {
		return
	}
	samples := make([]float32, c.longest+1)
	filled := copy(samples, c.rest.Samples)
	for filled < len(samples) && c.err == nil {
		var n int
		n, c.err = c.source.Read(samples[filled:])
		filled += n
	}
	c.rest.Samples = samples[:filled]
}
