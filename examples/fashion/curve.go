package main

import (
	"fmt"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// curve has the loss of each step, or NaN where that is not known.
type curve []float64

// readCurve returns the losses of the steps that a checkpoint has done.
func readCurve(s settings, steps int) curve {
	c := slices.Repeat(curve{math.NaN()}, steps)
	f, err := tensorfile.Read(s.beside(".loss.npy"))
	if err == nil && len(f.Tensors) == 1 && f.Tensors[0].Tensor.DType() == tensor.Float64 {
		copy(c, tensor.Data[float64](f.Tensors[0].Tensor))
	}
	return c
}

func (c curve) write(s settings) error {
	f := &tensorfile.File{Tensors: []tensorfile.Named{{Tensor: tensor.Of(c, len(c))}}}
	if err := tensorfile.Write(s.beside(".loss.npy"), f); err != nil {
		return err
	}
	return os.WriteFile(s.beside(".loss.svg"), c.plot(), 0o666)
}

func (c curve) mean(from, to int) (mean float64) {
	for _, loss := range c[from:to] {
		mean += loss / float64(to-from)
	}
	return mean
}

// plot draws the means of short runs of steps, as SVG.
func (c curve) plot() []byte {
	const left, top, width, height, most, ticks = 60, 30, 600, 300, 200, 5
	run := len(c)/most + 1
	ceiling := 0.5
	var points [][2]float64
	for from := 0; from < len(c); from += run {
		to := min(from+run, len(c))
		if loss := c.mean(from, to); !math.IsNaN(loss) {
			points = append(points, [2]float64{float64(to), loss})
			ceiling = max(ceiling, math.Ceil(2*loss)/2)
		}
	}
	var b strings.Builder
	b.WriteString(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 700 380"`)
	b.WriteString(` font-family="sans-serif" font-size="13" text-anchor="middle">` + "\n")
	b.WriteString(`<rect width="700" height="380" fill="white"/>`)
	b.WriteString(`<text x="360" y="18">training loss</text><text x="360" y="372">step</text>`)
	for i := range ticks + 1 {
		y := top + height - i*height/ticks
		fmt.Fprintf(&b, "\n"+`<path d="M%d %dh%d" stroke="#ddd"/>`, left, y, width)
		fmt.Fprintf(&b, `<text x="35" y="%d">%.1f</text>`, y+4, ceiling*float64(i)/ticks)
		fmt.Fprintf(&b, `<text x="%d" y="352">%d</text>`, left+i*width/ticks, i*len(c)/ticks)
	}
	b.WriteString("\n" + `<polyline fill="none" stroke="#1565c0" stroke-width="2" points="`)
	for _, p := range points {
		fmt.Fprintf(&b, "%.1f,%.1f ", left+width*p[0]/float64(len(c)), top+height*(1-p[1]/ceiling))
	}
	b.WriteString("\"/>\n</svg>\n")
	return []byte(b.String())
}
