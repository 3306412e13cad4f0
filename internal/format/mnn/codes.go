package mnn

import (
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// codes is quantised weights before their scales: integers of a byte, stored as
// positions in a table, each in as few bits as the table needs.
type codes struct {
	count, rows int
	table       []int8 // nil for plain bytes
	packed      piece
	budget      memory.Budget

	// Sparse weights list so many codes, and the step to each from the one before.
	sparse           bool
	listed, stepBits int
	steps            piece
}

// take cuts so many bytes from the start of a piece.
func (p *piece) take(length int64) piece {
	if length > p.length {
		refuse(fmt.Errorf("its quantised weights end early: %w", errMismatch))
	}
	first := piece{p.file, p.offset, length}
	p.offset += length
	p.length -= length
	return first
}

// takePacked cuts the bytes that hold so many numbers of some bits.
func (p *piece) takePacked(count, width int) piece {
	return p.take((int64(count)*int64(width) + 7) / 8)
}

// number takes an unsigned integer of some bytes.
func (p *piece) number(width int) (n int64) {
	data := make([]byte, width)
	graph.Check(p.take(int64(width)).readAt(data, 0))
	for i, b := range data {
		n |= int64(b) << (8 * i)
	}
	return n
}

// readCodes reads what describes the codes in a buffer, and leaves them there.
func readCodes(p piece, kind int, wideDims bool, budget memory.Budget) *codes {
	c := &codes{budget: budget, sparse: kind == sparseCodes}
	if kind == plainBytes {
		c.count = int(p.length)
		c.packed = p
		return c
	}
	if kind != denseCodes && !c.sparse {
		refuse(fmt.Errorf("its weights have the encoding %d, which is not supported", kind))
	}
	rank := p.number(1)
	if rank < 1 || rank > 4 {
		refuse(fmt.Errorf("its quantised weights have %d dimensions: %w", rank, errMismatch))
	}
	dimBytes := generic.Pick(wideDims, 4, 2)
	dims := make([]int, rank)
	for i := range dims {
		dims[i] = int(min(p.number(dimBytes), math.MaxInt32))
	}
	c.count = graph.ByteSize(tensor.Float32, dims, budget) / 4
	c.rows = dims[0]
	c.listed = c.count
	if c.sparse {
		c.listed = int(min(p.number(4), math.MaxInt32))
		c.stepBits = int(p.number(1))
		if c.stepBits < 1 || c.stepBits > 8 || c.listed > c.count {
			refuse(fmt.Errorf("it lists %d of %d weights in steps of %d bits: %w",
				c.listed, c.count, c.stepBits, errMismatch))
		}
		c.steps = p.takePacked(c.listed, c.stepBits)
	}
	tableSize := (p.number(1)+255)%256 + 1 // 0 stands for 256
	c.table = memory.Cast[int8](p.take(tableSize).load(budget))
	slices.Sort(c.table)
	c.packed = p.takePacked(c.listed, c.bits())
	return c
}

func (c *codes) bits() int { return max(bits.Len(uint(len(c.table)-1)), 1) }

func (c *codes) fitsNibbles() bool {
	return c.table != nil && !c.sparse && c.table[0] >= -8 && c.table[len(c.table)-1] < 8
}

// unpack writes every weight's integer.
func (c *codes) unpack(dst []int8, alphas []float32) {
	if c.table == nil {
		copy(dst, memory.Cast[int8](c.packed.load(c.budget)))
		return
	}
	positions := spread(c.packed.load(c.budget), c.bits(), c.listed)
	if len(positions) > 0 && int(slices.Max(positions)) >= len(c.table) {
		graph.Failf("a weight's code is not in its table: %w", errMismatch)
	}
	if !c.sparse {
		for i, position := range positions {
			dst[i] = c.table[position]
		}
		return
	}
	c.fillWithZeros(dst, alphas)
	at := 0
	for i, step := range spread(c.steps.load(c.budget), c.stepBits, c.listed) {
		at += int(step)
		if at >= c.count {
			graph.Failf("a sparse weight is at %d of %d: %w", at, c.count, errMismatch)
		}
		dst[at] = c.table[positions[i]]
	}
}

// fillWithZeros writes what a sparse list leaves out: the integer that stands for
// zero, which depends on the scales.
func (c *codes) fillWithZeros(dst []int8, alphas []float32) {
	clear(dst)
	if asymmetric := len(alphas) == 2*c.rows; !asymmetric {
		return
	}
	for row := range c.rows {
		zero := -1 << (c.bits() - 1)
		if lowest, scale := alphas[2*row], alphas[2*row+1]; scale > 1e-6 {
			zero += int(math.Round(float64(-lowest / scale)))
		}
		columns := c.count / c.rows
		for i := range columns {
			dst[row*columns+i] = int8(zero)
		}
	}
}

// spread gives a byte to each of some numbers that are packed from the highest bit down.
func spread(packed []byte, width, count int) []byte {
	if width == 8 {
		return packed
	}
	numbers := make([]byte, count)
	window, held, next := uint(0), 0, 0
	for i := range numbers {
		if held < width {
			window = window<<8 | uint(packed[next])
			held += 8
			next++
		}
		held -= width
		numbers[i] = byte(window >> held & (1<<width - 1))
	}
	return numbers
}
