package simd

import "time"

// A peak runs Steps rounds of independent multiply-adds in registers.
type peak struct {
	Steps  int
	Chains int     // set by the kernel: scalar multiply-adds in a round
	Sum    float32 // keeps the compiler from dropping the twin's work
}

// PeakGFLOPS measures the multiply-add peak of one core, in about 50 ms.
func PeakGFLOPS() float64 {
	// The best batch is the one that nothing interrupted.
	const calls, steps = 32, 1 << 13
	best := 0.0
	for begin := time.Now(); best == 0 || time.Since(begin) < 50*time.Millisecond; {
		k := peak{Steps: steps}
		start, flops := time.Now(), 0.0
		// A coarse clock needs a longer batch.
		for n := 0; n < calls || time.Since(start) < time.Millisecond; n++ {
			if !k.vector() {
				k.portable()
			}
			flops += 2 * steps * float64(k.Chains)
		}
		best = max(best, flops/float64(time.Since(start).Nanoseconds()))
	}
	return best
}

func (k *peak) portable() {
	var a, b, c, d, e, f, g, h, i, j, l, m float32 = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
	x, y := 1-1/float32(k.Steps), float32(k.Steps)
	for range k.Steps {
		a = a*x + y
		b = b*x + y
		c = c*x + y
		d = d*x + y
		e = e*x + y
		f = f*x + y
		g = g*x + y
		h = h*x + y
		i = i*x + y
		j = j*x + y
		l = l*x + y
		m = m*x + y
	}
	k.Chains, k.Sum = 12, a+b+c+d+e+f+g+h+i+j+l+m
}
