package tiffpage

import (
	"io"
	"maps"
	"math"
	"math/bits"
	"slices"
)

// tags are those that a library is shown.
type tags map[uint16][]int

// headerSize is that of a TIFF header: the byte order, 42, and the offset of the directory.
const headerSize = 8

// rewritten is a TIFF file of one page. It has a new header and a new directory
// around the old file's bytes, which are not copied.
type rewritten struct {
	header, body, directory []byte
	reversed                bool // the body has the bits of each byte in reverse
}

// rewrite returns a file in which the page has other tags.
func (p Page) rewrite(t tags, jpegTables []byte) *io.SectionReader {
	r := rewritten{
		body: p.data[headerSize:],
		// FillOrder applies to the compressed bytes, except that JPEG has its own order.
		reversed: p.number(tagFillOrder, 1) == 2 && p.number(tagCompression, 0) != jpeg,
	}
	r.header = p.order.AppendUint16(slices.Clone(p.data[:2]), 42)
	r.header = p.order.AppendUint32(r.header, uint32(len(p.data)))

	fields := map[uint16]field{}
	for tag, numbers := range t {
		if len(numbers) > 0 {
			fields[tag] = p.field(numbers)
		}
	}
	if len(jpegTables) > 0 {
		fields[tagJPEGTables] = field{typeUndefined, jpegTables}
	}
	r.directory = p.directory(fields)
	return io.NewSectionReader(r, 0, int64(len(p.data))+int64(len(r.directory)))
}

type field struct {
	kind   uint16
	values []byte
}

func (f file) field(numbers []int) field {
	var values []byte
	if slices.Max(numbers) <= math.MaxUint16 {
		for _, n := range numbers {
			values = f.order.AppendUint16(values, uint16(n))
		}
		return field{typeShort, values}
	}
	for _, n := range numbers {
		values = f.order.AppendUint32(values, uint32(n))
	}
	return field{typeLong, values}
}

// directory returns one that is to follow the file's bytes, with its long values after it.
func (f file) directory(fields map[uint16]field) []byte {
	const countSize, entrySize, linkSize = 2, 12, 4
	longValuesAt := len(f.data) + countSize + entrySize*len(fields) + linkSize
	var longValues []byte
	out := f.order.AppendUint16(nil, uint16(len(fields)))
	for _, tag := range slices.Sorted(maps.Keys(fields)) {
		kind, values := fields[tag].kind, fields[tag].values
		out = f.order.AppendUint16(out, tag)
		out = f.order.AppendUint16(out, kind)
		out = f.order.AppendUint32(out, uint32(len(values)/typeSizes[kind]))
		var inline [4]byte
		if len(values) <= len(inline) {
			copy(inline[:], values)
		} else {
			f.order.PutUint32(inline[:], uint32(longValuesAt+len(longValues)))
			longValues = append(longValues, values...)
		}
		out = append(out, inline[:]...)
	}
	return slices.Concat(out, make([]byte, linkSize), longValues)
}

// ReadAt is part of [io.ReaderAt].
func (r rewritten) ReadAt(into []byte, at int64) (n int, err error) {
	const body = 1
	for i, part := range [...][]byte{r.header, r.body, r.directory} {
		if at >= int64(len(part)) {
			at -= int64(len(part))
			continue
		}
		end := n + copy(into[n:], part[at:])
		if i == body && r.reversed {
			for j := n; j < end; j++ {
				into[j] = bits.Reverse8(into[j])
			}
		}
		n = end
		at = 0
	}
	if n < len(into) {
		return n, io.EOF
	}
	return n, nil
}
