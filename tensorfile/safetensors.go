package tensorfile

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	"github.com/skiff/skiff/internal/format/safetensors"
	"github.com/skiff/skiff/tensor"
)

func readSafetensors(r io.ReaderAt, size int64, left *budget) (*File, error) {
	header, err := safetensors.ReadHeader(r, size)
	if err != nil {
		return nil, err
	}
	if size-header.End > int64(*left) {
		return nil, fmt.Errorf("the tensors take %d bytes, over the memory limit of %d", size-header.End, *left)
	}
	f := &File{Metadata: header.Metadata}
	for _, e := range header.Entries {
		section := header.Data(r, e)
		data, err := left.read(section, e.Meta, int(section.Size()))
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", e.Name, err)
		}
		t, err := tensor.FromBytes(e.Meta, data)
		if err != nil {
			return nil, fmt.Errorf("tensor %q: %w", e.Name, err)
		}
		f.Tensors = append(f.Tensors, Named{e.Name, t})
	}
	return f, nil
}

// writeSafetensors keeps the caller's order in the header. The data has the
// widest types first, so that a reader that maps the file finds each aligned.
func writeSafetensors(w io.Writer, f *File) error {
	stored := slices.SortedStableFunc(slices.Values(f.Tensors), func(a, b Named) int {
		return cmp.Compare(b.Tensor.DType().Bits(), a.Tensor.DType().Bits())
	})
	entries, err := layOutEntries(stored)
	if err != nil {
		return err
	}
	header, err := encodeSafetensorsHeader(f, entries)
	if err != nil {
		return err
	}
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

// layOutEntries describes tensors whose data lies end to end, by their names.
func layOutEntries(stored []Named) (map[string]safetensors.Entry, error) {
	entries := map[string]safetensors.Entry{}
	var start int64
	for _, named := range stored {
		t := named.Tensor
		dtype, ok := safetensors.Types[t.DType()]
		switch {
		case named.Name == safetensors.MetadataKey:
			return nil, fmt.Errorf("safetensors reserves the name %q", safetensors.MetadataKey)
		case !ok:
			return nil, fmt.Errorf("tensor %q: safetensors has no %v: use .npz or .pb", named.Name, t.DType())
		case t.DType().Bits() == 4 && t.Shape().Size()%2 != 0:
			return nil, fmt.Errorf("tensor %q: %v ends inside a byte, which safetensors forbids", named.Name, t.Meta())
		}
		end := start + int64(len(t.Bytes()))
		entries[named.Name] = safetensors.Entry{DType: dtype, Shape: t.Shape().Dims(), Offsets: []int64{start, end}}
		start = end
	}
	return entries, nil
}

func encodeSafetensorsHeader(f *File, entries map[string]safetensors.Entry) ([]byte, error) {
	const lengthBytes = 8
	header := append(make([]byte, lengthBytes), '{')
	if len(f.Metadata) > 0 {
		header = appendMember(header, safetensors.MetadataKey, f.Metadata)
	}
	for _, named := range f.Tensors {
		header = appendMember(header, named.Name, entries[named.Name])
	}
	header = append(header, '}')
	for len(header)%8 != 0 {
		header = append(header, ' ')
	}
	length := len(header) - lengthBytes
	if length > safetensors.MaxHeader {
		return nil, fmt.Errorf("the safetensors header has %d bytes, but the limit is %d",
			length, safetensors.MaxHeader)
	}
	binary.LittleEndian.PutUint64(header, uint64(length))
	return header, nil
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
