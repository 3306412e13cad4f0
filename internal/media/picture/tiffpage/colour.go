package tiffpage

import (
	"errors"
	"image"
	"image/color"
)

// colour returns the image that some samples stand for.
func (d decoder) colour(samples []byte) (image.Image, error) {
	levels, err := d.levels()
	if err != nil {
		return nil, err
	}
	bounds := image.Rect(0, 0, d.width, d.height)
	if d.samples == 1 && d.isGrey() {
		for i, sample := range samples {
			samples[i] = levels[sample][0]
		}
		return &image.Gray{Pix: samples, Stride: d.width, Rect: bounds}, nil
	}
	if d.samples == 1 {
		shades := make(color.Palette, len(levels))
		for i, c := range levels {
			shades[i] = color.RGBA{c[0], c[1], c[2], 255}
		}
		return &image.Paletted{Pix: samples, Stride: d.width, Rect: bounds, Palette: shades}, nil
	}
	colours := colourSamples[d.photometric]
	pix := make([]byte, 0, 4*d.width*d.height)
	for ; len(samples) > 0; samples = samples[d.samples:] {
		var c [3]byte
		switch d.photometric {
		case rgb:
			c = [3]byte(samples)
		case cmyk:
			c[0], c[1], c[2] = color.CMYKToRGB(samples[0], samples[1], samples[2], samples[3])
		default:
			c = levels[samples[0]]
		}
		alpha := byte(255)
		if d.alpha != noAlpha {
			alpha = samples[colours]
		}
		pix = append(pix, c[0], c[1], c[2], alpha)
	}
	if d.alpha == premultipliedAlpha && d.photometric != cmyk {
		return &image.RGBA{Pix: pix, Stride: 4 * d.width, Rect: bounds}, nil
	}
	return &image.NRGBA{Pix: pix, Stride: 4 * d.width, Rect: bounds}, nil
}

// levels returns the colour of each value of a grey or palette sample.
func (d decoder) levels() ([][3]byte, error) {
	levels := make([][3]byte, 1<<min(d.bits, 8))
	if d.photometric == palette {
		colorMap := d.page.numbers(tagColorMap) // all the reds, then the greens, then the blues
		count := len(colorMap) / 3
		if count == 0 {
			return nil, errors.New("it has no palette")
		}
		for i := range min(count, len(levels)) {
			levels[i] = [3]byte{byte(colorMap[i] >> 8), byte(colorMap[count+i] >> 8), byte(colorMap[2*count+i] >> 8)}
		}
		return levels, nil
	}
	for i := range levels {
		grey := byte(i * 255 / (len(levels) - 1))
		if d.photometric == whiteIsZero {
			grey = 255 - grey
		}
		levels[i] = [3]byte{grey, grey, grey}
	}
	return levels, nil
}
