package speech

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

const rate = 1000

// trickle gives a few samples at a time, and then an error.
type trickle struct {
	rest []float32
	end  error
}

func (r *trickle) Read(samples []float32) (int, error) {
	if len(r.rest) == 0 {
		return 0, r.end
	}
	n := copy(samples[:min(len(samples), 777)], r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

func noise(random *rand.Rand, samples int, level float64) []float32 {
	sound := make([]float32, samples)
	for i := range sound {
		sound[i] = float32(level * random.NormFloat64())
	}
	return sound
}

func cutAll(source Reader, longest int) (windows []Window, err error) {
	cutter := NewCutter(source, rate, longest)
	for {
		window, err := cutter.Next()
		if err != nil {
			return windows, err
		}
		windows = append(windows, window)
	}
}

func TestWindowsEndInPausesAndLoseNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, hiss := range []float64{0, 0.001, 0.05} {
		var sound []float32
		var isPause []bool
		for range 60 {
			phrase, pause := rate+random.IntN(7*rate), 400+random.IntN(rate)
			sound = slices.Concat(sound, noise(random, phrase, 0.2), noise(random, pause, hiss))
			isPause = slices.Concat(isPause, make([]bool, phrase), slices.Repeat([]bool{true}, pause))
		}
		windows, err := cutAll(&trickle{sound, io.EOF}, 30*rate)
		if !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		var joined []float32
		for i, w := range windows {
			isLast := i == len(windows)-1
			if w.Start != len(joined) || len(w.Samples) > 30*rate || !isLast && len(w.Samples) < 19*rate {
				t.Errorf("window %d runs from %d to %d, after %d", i, w.Start, w.End(), len(joined))
			}
			if !isLast && slices.Contains(isPause[w.End()-100:w.End()+100], false) {
				t.Errorf("with a hiss of %v, window %d ends at %d, which is not well within a pause", hiss, i, w.End())
			}
			joined = append(joined, w.Samples...)
		}
		if !slices.Equal(joined, sound) {
			t.Error("the windows are not the recording")
		}
	}
}

func TestWhatWasReadComesBeforeAnError(t *testing.T) {
	for _, length := range []int{0, 1, 99, 100, 101, 250} {
		windows, err := cutAll(&trickle{make([]float32, length), io.ErrUnexpectedEOF}, 100)
		total := 0
		for _, w := range windows {
			total += len(w.Samples)
		}
		if total != length || !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("%d samples gave %d, and %v", length, total, err)
		}
	}
}

func TestSilenceAndSteadiness(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	hum := make([]float32, 5*rate)
	for i := range hum {
		hum[i] = float32(0.3 * math.Sin(2*math.Pi*50*float64(i)/rate))
	}
	for name, c := range map[string]struct {
		samples        []float32
		silent, steady bool
	}{
		"nothing":      {nil, true, true},
		"an offset":    {slices.Repeat([]float32{0.25}, rate), true, true},
		"dither":       {noise(random, rate, 0.5/32768), true, true},
		"hiss":         {noise(random, 5*rate, 0.01), false, true},
		"hum":          {hum, false, true},
		"a faint word": {slices.Concat(make([]float32, 9*rate), noise(random, rate/4, 0.001)), false, false},
	} {
		w := Window{Rate: rate, Samples: c.samples}
		if w.IsSilent() != c.silent || w.IsSteady() != c.steady {
			t.Errorf("%s: silent %v, steady %v", name, w.IsSilent(), w.IsSteady())
		}
	}
}
