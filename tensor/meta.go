package tensor

import (
	"fmt"
	"slices"
)

// Layout says how to read the dimensions of images. The data is dense and
// row-major in both.
type Layout uint8

const (
	// NCHW has the channels on axis 1. It is the default.
	NCHW Layout = iota
	// NHWC has the channels on the last axis.
	NHWC
)

func (l Layout) String() string {
	switch l {
	case NCHW:
		return "NCHW"
	case NHWC:
		return "NHWC"
	}
	return fmt.Sprintf("Layout(%d)", uint8(l))
}

// LoD cuts the first dimension into sequences of unequal length. Each level is
// a list of offsets into the next, and the last level's are offsets of rows:
// {{0, 1, 3}, {0, 2, 3, 7}} is two groups, of three sequences, of seven rows.
type LoD [][]int

// Validate returns an error unless the LoD is empty or describes exactly that
// many rows.
func (l LoD) Validate(rows int) error {
	for i, level := range slices.Backward(l) {
		switch {
		case len(level) < 2:
			return fmt.Errorf("LoD level %d has %d offsets, want at least 2", i, len(level))
		case level[0] != 0:
			return fmt.Errorf("LoD level %d starts at %d, want 0", i, level[0])
		case !slices.IsSorted(level):
			return fmt.Errorf("LoD level %d has an offset that decreases", i)
		case level[len(level)-1] != rows:
			return fmt.Errorf("LoD level %d ends at %d, want %d", i, level[len(level)-1], rows)
		}
		rows = len(level) - 1
	}
	return nil
}

func (l LoD) clone() LoD {
	if len(l) == 0 {
		return nil
	}
	levels := make(LoD, len(l))
	for i, level := range l {
		levels[i] = slices.Clone(level)
	}
	return levels
}

// Meta is everything about a tensor but its data and its place.
type Meta struct {
	DType  DType
	Shape  Shape
	Layout Layout
	LoD    LoD
}

// ByteSize returns the size of the data, or why no such tensor can exist.
// Strings count as their headers.
func (m Meta) ByteSize() (int, error) {
	bits := m.DType.Bits()
	if m.DType == String {
		bits = 128
	}
	if bits == 0 {
		return 0, fmt.Errorf("%v is not an element type", m.DType)
	}
	if m.Layout > NHWC {
		return 0, fmt.Errorf("%v is not a layout", m.Layout)
	}
	size := m.Shape.Size()
	if bits >= 8 {
		size = product(size, bits/8)
	} else if size > 0 {
		size = (size-1)/(8/bits) + 1
	}
	if size < 0 {
		return 0, fmt.Errorf("%v has a dimension that is negative or overflows", m)
	}
	if len(m.LoD) == 0 {
		return size, nil
	}
	if m.Shape.Rank() == 0 {
		return 0, fmt.Errorf("%v has no rows for its LoD", m)
	}
	return size, m.LoD.Validate(m.Shape.At(0))
}

// String returns the type and shape, as in "float32[2, 3]".
func (m Meta) String() string { return m.DType.String() + "[" + m.Shape.String() + "]" }
