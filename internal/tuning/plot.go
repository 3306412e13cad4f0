package tuning

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
)

// Plot draws the loss of each step as SVG. Of many steps, it draws the means of short runs.
func Plot(losses []float64) []byte {
	const left, top, width, height, mostPoints, ticks = 70, 30, 600, 300, 200, 5
	var steps, means []float64
	done := 0
	for run := range slices.Chunk(losses, max(generic.CeilDiv(len(losses), mostPoints), 1)) {
		done += len(run)
		steps, means = append(steps, float64(done)), append(means, Mean(run))
	}
	lastStep := ticks * math.Ceil(roundUp(float64(len(losses))/ticks))
	ceiling := ticks * roundUp(slices.Max(append(means, 1e-3))/ticks)

	var b strings.Builder
	b.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 380"`)
	b.WriteString(` font-family="sans-serif" font-size="13" text-anchor="middle">` + "\n")
	b.WriteString(`<rect width="700" height="380" fill="white"/>`)
	b.WriteString(`<text x="370" y="18">training loss</text><text x="370" y="372">step</text>`)
	for i := range ticks + 1 {
		y, share := top+height-i*height/ticks, float64(i)/ticks
		fmt.Fprintf(&b, "\n"+`<path d="M%d %dh%d" stroke="#ddd"/>`, left, y, width)
		fmt.Fprintf(&b, `<text x="38" y="%d">%.3g</text>`, y+4, ceiling*share)
		fmt.Fprintf(&b, `<text x="%d" y="352">%.0f</text>`, left+i*width/ticks, lastStep*share)
	}
	b.WriteString("\n" + `<polyline fill="none" stroke="#1565c0" stroke-width="2" points="`)
	for i, mean := range means {
		fmt.Fprintf(&b, "%.1f,%.1f ", left+width*steps[i]/lastStep, top+height*(1-mean/ceiling))
	}
	b.WriteString("\"/>\n</svg>\n")
	return []byte(b.String())
}

// roundUp returns the next number with two digits, of which the second is 0 or 5.
func roundUp(x float64) float64 {
	unit := math.Pow(10, math.Floor(math.Log10(x))) / 2
	return unit * math.Ceil(x/unit)
}

// Mean returns that of some losses.
func Mean(losses []float64) (mean float64) {
	for _, loss := range losses {
		mean += loss / float64(len(losses))
	}
	return mean
}
