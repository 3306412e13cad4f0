// Package flat reads FlatBuffers where they lie in a file. It checks every
// offset before following it, and reports faults with [graph.Failf].
package flat

import (
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/skiff/skiff/internal/graph"
)

// ErrDamaged is the cause of every fault in a buffer's structure.
var ErrDamaged = errors.New("the file is cut short or damaged: download or convert it again")

const (
	pageSize = 4 << 10
	maxPages = 256
)

var le = binary.LittleEndian

type buffer struct {
	file  io.ReaderAt
	size  int64
	pages map[int64][]byte
	// credit is how many more bytes may be read. Tables can share a vector, so a
	// small file could otherwise ask for any amount of memory and time.
	credit int64
}

func (b *buffer) check(at, length int64) {
	if at < 0 || length < 0 || at > b.size-length {
		graph.Failf("want %d bytes at offset %d of %d: %w", length, at, b.size, ErrDamaged)
	}
}

func (b *buffer) spend(length int64) {
	b.credit -= length
	if b.credit < 0 {
		graph.Failf("its tables repeat the same data too often: %w", ErrDamaged)
	}
}

// read returns bytes that the caller must not change.
func (b *buffer) read(at, length int64) []byte {
	b.check(at, length)
	b.spend(length)
	start := at - at%pageSize
	if at+length > start+pageSize {
		return b.fetch(at, length)
	}
	if b.pages[start] == nil {
		if len(b.pages) == maxPages {
			clear(b.pages)
		}
		b.pages[start] = b.fetch(start, min(pageSize, b.size-start))
	}
	return b.pages[start][at-start:][:length]
}

func (b *buffer) fetch(at, length int64) []byte {
	data := make([]byte, length)
	if length > 0 {
		_, err := b.file.ReadAt(data, at)
		graph.Check(err)
	}
	return data
}

func (b *buffer) uint32(at int64) uint32 { return le.Uint32(b.read(at, 4)) }

func (b *buffer) follow(at int64) int64 { return at + int64(b.uint32(at)) }

func (b *buffer) table(at int64) Table {
	t := Table{b: b, at: at}
	vtable := at - int64(int32(b.uint32(at)))
	length := int64(le.Uint16(b.read(vtable, 2)))
	if length < 4 || length%2 != 0 {
		graph.Failf("the table at offset %d has no list of fields: %w", at, ErrDamaged)
	}
	t.fields = b.read(vtable+4, length-4)
	return t
}

func (b *buffer) vector(at int64, width int) Span {
	s := Span{Offset: at + 4, Length: int64(b.uint32(at)) * int64(width)}
	b.check(s.Offset, s.Length)
	return s
}

// Table is a record whose fields are known by their slots. The zero Table has none.
type Table struct {
	b      *buffer
	at     int64
	fields []byte
}

// Span is a run of a file's bytes.
type Span struct{ Offset, Length int64 }

// Root returns the first table of a file. The tables of one file serve one goroutine.
func Root(file io.ReaderAt, size int64) Table {
	b := &buffer{file: file, size: size, pages: map[int64][]byte{}, credit: 8*size + 16<<20}
	return b.table(b.follow(0))
}

// Exists reports whether t is in the file.
func (t Table) Exists() bool { return t.b != nil }

// Has reports whether a field is stored.
func (t Table) Has(slot int) bool { return 2*slot < len(t.fields) && le.Uint16(t.fields[2*slot:]) != 0 }

func (t Table) field(slot int) int64 { return t.at + int64(le.Uint16(t.fields[2*slot:])) }

// Int returns an int32.
func (t Table) Int(slot, fallback int) int {
	if !t.Has(slot) {
		return fallback
	}
	return int(int32(t.b.uint32(t.field(slot))))
}

// Byte returns an int8 or a boolean.
func (t Table) Byte(slot, fallback int) int {
	if !t.Has(slot) {
		return fallback
	}
	return int(int8(t.b.read(t.field(slot), 1)[0]))
}

// Float returns a float32.
func (t Table) Float(slot int, fallback float32) float32 {
	if !t.Has(slot) {
		return fallback
	}
	return math.Float32frombits(t.b.uint32(t.field(slot)))
}

// Table returns a table within t.
func (t Table) Table(slot int) Table {
	if !t.Has(slot) {
		return Table{}
	}
	return t.b.table(t.b.follow(t.field(slot)))
}

// Span returns where a vector is, whose elements have some width, and reads none of them.
func (t Table) Span(slot, width int) Span {
	if !t.Has(slot) {
		return Span{}
	}
	return t.b.vector(t.b.follow(t.field(slot)), width)
}

// String returns a string.
func (t Table) String(slot int) string {
	if s := t.Span(slot, 1); s.Length > 0 {
		return string(t.b.read(s.Offset, s.Length))
	}
	return ""
}

// elements decodes a vector, given each element's bytes and its offset.
func elements[T any](t Table, slot, width int, decode func(data []byte, at int64) T) []T {
	s := t.Span(slot, width)
	if s.Length == 0 {
		return nil
	}
	data := t.b.read(s.Offset, s.Length)
	list := make([]T, len(data)/width)
	for i := range list {
		list[i] = decode(data[i*width:], s.Offset+int64(i*width))
	}
	return list
}

// Ints returns a vector of int32.
func (t Table) Ints(slot int) []int {
	return elements(t, slot, 4, func(data []byte, _ int64) int { return int(int32(le.Uint32(data))) })
}

// Longs returns a vector of int64.
func (t Table) Longs(slot int) []int64 {
	return elements(t, slot, 8, func(data []byte, _ int64) int64 { return int64(le.Uint64(data)) })
}

// Floats returns a vector of float32.
func (t Table) Floats(slot int) []float32 {
	return elements(t, slot, 4, func(data []byte, _ int64) float32 { return math.Float32frombits(le.Uint32(data)) })
}

// Tables returns a vector of tables.
func (t Table) Tables(slot int) []Table {
	return elements(t, slot, 4, func(data []byte, at int64) Table { return t.b.table(at + int64(le.Uint32(data))) })
}

// Strings returns a vector of strings.
func (t Table) Strings(slot int) []string {
	return elements(t, slot, 4, func(data []byte, at int64) string {
		s := t.b.vector(at+int64(le.Uint32(data)), 1)
		return string(t.b.read(s.Offset, s.Length))
	})
}
