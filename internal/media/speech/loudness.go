package speech

import "slices"

const (
	// slicesPerSecond is how finely loudness is measured.
	slicesPerSecond = 50
	// pauseSlices is longer than the closure of a consonant, so that no cut falls within a word.
	pauseSlices = 15
	// syllableSlices is about the length of a vowel.
	syllableSlices = 5
	// phraseSlices is more sound than a timestamp is likely to be out by.
	phraseSlices = 75
	// audibleShare is 15 dB. Most of speech is within that of its mean power.
	audibleShare = 1.0 / 30
	// silentPower is 80 dB below full scale: three steps of 16-bit sound.
	silentPower = 1e-8
	// steadyRange is 6 dB. Speech that can be understood varies by more, even over noise.
	steadyRange = 4
	// pauseShare is 25 dB. What is that far below a window's mean power counts as a pause.
	pauseShare = 1.0 / 300
)

func (w Window) sliceLength() int { return max(w.Rate/slicesPerSecond, 1) }

// powers returns the mean power of each run of some slices, or of all if there are fewer. A constant offset has none.
func (w Window) powers(run int) []float64 {
	sums := []float64{0}
	for slice := range slices.Chunk(w.Samples, w.sliceLength()) {
		if len(slice) == w.sliceLength() || len(sums) == 1 {
			sums = append(sums, sums[len(sums)-1]+variance(slice))
		}
	}
	run = max(min(run, len(sums)-1), 1)
	var powers []float64
	for end := run; end < len(sums); end++ {
		powers = append(powers, (sums[end]-sums[end-run])/float64(run))
	}
	return powers
}

func variance(samples []float32) float64 {
	var sum, squares float64
	for _, sample := range samples {
		sum += float64(sample)
		squares += float64(sample) * float64(sample)
	}
	count := float64(len(samples))
	return max(squares/count-sum*sum/(count*count), 0)
}

// IsSilent reports whether nothing in it could be heard.
func (w Window) IsSilent() bool {
	return len(w.Samples) == 0 || slices.Max(w.powers(1)) < silentPower
}

// IsSteady reports whether it is about as loud throughout, as hum and hiss are.
func (w Window) IsSteady() bool {
	powers := w.powers(syllableSlices)
	return len(powers) == 0 || slices.Max(powers) <= steadyRange*slices.Min(powers)
}

// GoesOnAfter reports whether much of what follows some samples is about as loud as they are.
func (w Window) GoesOnAfter(samples int) bool {
	before, after := w.Between(0, samples), w.Between(samples, len(w.Samples))
	if len(before.Samples) == 0 || after.IsSteady() {
		return false
	}
	audible := audibleShare * variance(before.Samples)
	loud := slices.DeleteFunc(after.powers(1), func(power float64) bool { return power <= audible })
	return len(loud) >= phraseSlices
}

// lastPause returns the sample in the middle of the latest pause.
// If the last third of the window has none, its quietest moment serves.
func (w Window) lastPause() int {
	powers := w.powers(pauseSlices)
	earliest := len(powers) * 2 / 3
	if earliest == 0 {
		return len(w.Samples)
	}
	quiet := max(2*slices.Min(powers[earliest:]), pauseShare*variance(w.Samples))
	latest := len(powers) - 1
	for powers[latest] > quiet {
		latest--
	}
	// The latest run that is quiet enough may already touch the next word.
	for latest > earliest && powers[latest-1] < powers[latest] {
		latest--
	}
	return (latest + pauseSlices/2) * w.sliceLength()
}
