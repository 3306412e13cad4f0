package vorbis

import "math"

// mostValues bounds the entries of all codebooks, times their dimensions. A few bytes could claim 2^40.
const mostValues = 1 << 20

// codebook is a Huffman code, whose entries may stand for vectors.
type codebook struct {
	// tree has each node's children: a later node, the complement of an entry, or 0 for none.
	tree       [][2]int32
	dimensions int
	vectors    []float32
}

func (d *Decoder) readCodebook(r *reader) *codebook {
	const sync = 0x564342
	r.require(r.read(24) == sync, "a codebook")
	c := &codebook{dimensions: r.read(16), tree: make([][2]int32, 1)}
	entries := r.read(24)
	dimensions := max(c.dimensions, 1)
	if !r.require(entries <= (mostValues-d.values)/dimensions, "smaller codebooks") {
		return c
	}
	d.values += entries * dimensions
	c.assignWords(r, readLengths(r, entries))
	if lookup := r.index(4, 3); lookup != 0 && r.require(c.dimensions > 0 && entries > 0, "vectors of some length") {
		c.readVectors(r, entries, lookup == 1)
	}
	return c
}

// readLengths returns the bits of each entry's word, or 0 if it has none.
func readLengths(r *reader, entries int) []uint8 {
	lengths := make([]uint8, 0, entries)
	if isOrdered := r.flag(); isOrdered {
		for length := r.read(5) + 1; len(lengths) < entries && r.require(length <= 32, "shorter words"); length++ {
			left := entries - len(lengths)
			for range r.index(width(left), left+1) {
				lengths = append(lengths, uint8(length))
			}
		}
		return lengths
	}
	isSparse := r.flag()
	for range entries {
		length := 0
		if !isSparse || r.flag() {
			length = r.read(5) + 1
		}
		lengths = append(lengths, uint8(length))
	}
	return lengths
}

// assignWords gives each entry in turn the lowest word of its length that is free.
func (c *codebook) assignWords(r *reader, lengths []uint8) {
	// There is at most one free branch at each depth, and the deepest is the lowest.
	type branch struct{ node, side int }
	free := [33]*branch{}
	const root = -1
	free[0] = &branch{node: root}
	used := 0
	for entry, length := range lengths {
		if length == 0 {
			continue
		}
		depth := int(length)
		for depth > 0 && free[depth] == nil {
			depth--
		}
		if !r.require(free[depth] != nil, "no more words than their lengths allow") {
			return
		}
		at := *free[depth]
		free[depth] = nil
		for ; depth < int(length); depth++ {
			node := 0
			if at.node != root {
				node = len(c.tree)
				c.tree = append(c.tree, [2]int32{})
				c.tree[at.node][at.side] = int32(node)
			}
			at, free[depth+1] = branch{node, 0}, &branch{node, 1}
		}
		c.tree[at.node][at.side] = ^int32(entry)
		used++
	}
	if used == 1 { // which either bit stands for
		c.tree[0][1] = c.tree[0][0]
	}
}

// readVectors reads a number for each element, or for a lattice only the few that all elements are chosen from.
func (c *codebook) readVectors(r *reader, entries int, isLattice bool) {
	least, step := readFloat(r), readFloat(r)
	size := r.read(4) + 1
	accumulates := r.flag()
	count := entries * c.dimensions
	if isLattice {
		count = int(math.Pow(float64(entries)+0.5, 1/float64(c.dimensions)))
	}
	levels := make([]float32, count)
	for i := range levels {
		levels[i] = least + step*float32(r.read(size))
	}
	c.vectors = make([]float32, 0, entries*c.dimensions)
	for entry := range entries {
		var last float32
		digits := entry
		for range c.dimensions {
			level := len(c.vectors)
			if isLattice {
				level, digits = digits%count, digits/count
			}
			value := last + levels[level]
			if accumulates {
				last = value
			}
			c.vectors = append(c.vectors, value)
		}
	}
}

func readFloat(r *reader) float32 {
	const bias = 788
	mantissa, exponent := r.read(21), r.read(10)
	if r.flag() {
		mantissa = -mantissa
	}
	return float32(math.Ldexp(float64(mantissa), exponent-bias))
}

// entry reads a word. One that the book lacks ends the packet.
func (c *codebook) entry(r *reader) int {
	node := c.tree[0][r.bit()]
	for node > 0 {
		node = c.tree[node][r.bit()]
	}
	if node == 0 {
		r.ended = true
		return 0
	}
	return int(^node)
}

// vector returns none at the end of the packet.
func (c *codebook) vector(r *reader) []float32 {
	entry := c.entry(r)
	if r.ended {
		return nil
	}
	return c.vectors[entry*c.dimensions:][:c.dimensions]
}
