package gguf

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
)

const (
	maxRank = 4
	// maxWeights, in one tensor, keeps its size in bytes far from overflowing.
	maxWeights = 1 << 48
	// leastTensorBytes are the length of its name, its rank, its type and its offset.
	leastTensorBytes = 8 + 4 + 4 + 8
)

// Tensor is a weight, and where its data is.
type Tensor struct {
	Name string
	Type Type
	// Dims end with the length of a row, as everywhere in Skiff. The file lists them the other way round.
	Dims []int
	// Bytes is the size of the data, or 0 for an unsupported type.
	Bytes int64

	offset uint64      // from the start of the data, and from that of the file once it is placed
	file   io.ReaderAt // set by Open
}

// ReadAt fills dst with the data from an offset on. Any number of goroutines may call it at once.
func (t *Tensor) ReadAt(dst []byte, offset int) error {
	if n, err := t.file.ReadAt(dst, int64(t.offset)+int64(offset)); n < len(dst) {
		return fmt.Errorf("read the tensor %q: %w", t.Name, err)
	}
	return nil
}

func (s *scanner) tensors(count int) []*Tensor {
	var tensors []*Tensor
	for range count {
		t := &Tensor{Name: strings.Clone(s.name())}
		if s.err != nil {
			break
		}
		weights := s.readDims(t)
		t.Type = Type(s.uint32())
		t.offset = s.uint64()
		s.setBytes(t, weights)
		if s.err != nil {
			s.err = fmt.Errorf("the tensor %.80q: %w", t.Name, s.err)
			break
		}
		tensors = append(tensors, t)
	}
	return tensors
}

// readDims returns their product.
func (s *scanner) readDims(t *Tensor) int64 {
	rank := s.uint32()
	if rank > maxRank {
		s.failf("it has %d dimensions, but the limit is %d", rank, maxRank)
		return 0
	}
	weights := uint64(1)
	for range rank {
		length := s.uint64()
		if length == 0 || length > math.MaxInt32 || length > maxWeights/weights {
			s.failf("it cannot have a dimension of %d", length)
			return 0
		}
		weights *= length
		t.Dims = slices.Insert(t.Dims, 0, int(length))
	}
	if rank == 0 {
		t.Dims = []int{1}
	}
	return int64(weights)
}

func (s *scanner) setBytes(t *Tensor, weights int64) {
	if s.err != nil || !t.Type.Supported() {
		return
	}
	blockWeights, blockBytes := t.Type.block()
	if row := t.Dims[len(t.Dims)-1]; row%blockWeights != 0 {
		s.failf("its rows of %d weights are not whole %v blocks of %d", row, t.Type, blockWeights)
	}
	t.Bytes = weights / int64(blockWeights) * int64(blockBytes)
}

// placeTensors makes sure that each tensor has a part of the file to itself.
func placeTensors(tensors []*Tensor, dataStart, fileSize, alignment int64) error {
	byOffset := func(a, b *Tensor) int { return cmp.Compare(a.offset, b.offset) }
	room := uint64(max(fileSize-dataStart, 0))
	var previous *Tensor
	for _, t := range slices.SortedStableFunc(slices.Values(tensors), byOffset) {
		switch {
		case t.offset > room || uint64(t.Bytes) > room-t.offset:
			return fmt.Errorf("the file is cut short or damaged: the tensor %.80q needs %d bytes at offset %d "+
				"of the data, which has %d", t.Name, t.Bytes, t.offset, room)
		case t.offset%uint64(alignment) != 0:
			return fmt.Errorf("the tensor %.80q has the offset %d, which is not a multiple of the alignment, %d",
				t.Name, t.offset, alignment)
		case previous != nil && previous.offset+uint64(previous.Bytes) > t.offset:
			return fmt.Errorf("the tensors %.80q and %.80q overlap", previous.Name, t.Name)
		}
		previous = t
	}
	for _, t := range tensors {
		t.offset += uint64(dataStart)
	}
	return nil
}
