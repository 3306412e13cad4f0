// Package safetensors reads the header of a safetensors file, which says where
// each tensor is.
package safetensors

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/skiff/skiff/tensor"
)

const (
	// MaxHeader is the reference implementation's limit, in bytes.
	MaxHeader = 100_000_000
	// MetadataKey is the one member of the header that is not a tensor.
	MetadataKey = "__metadata__"
)

// ErrTruncated is the error for a file that ends too soon.
var ErrTruncated = errors.New("the file is truncated")

// Types has the format's name for each element type that it has.
var Types = map[tensor.DType]string{
	tensor.Bool: "BOOL", tensor.Complex64: "C64",
	tensor.Float16: "F16", tensor.BFloat16: "BF16", tensor.Float32: "F32", tensor.Float64: "F64",
	tensor.Int8: "I8", tensor.Int16: "I16", tensor.Int32: "I32", tensor.Int64: "I64",
	tensor.Uint8: "U8", tensor.Uint16: "U16", tensor.Uint32: "U32", tensor.Uint64: "U64",
	tensor.Float8E4M3FN: "F8_E4M3", tensor.Float8E4M3FNUZ: "F8_E4M3FNUZ",
	tensor.Float8E5M2: "F8_E5M2", tensor.Float8E5M2FNUZ: "F8_E5M2FNUZ",
	tensor.Float8E8M0: "F8_E8M0", tensor.Float4E2M1: "F4",
}

// Entry is one tensor in the header.
type Entry struct {
	DType   string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"` // from the end of the header

	Name string      `json:"-"`
	Meta tensor.Meta `json:"-"`
}

// Header is a file's table of contents, checked against its size.
type Header struct {
	Entries  []*Entry
	Metadata map[string]string
	// End is where the data starts.
	End int64
}

// Is reports whether a file starts as safetensors do.
func Is(head []byte) bool {
	return len(head) > 8 && head[8] == '{' && binary.LittleEndian.Uint64(head) <= MaxHeader
}

// CheckHeaderSize returns an error if a file begins as one whose header is too large, so that [Is] does not hold.
func CheckHeaderSize(head []byte) error {
	if len(head) <= 8 || head[8] != '{' {
		return nil
	}
	if size := binary.LittleEndian.Uint64(head); MaxHeader < size && size <= math.MaxUint32 {
		return fmt.Errorf("the safetensors header has %d bytes, but the limit is %d", size, MaxHeader)
	}
	return nil
}

// ReadHeader reads the header of a file of which Is holds.
func ReadHeader(r io.ReaderAt, size int64) (*Header, error) {
	var length [8]byte
	if n, err := r.ReadAt(length[:], 0); n < len(length) {
		return nil, err
	}
	end := 8 + int64(binary.LittleEndian.Uint32(length[:]))
	if end > size {
		return nil, fmt.Errorf("%w: the header needs %d bytes, but the file has %d", ErrTruncated, end, size)
	}
	entries, metadata, err := parse(io.NewSectionReader(r, 8, end-8))
	if err != nil {
		return nil, fmt.Errorf("safetensors header: %w", err)
	}
	if err := checkCoverage(entries, size-end); err != nil {
		return nil, err
	}
	return &Header{Entries: entries, Metadata: metadata, End: end}, nil
}

// Data returns the tensor's bytes within its file.
func (h *Header) Data(r io.ReaderAt, e *Entry) *io.SectionReader {
	return io.NewSectionReader(r, h.End+e.Offsets[0], e.Offsets[1]-e.Offsets[0])
}

// parse goes by tokens, since a map would lose the order.
func parse(r io.Reader) (entries []*Entry, metadata map[string]string, err error) {
	header := json.NewDecoder(r)
	if _, err := header.Token(); err != nil {
		return nil, nil, err
	}
	taken := map[string]bool{}
	for header.More() {
		key, err := header.Token()
		if err != nil {
			return nil, nil, err
		}
		name, _ := key.(string)
		if taken[name] {
			return nil, nil, fmt.Errorf("two tensors are named %q", name)
		}
		taken[name] = true
		if name == MetadataKey {
			err = header.Decode(&metadata)
		} else {
			e := &Entry{Name: name}
			err = header.Decode(e)
			if err == nil {
				err = e.resolve()
			}
			entries = append(entries, e)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("%q: %w", name, err)
		}
	}
	if _, err := header.Token(); err != nil {
		return nil, nil, fmt.Errorf("the JSON is not closed: %w", err)
	}
	if _, err := header.Token(); !errors.Is(err, io.EOF) {
		return nil, nil, errors.New("something other than spaces follows the JSON")
	}
	return entries, metadata, nil
}

func (e *Entry) resolve() error {
	if e.Shape == nil || len(e.Offsets) != 2 || e.Offsets[0] < 0 || e.Offsets[1] < e.Offsets[0] {
		return errors.New("want a shape, and two data_offsets in order")
	}
	for dtype, name := range Types {
		if name == e.DType {
			e.Meta.DType = dtype
		}
	}
	if e.Meta.DType == tensor.Invalid {
		return fmt.Errorf("the type %.20q is not supported", e.DType)
	}
	if len(e.Shape) > tensor.MaxRank {
		return fmt.Errorf("%d dimensions, but the limit is %d", len(e.Shape), tensor.MaxRank)
	}
	e.Meta.Shape = tensor.ShapeOf(e.Shape...)
	size, err := e.Meta.ByteSize()
	if stored := e.Offsets[1] - e.Offsets[0]; err == nil && stored != int64(size) {
		return fmt.Errorf("%v needs %d bytes, but has %d", e.Meta, size, stored)
	}
	return err
}

// checkCoverage holds the format's rule that each byte of data is in one tensor.
func checkCoverage(entries []*Entry, size int64) error {
	var end int64
	byOffset := func(a, b *Entry) int { return slices.Compare(a.Offsets, b.Offsets) }
	for _, e := range slices.SortedFunc(slices.Values(entries), byOffset) {
		if e.Offsets[0] != end {
			return fmt.Errorf("tensor %q starts at byte %d, want %d: tensors overlap or leave a gap",
				e.Name, e.Offsets[0], end)
		}
		end = e.Offsets[1]
	}
	switch {
	case end > size:
		return fmt.Errorf("%w: the tensors need %d bytes, but have %d", ErrTruncated, end, size)
	case end < size:
		return fmt.Errorf("%d bytes follow the last tensor", size-end)
	}
	return nil
}
