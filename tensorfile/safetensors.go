package tensorfile

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/skiff/skiff/tensor"
)

const (
	maxSafetensorsHeader = 100_000_000 // the reference implementation's limit
	metadataKey          = "__metadata__"
)

var safetensorsTypes = map[tensor.DType]string{
	tensor.Bool: "BOOL", tensor.Complex64: "C64",
	tensor.Float16: "F16", tensor.BFloat16: "BF16", tensor.Float32: "F32", tensor.Float64: "F64",
	tensor.Int8: "I8", tensor.Int16: "I16", tensor.Int32: "I32", tensor.Int64: "I64",
	tensor.Uint8: "U8", tensor.Uint16: "U16", tensor.Uint32: "U32", tensor.Uint64: "U64",
	tensor.Float8E4M3FN: "F8_E4M3", tensor.Float8E4M3FNUZ: "F8_E4M3FNUZ",
	tensor.Float8E5M2: "F8_E5M2", tensor.Float8E5M2FNUZ: "F8_E5M2FNUZ",
	tensor.Float8E8M0: "F8_E8M0", tensor.Float4E2M1: "F4",
}

// safetensorsEntry is one tensor in the header. Offsets count from its end.
type safetensorsEntry struct {
	DType   string  `json:"dtype"`
	Shape   []int   `json:"shape"`
	Offsets []int64 `json:"data_offsets"`

	name string
	meta tensor.Meta
}

func isSafetensors(head []byte) bool {
	return len(head) > 8 && head[8] == '{' && binary.LittleEndian.Uint64(head) <= maxSafetensorsHeader
}

func readSafetensors(r io.ReaderAt, size int64, left *budget) (*File, error) {
	var length [8]byte
	if err := readFull(io.NewSectionReader(r, 0, size), length[:]); err != nil {
		return nil, err
	}
	start := 8 + int64(binary.LittleEndian.Uint32(length[:]))
	if start > size {
		return nil, fmt.Errorf("%w: the header needs %d bytes, but the file has %d", errTruncated, start, size)
	}
	entries, metadata, err := parseSafetensorsHeader(io.NewSectionReader(r, 8, start-8))
	if err != nil {
		return nil, fmt.Errorf("safetensors header: %w", err)
	}
	if err := checkCoverage(entries, size-start); err != nil {
		return nil, err
	}
	if size-start > int64(*left) {
		return nil, fmt.Errorf("the tensors take %d bytes, over the memory limit of %d", size-start, *left)
	}
	f := &File{Metadata: metadata}
	for _, e := range entries {
		bytes := e.Offsets[1] - e.Offsets[0]
		data, err := left.read(io.NewSectionReader(r, start+e.Offsets[0], bytes), e.meta, int(bytes))
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", e.name, err)
		}
		t, err := tensor.FromBytes(e.meta, data)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", e.name, err)
		}
		f.Tensors = append(f.Tensors, Named{e.name, t})
	}
	return f, nil
}

// parseSafetensorsHeader goes by tokens, since a map would lose the order.
func parseSafetensorsHeader(r io.Reader) (entries []*safetensorsEntry, metadata map[string]string, err error) {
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
		if name == metadataKey {
			err = header.Decode(&metadata)
		} else {
			e := &safetensorsEntry{name: name}
			if err = header.Decode(e); err == nil {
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

func (e *safetensorsEntry) resolve() (err error) {
	if e.Shape == nil || len(e.Offsets) != 2 || e.Offsets[0] < 0 || e.Offsets[1] < e.Offsets[0] {
		return errors.New("want a shape, and two data_offsets in order")
	}
	for dtype, name := range safetensorsTypes {
		if name == e.DType {
			e.meta.DType = dtype
		}
	}
	if e.meta.DType == tensor.Invalid {
		return fmt.Errorf("the type %.20q is not supported", e.DType)
	}
	if e.meta.Shape, err = shapeOf(e.Shape); err != nil {
		return err
	}
	size, err := e.meta.ByteSize()
	if stored := e.Offsets[1] - e.Offsets[0]; err == nil && stored != int64(size) {
		return fmt.Errorf("%v needs %d bytes, but has %d", e.meta, size, stored)
	}
	return err
}

// checkCoverage holds the format's rule that each byte of data is in one tensor.
func checkCoverage(entries []*safetensorsEntry, size int64) error {
	var end int64
	byOffset := func(a, b *safetensorsEntry) int { return slices.Compare(a.Offsets, b.Offsets) }
	for _, e := range slices.SortedFunc(slices.Values(entries), byOffset) {
		if e.Offsets[0] != end {
			return fmt.Errorf("tensor %q starts at byte %d, want %d: tensors overlap or leave a gap", e.name, e.Offsets[0], end)
		}
		end = e.Offsets[1]
	}
	switch {
	case end > size:
		return fmt.Errorf("%w: the tensors need %d bytes, but have %d", errTruncated, end, size)
	case end < size:
		return fmt.Errorf("%d bytes follow the last tensor", size-end)
	}
	return nil
}

// writeSafetensors keeps the caller's order in the header. The data has the
// widest types first, so that a reader that maps the file finds each aligned.
func writeSafetensors(w io.Writer, f *File) error {
	stored := slices.SortedStableFunc(slices.Values(f.Tensors), func(a, b Named) int {
		return cmp.Compare(b.Tensor.DType().Bits(), a.Tensor.DType().Bits())
	})
	entries := map[string]safetensorsEntry{}
	var end int64
	for _, named := range stored {
		t, start := named.Tensor, end
		dtype, ok := safetensorsTypes[t.DType()]
		switch {
		case named.Name == metadataKey:
			return fmt.Errorf("safetensors reserves the name %q", metadataKey)
		case !ok:
			return fmt.Errorf("tensor %q: safetensors has no %v: use .npz or .pb", named.Name, t.DType())
		case t.DType().Bits() == 4 && t.Shape().Size()%2 != 0:
			return fmt.Errorf("tensor %q: %v ends inside a byte, which safetensors forbids", named.Name, t.Meta())
		}
		end += int64(len(t.Bytes()))
		entries[named.Name] = safetensorsEntry{
			DType: dtype, Shape: t.Shape().Dims(), Offsets: []int64{start, end},
		}
	}
	header := append(make([]byte, 8), '{')
	if len(f.Metadata) > 0 {
		header = appendMember(header, metadataKey, f.Metadata)
	}
	for _, named := range f.Tensors {
		header = appendMember(header, named.Name, entries[named.Name])
	}
	for header = append(header, '}'); len(header)%8 != 0; {
		header = append(header, ' ')
	}
	if len(header)-8 > maxSafetensorsHeader {
		return fmt.Errorf("the safetensors header has %d bytes, but the limit is %d", len(header)-8, maxSafetensorsHeader)
	}
	binary.LittleEndian.PutUint64(header, uint64(len(header)-8))
	if _, err := w.Write(header); err != nil {
		return err
	}
	for _, named := range stored {
		if _, err := w.Write(named.Tensor.Bytes()); err != nil {
			return err
		}
	}
	return nil
}

func appendMember(object []byte, key string, value any) []byte {
	if object[len(object)-1] != '{' {
		object = append(object, ',')
	}
	// Strings and integers cannot fail.
	quoted, _ := json.Marshal(key)
	encoded, _ := json.Marshal(value)
	return fmt.Appendf(object, "%s:%s", quoted, encoded)
}
