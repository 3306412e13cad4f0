// Package vorbis decodes the packets of Vorbis I to the mean of their channels, as Xiph's specification describes.
package vorbis

import (
	"errors"
	"math"
)

var errCutShort = errors.New("the Vorbis header is cut short")

// Decoder holds a stream's settings, and the half of a block that overlaps the next.
type Decoder struct {
	Rate, Channels int

	short, long *transform
	books       []*codebook
	values      int // in all the books
	floors      []*floor
	residues    []*residue
	mappings    []*mapping
	modes       []mode
	// gains are those of a floor's heights, which span 140 dB, each divided by the number of channels.
	gains [256]float32

	channels                   []channel
	spectrum, overlap, samples []float32
}

// mode is a kind of packet.
type mode struct {
	isLong  bool
	mapping *mapping
}

// mapping says how channels are coded.
type mapping struct {
	// couplings are pairs of channels that are coded as a magnitude and an angle.
	couplings [][2]int
	submaps   []submap
	submapOf  []int // by channel
}

type submap struct {
	floor    *floor
	residue  *residue
	channels []*channel
}

// channel is what the packet at hand says of one.
type channel struct {
	floorCodes []int
	hasResidue bool
	residue    []float32
}

// NewDecoder takes the first and the third of a stream's packets.
func NewDecoder(identification, setup []byte) (*Decoder, error) {
	d := &Decoder{}
	if err := d.readIdentification(&reader{data: identification}); err != nil {
		return nil, err
	}
	if err := d.readSetup(&reader{data: setup}); err != nil {
		return nil, err
	}
	for y := range d.gains {
		d.gains[y] = float32(math.Pow(10, float64(y-255)*7/256) / float64(d.Channels))
	}
	return d, nil
}

func requireMagic(r *reader, magic string) {
	for _, b := range []byte(magic) {
		r.require(r.read(8) == int(b), "its packets in order")
	}
}

func (d *Decoder) readIdentification(r *reader) error {
	requireMagic(r, "\x01vorbis")
	r.require(r.read(32) == 0, "version 0")
	d.Channels, d.Rate = r.read(8), r.read(32)
	r.at += 3 * 32 // hints of the bit rate
	short, long := 1<<r.read(4), 1<<r.read(4)
	r.require(d.Channels > 0, "a channel")
	if r.require(64 <= short && short <= long && long <= 8192, "blocks of 64 to 8192 samples") {
		d.short, d.long = newTransform(short), newTransform(long)
		d.channels = make([]channel, d.Channels)
	}
	return r.err
}

// readSetup reads the tables in order. Each refers to earlier ones, and none is read after a fault.
func (d *Decoder) readSetup(r *reader) error {
	requireMagic(r, "\x05vorbis")
	d.books = list(r, 8, func() *codebook { return d.readCodebook(r) })
	list(r, 6, func() int { return r.index(16, 1) }) // placeholders
	d.floors = list(r, 6, func() *floor { return d.readFloor(r) })
	d.residues = list(r, 6, func() *residue { return d.readResidue(r) })
	d.mappings = list(r, 6, func() *mapping { return d.readMapping(r) })
	d.modes = list(r, 6, func() mode {
		isLong := r.flag()
		r.require(r.read(32) == 0, "the usual window and transform")
		return mode{isLong, d.mappings[r.index(8, len(d.mappings))]}
	})
	r.require(r.flag(), "a mark at its end")
	return r.err
}

func (d *Decoder) readBook(r *reader) *codebook { return d.books[r.index(8, len(d.books))] }

func (d *Decoder) readMapping(r *reader) *mapping {
	r.require(r.read(16) == 0, "the usual mapping")
	m := &mapping{submaps: make([]submap, 1), submapOf: make([]int, d.Channels)}
	if r.flag() {
		m.submaps = make([]submap, r.read(4)+1)
	}
	if r.flag() {
		m.couplings = list(r, 8, func() [2]int {
			size := width(d.Channels - 1)
			pair := [2]int{r.index(size, d.Channels), r.index(size, d.Channels)}
			r.require(pair[0] != pair[1], "two channels in a pair")
			return pair
		})
	}
	r.require(r.read(2) == 0, "no reserved bits")
	for i := range d.channels {
		if len(m.submaps) > 1 {
			m.submapOf[i] = r.index(4, len(m.submaps))
		}
		s := &m.submaps[m.submapOf[i]]
		s.channels = append(s.channels, &d.channels[i])
	}
	for i := range m.submaps {
		r.read(8) // a placeholder
		m.submaps[i].floor = d.floors[r.index(8, len(d.floors))]
		m.submaps[i].residue = d.residues[r.index(8, len(d.residues))]
	}
	return m
}

// Decode returns the samples that a packet completes, which are valid until the next call. The first has none.
func (d *Decoder) Decode(packet []byte) ([]float32, error) {
	r := &reader{data: packet}
	if isHeader := r.flag(); isHeader {
		return nil, nil
	}
	kind := r.read(width(len(d.modes) - 1))
	if kind >= len(d.modes) {
		return nil, errors.New("a packet of Vorbis has an unknown mode")
	}
	m := d.modes[kind]
	own, before, after := d.short, d.short, d.short
	if m.isLong {
		own = d.long
		if r.flag() {
			before = d.long
		}
		if r.flag() {
			after = d.long
		}
	}
	half := own.size / 2
	d.decodeSpectrum(r, m.mapping, half)
	block := own.invert(d.spectrum)
	fade(block[:half], before.slope, true)
	fade(block[half:], after.slope, false)
	d.join(block[:half])
	d.overlap = append(d.overlap[:0], block[half:]...)
	return d.samples, nil
}

func zeros(buffer []float32, n int) []float32 { return append(buffer[:0], make([]float32, n)...) }

// decodeSpectrum mixes the channels already, since all that follows is linear.
func (d *Decoder) decodeSpectrum(r *reader, m *mapping, size int) {
	for i := range d.channels {
		c := &d.channels[i]
		c.floorCodes = m.submaps[m.submapOf[i]].floor.decode(r, c.floorCodes[:0])
		c.hasResidue = len(c.floorCodes) > 0
		c.residue = zeros(c.residue, size)
	}
	for _, pair := range m.couplings {
		magnitude, angle := &d.channels[pair[0]], &d.channels[pair[1]]
		either := magnitude.hasResidue || angle.hasResidue
		magnitude.hasResidue, angle.hasResidue = either, either
	}
	for _, s := range m.submaps {
		s.residue.decode(r, s.channels)
	}
	for i := len(m.couplings) - 1; i >= 0; i-- {
		uncouple(d.channels[m.couplings[i][0]].residue, d.channels[m.couplings[i][1]].residue)
	}
	d.spectrum = zeros(d.spectrum, size)
	for i, c := range d.channels {
		if len(c.floorCodes) > 0 {
			m.submaps[m.submapOf[i]].floor.addShaped(d.spectrum, c.residue, c.floorCodes, &d.gains)
		}
	}
}

// uncouple turns the square polar form back into two channels.
func uncouple(magnitudes, angles []float32) {
	for i, magnitude := range magnitudes {
		difference := angles[i]
		if magnitude <= 0 {
			difference = -difference
		}
		if angles[i] > 0 {
			angles[i] = magnitude - difference
		} else {
			magnitudes[i], angles[i] = magnitude+difference, magnitude
		}
	}
}

// join makes the samples from the middle of the block before to the middle of this one. The halves' middles coincide.
func (d *Decoder) join(firstHalf []float32) {
	if d.overlap == nil {
		return
	}
	d.samples = zeros(d.samples, len(d.overlap)/2+len(firstHalf)/2)
	copy(d.samples, d.overlap)
	shared := min(len(firstHalf), len(d.samples))
	tail := d.samples[len(d.samples)-shared:]
	for i, sample := range firstHalf[len(firstHalf)-shared:] {
		tail[i] += sample
	}
}
