package onnxpb

import (
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skiff/skiff/internal/base/memory"
)

// ErrTruncated is wrapped by the error for a file that ends too soon.
var ErrTruncated = errors.New("the file is truncated")

const (
	// MaxDepth is how deeply messages may nest. A subgraph takes three levels.
	MaxDepth = 200

	windowSize = 4 << 10
	// The longest tag, and the longest varint after it.
	longestHead = 20
	// What a decoded message or string is charged, beyond its payload. Two bytes
	// of a file can ask for a whole struct.
	messageCost, stringCost = 512, 32
)

// decoder walks messages through a window on the file. Its first error sticks,
// and ends every loop over fields.
type decoder struct {
	file     io.ReaderAt
	size     int64
	window   []byte
	windowAt int64
	depth    int
	budget   int64
	err      error

	// Allocating each small thing on its own would take half of the time.
	text           strings.Builder
	names          slab[string]
	nodes          slab[Node]
	attributes     slab[Attribute]
	attributeLists slab[*Attribute]
}

// slab is the unused end of a block of values.
type slab[T any] []T

// clone is slices.Clone into the block, except that no values give nil.
func (s *slab[T]) clone(values ...T) []T {
	const blockSize = 112
	n := len(values)
	if n == 0 {
		return nil
	}
	if n > len(*s) {
		*s = make([]T, max(n, blockSize))
	}
	taken := (*s)[:n:n]
	*s = (*s)[n:]
	copy(taken, values)
	return taken
}

// field is one field of a message. A number is in value, and the bytes of any
// other field are from start up to end.
type field struct {
	number     protowire.Number
	wire       protowire.Type
	value      uint64
	start, end int64
}

// decode reads a whole file as one message.
func decode[T any](file io.ReaderAt, size int64, message func(*decoder, field) T) (T, error) {
	d := &decoder{file: file, size: size, window: make([]byte, 0, windowSize), budget: int64(memory.DefaultBudget())}
	value := message(d, field{wire: protowire.BytesType, end: size})
	if d.err != nil {
		var none T
		return none, d.err
	}
	return value, nil
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = err
	}
}

func (d *decoder) malformed(at int64, format string, args ...any) {
	d.fail(fmt.Errorf("not valid ONNX at byte %d: %s", at, fmt.Sprintf(format, args...)))
}

func (d *decoder) charge(bytes int64) bool {
	d.budget -= bytes
	if d.budget < 0 && d.err == nil {
		limit := memory.Format(int(memory.DefaultBudget()))
		d.fail(fmt.Errorf("decoding needs more than the memory limit of %s", limit))
	}
	return d.err == nil
}

// view returns up to windowSize bytes, which are valid until the next call.
func (d *decoder) view(start, end int64) []byte {
	if start < d.windowAt || end > d.windowAt+int64(len(d.window)) {
		d.windowAt = start
		d.window = d.window[:min(windowSize, d.size-start)]
		d.fail(readFull(d.file, d.window, start))
	}
	return d.window[start-d.windowAt : end-d.windowAt]
}

func readFull(file io.ReaderAt, dst []byte, offset int64) error {
	if len(dst) == 0 {
		return nil
	}
	n, err := file.ReadAt(dst, offset)
	switch {
	case n == len(dst):
		return nil
	case err == nil || errors.Is(err, io.EOF):
		return fmt.Errorf("%w: want %d bytes at offset %d, got %d", ErrTruncated, len(dst), offset, n)
	}
	return err
}

// fields calls visit with each field of a message.
func (d *decoder) fields(message field, visit func(field)) {
	if !d.expect(message, protowire.BytesType) || !d.charge(messageCost) {
		return
	}
	d.depth++
	if d.depth > MaxDepth {
		d.fail(fmt.Errorf("messages nest more than %d deep", MaxDepth))
	}
	for at := message.start; at < message.end && d.err == nil; {
		f := d.next(at, message.end)
		if d.err == nil {
			visit(f)
		}
		at = f.end
	}
	d.depth--
}

func (d *decoder) next(at, limit int64) (f field) {
	head := d.view(at, min(at+longestHead, limit))
	var tagSize, n int
	f.number, f.wire, tagSize = protowire.ConsumeTag(head)
	if tagSize < 0 {
		d.badNumber(at, tagSize)
		return f
	}
	head = head[tagSize:]
	switch f.wire {
	case protowire.VarintType, protowire.BytesType:
		f.value, n = protowire.ConsumeVarint(head)
	case protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(head)
		f.value = uint64(bits)
	case protowire.Fixed64Type:
		f.value, n = protowire.ConsumeFixed64(head)
	default:
		d.malformed(at, "unknown wire type %d", f.wire)
	}
	if n < 0 {
		d.badNumber(at, n)
		return f
	}
	f.start = at + int64(tagSize)
	f.end = f.start + int64(n)
	if f.wire != protowire.BytesType {
		return f
	}
	switch left := limit - f.end; {
	case f.value <= uint64(left):
		f.start = f.end
		f.end += int64(f.value)
	case d.depth == 1:
		missing := f.value - uint64(left)
		d.fail(fmt.Errorf("%w: it has %d bytes, and at least %d more should follow", ErrTruncated, d.size, missing))
	default:
		d.malformed(at, "a field of %d bytes runs past the end of its message", f.value)
	}
	return f
}

func (d *decoder) badNumber(at int64, code int) {
	if d.depth == 1 && errors.Is(protowire.ParseError(code), io.ErrUnexpectedEOF) {
		d.fail(fmt.Errorf("%w: it ends inside a field, after %d bytes", ErrTruncated, d.size))
	}
	d.malformed(at, "a malformed tag or number")
}

func (d *decoder) expect(f field, wire protowire.Type) bool {
	if f.wire != wire {
		d.malformed(f.start, "field %d has wire type %d, want %d", f.number, f.wire, wire)
	}
	return d.err == nil
}

func (d *decoder) int(f field) int64 {
	d.expect(f, protowire.VarintType)
	return int64(f.value)
}

func (d *decoder) float(f field) float32 {
	d.expect(f, protowire.Fixed32Type)
	return math.Float32frombits(uint32(f.value))
}

// bytes returns a field's bytes, which are valid until the next read.
func (d *decoder) bytes(f field) []byte {
	if !d.expect(f, protowire.BytesType) || !d.charge(f.end-f.start+stringCost) {
		return nil
	}
	if f.end-f.start <= windowSize {
		return d.view(f.start, f.end)
	}
	data := memory.Raw(int(f.end - f.start))
	d.fail(readFull(d.file, data, f.start))
	return data
}

func (d *decoder) string(f field) string {
	data := d.bytes(f)
	if len(data) > windowSize/16 {
		return string(data)
	}
	if d.text.Cap()-d.text.Len() < len(data) {
		d.text.Reset()
		d.text.Grow(windowSize)
	}
	start := d.text.Len()
	d.text.Write(data)
	return d.text.String()[start:]
}

// ints appends a repeated varint field, packed or not.
func (d *decoder) ints(list []int64, f field) []int64 {
	const cost = 16 // a number, and the slack of a growing slice
	if f.wire != protowire.BytesType {
		d.charge(cost)
		return append(list, d.int(f))
	}
	for data := d.bytes(f); len(data) > 0 && d.charge(cost); {
		value, n := protowire.ConsumeVarint(data)
		if n < 0 {
			d.malformed(f.start, "a malformed number in a list")
			break
		}
		list = append(list, int64(value))
		data = data[n:]
	}
	return list
}

// fixed appends the bytes of a repeated fixed-width field, packed or not.
func (d *decoder) fixed(list []byte, f field, width int64) []byte {
	switch {
	case f.wire == protowire.BytesType && (f.end-f.start)%width == 0:
		return append(list, d.bytes(f)...)
	case f.wire == protowire.Fixed32Type && width == 4, f.wire == protowire.Fixed64Type && width == 8:
		d.charge(2 * width)
		return append(list, d.view(f.start, f.end)...)
	}
	d.malformed(f.start, "field %d is not a list of %d-byte numbers", f.number, width)
	return list
}
