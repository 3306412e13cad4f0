package tiffpage

import (
	"errors"
	"math/bits"
)

// Among Group 3's options.
const twoDimensions, fillBits = 1, 4

// splitFaxRows restates a Group 3 page with fill bits, which the libraries cannot read,
// as a strip of plain runs for each row. The fill makes each row start at a whole byte,
// after the end-of-line code: eleven zeros and a one, which occur nowhere else.
func (d decoder) splitFaxRows(t tags) error {
	reversed := d.page.number(tagFillOrder, 1) == 2
	stripRows := min(d.page.number(tagRowsPerStrip, d.height), d.height)
	var offsets, sizes []int
	unsearched := len(d.page.data) // strips that overlap could make the search very long
	strips := min(len(t[tagStripOffsets]), len(t[tagStripSizes]))
	for i, start := range t[tagStripOffsets][:strips] {
		strip, ok := d.page.bytes(uint64(start), uint64(t[tagStripSizes][i]))
		unsearched -= len(strip)
		if !ok || unsearched < 0 {
			return errors.New("its strips do not fit in the file")
		}
		rows, previous := 0, byte(0xff)
		for j, b := range strip {
			if reversed {
				b = bits.Reverse8(b)
			}
			endsLine := b == 1 && previous&0x0f == 0
			if endsLine && rows < stripRows && len(offsets) < maxValues {
				rows++
				offsets = append(offsets, start+j+1)
				sizes = append(sizes, len(strip)-j-1)
			}
			previous = b
		}
	}
	t[tagCompression] = []int{faxRuns}
	t[tagRowsPerStrip] = []int{1}
	t[tagStripOffsets], t[tagStripSizes] = offsets, sizes
	return nil
}
