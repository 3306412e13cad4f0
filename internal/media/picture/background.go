package picture

import "image"

// leastContrast is the difference in levels below which ink is lost in its background.
const leastContrast = 64

// backgrounds are in order of preference. Grey shows black and white ink at once.
var backgrounds = [...]int{255, 0, 128}

// compose lays an image on the background that hides the least of it.
func compose(m image.Image, video bool) RGB {
	if solid, ok := m.(interface{ Opaque() bool }); ok && !isPaletted(m) && solid.Opaque() {
		return flatten(m, video)
	}
	level, visible := background(m, video)
	if !visible { // some programs write zeros where they mean no alpha
		return flatten(m, video)
	}
	return convert(m, video, func(row []byte) {
		for ; len(row) >= 4; row = row[4:] {
			if alpha := int(row[3]); alpha != 255 {
				for c := range 3 {
					row[c] = uint8((int(row[c])*alpha + level*(255-alpha) + 127) / 255)
				}
			}
		}
	})
}

// isPaletted picks out the images whose Opaque trusts each index to be in the palette.
func isPaletted(m image.Image) bool {
	_, is := m.(*image.Paletted)
	return is
}

// background judges by the pixels that would touch it: those that are partly
// transparent, or follow one that is wholly so.
func background(m image.Image, video bool) (level int, visible bool) {
	bounds := m.Bounds()
	read := rowsOf(m, video)
	row := make([]byte, 4*bounds.Dx())
	var hidden [len(backgrounds)]int64
	for y := bounds.Min.Y; y < bounds.Max.Y; y++ {
		read(row, y)
		for x := 0; x < len(row); x += 4 {
			alpha := row[x+3]
			visible = visible || alpha > 0
			followsGap := x > 0 && row[x-1] == 0
			if alpha == 0 || alpha == 255 && !followsGap {
				continue
			}
			darkest := int(min(row[x], row[x+1], row[x+2]))
			lightest := int(max(row[x], row[x+1], row[x+2]))
			for i, level := range backgrounds {
				if max(level-darkest, lightest-level) < leastContrast {
					hidden[i] += int64(alpha)
				}
			}
		}
	}
	best := 0
	for i := range hidden {
		if hidden[i] < hidden[best] {
			best = i
		}
	}
	return backgrounds[best], visible
}
