package tiffpage

import (
	"encoding/binary"
	"errors"
	"fmt"
	"image"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
)

// readSamples returns a byte for each sample of each pixel. Those of 16 bits lose
// their low half, and those of fewer than 8 are not scaled.
func (d decoder) readSamples() ([]byte, error) {
	switch {
	case d.planar:
		return d.readPlanes()
	case d.bits == 1:
		return d.readBilevel()
	case d.bits < 8:
		return d.readPacked()
	case d.samples > 1:
		return d.readInterleaved()
	}
	levels, err := d.readGrey(d.tags(), d.bits)
	return d.highBytes(levels), err
}

// readGrey has the library take what is stored for one sample to a pixel. It
// returns a byte for each, or for 16 bits two, the high one first.
func (d decoder) readGrey(t tags, bits int) ([]byte, error) {
	t[tagSamples] = []int{1}
	t[tagBits] = []int{bits}
	t[tagPhotometric] = []int{blackIsZero}
	delete(t, tagExtraSamples)
	m, err := d.call(t)
	if err != nil {
		return nil, err
	}
	switch m := m.(type) {
	case *image.Gray:
		return m.Pix, nil
	case *image.Gray16:
		return m.Pix, nil
	}
	return nil, fmt.Errorf("got %T for a grey image", m)
}

func (d decoder) highBytes(levels []byte) []byte {
	if d.bits != 16 {
		return levels
	}
	for i := range len(levels) / 2 {
		levels[i] = levels[2*i]
	}
	return levels[:len(levels)/2]
}

// readPlanes reads each plane as a page that has its share of the strips or tiles.
func (d decoder) readPlanes() ([]byte, error) {
	samples := make([]byte, d.width*d.height*d.samples)
	for plane := range d.samples {
		t := d.tags()
		for _, tag := range []uint16{tagStripOffsets, tagStripSizes, tagTileOffsets, tagTileSizes} {
			share := len(t[tag]) / d.samples
			t[tag] = t[tag][plane*share:][:share]
		}
		levels, err := d.readGrey(t, d.bits)
		if err != nil {
			return nil, err
		}
		for i, level := range d.highBytes(levels) {
			samples[i*d.samples+plane] = level
		}
	}
	return samples, nil
}

// readInterleaved reads the samples as the pixels of a wider grey image.
func (d decoder) readInterleaved() ([]byte, error) {
	t := d.tags()
	rowSamples := d.width * d.samples
	runSamples := rowSamples // differences start afresh in each row of each tile
	t[tagWidth] = []int{rowSamples}
	if tile := d.page.number(tagTileWidth, 0); tile > 0 {
		runSamples = tile * d.samples
		t[tagTileWidth] = []int{runSamples}
	}
	delete(t, tagPredictor)
	levels, err := d.readGrey(t, d.bits)
	if err != nil {
		return nil, err
	}
	if d.differences {
		size := d.bits / 8
		for row := range slices.Chunk(levels, rowSamples*size) {
			for run := range slices.Chunk(row, runSamples*size) {
				d.addUp(run)
			}
		}
	}
	return d.highBytes(levels), nil
}

// addUp turns a run of differences into samples.
func (d decoder) addUp(run []byte) {
	if d.bits == 8 {
		for i := d.samples; i < len(run); i++ {
			run[i] += run[i-d.samples]
		}
		return
	}
	pixelSize := 2 * d.samples
	for i := pixelSize; i < len(run); i += 2 {
		sum := binary.BigEndian.Uint16(run[i:]) + binary.BigEndian.Uint16(run[i-pixelSize:])
		binary.BigEndian.PutUint16(run[i:], sum)
	}
}

// readBilevel reads pixels of one bit.
func (d decoder) readBilevel() ([]byte, error) {
	t := d.tags()
	if d.compression == group3 && d.page.number(tagGroup3Options, 0)&fillBits != 0 {
		if err := d.splitFaxRows(t); err != nil {
			return nil, err
		}
	}
	levels, err := d.readGrey(t, 1)
	for i := range levels {
		levels[i] &= 1
		if d.isFax() { // the libraries give 1 for a run of white, which in TIFF is a run of zeros
			levels[i] ^= 1
		}
	}
	return levels, err
}

// readPacked reads pixels of two or four bits, by way of the bytes that they share.
func (d decoder) readPacked() ([]byte, error) {
	t := d.tags()
	perByte := 8 / d.bits
	rowBytes := generic.CeilDiv(d.width, perByte)
	t[tagWidth] = []int{rowBytes}
	if tile := d.page.number(tagTileWidth, 0); tile > 0 {
		if tile%perByte != 0 {
			return nil, errors.New("its tiles are not a whole number of bytes wide")
		}
		t[tagTileWidth] = []int{tile / perByte}
	}
	packed, err := d.readGrey(t, 8)
	if err != nil {
		return nil, err
	}
	samples := make([]byte, 0, d.width*d.height)
	for row := range slices.Chunk(packed, rowBytes) {
		for x := range d.width {
			atTop := row[x/perByte] << (x % perByte * d.bits)
			samples = append(samples, atTop>>(8-d.bits))
		}
	}
	return samples, nil
}
