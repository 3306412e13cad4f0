package paddlefile

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

const (
	maxLevels   = 64
	maxDescSize = 1 << 10
)

// ErrTruncated is the error for weights that end too soon.
var ErrTruncated = errors.New("the file is truncated")

// Record is a tensor in a file of weights. Its elements are from Start up to End,
// where the next record begins.
type Record struct {
	DType      tensor.DType
	Dims       []int
	Start, End int64
}

// IsWeights reports whether a file that starts with head starts with a record
// that has no LoD.
func IsWeights(head []byte) bool {
	return len(head) > 20 && [16]byte(head) == [16]byte{} && head[16] > 0 && head[20] == 0x08
}

// ReadRecord reads the head of the record at an offset, and checks that the file
// has all its elements.
func ReadRecord(file io.ReaderAt, size, offset int64) (_ Record, err error) {
	defer graph.Catch(&err)
	pass := func(count uint64) {
		if count > uint64(size-offset) {
			graph.Check(ErrTruncated)
		}
		offset += int64(count)
	}
	take := func(count uint64) []byte {
		start := offset
		pass(count)
		data := make([]byte, count)
		_, err := io.ReadFull(io.NewSectionReader(file, start, int64(count)), data)
		graph.Check(err)
		return data
	}
	number := func(width, most uint64) uint64 {
		x := binary.LittleEndian.Uint64(append(take(width), 0, 0, 0, 0))
		if x > most {
			graph.Failf("there is no record of a tensor at byte %d", offset-int64(width))
		}
		return x
	}
	number(4, 0) // a version
	for range number(8, maxLevels) {
		pass(number(8, math.MaxUint64))
	}
	number(4, 0)
	description := take(number(4, maxDescSize))
	var v Var
	v.readTensorDesc(message(description))
	start := offset
	pass(uint64(v.Bytes()))
	return Record{DType: v.DType, Dims: v.Dims, Start: start, End: offset}, nil
}

// Bytes returns the size of a tensor's elements. It fails, with [graph.Failf], if
// the declaration does not give one.
func (v *Var) Bytes() int64 {
	if v.DType == tensor.Invalid || len(v.Dims) > tensor.MaxRank {
		graph.Failf("a tensor has an unknown element type, or over %d dimensions", tensor.MaxRank)
	}
	size := int64(v.DType.Bits() / 8)
	for _, d := range v.Dims {
		if d < 0 || d > 0 && size > math.MaxInt64/int64(d) {
			graph.Failf("a stored tensor cannot have the dimensions %s", graph.FormatDims(v.Dims))
		}
		size *= int64(d)
	}
	return size
}
