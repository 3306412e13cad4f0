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
	entries := map[string]safetensors.Entry{}
	var end int64
	for _, named := range stored {
		t, start := named.Tensor, end
		dtype, ok := safetensors.Types[t.DType()]
		switch {
		case named.Name == safetensors.MetadataKey:
			return fmt.Errorf("safetensors reserves the name %q", safetensors.MetadataKey)
		case !ok:
			return fmt.Errorf("tensor %q: safetensors has no %v: use .npz or .pb", named.Name, t.DType())
		case t.DType().Bits() == 4 && t.Shape().Size()%2 != 0:
			return fmt.Errorf("tensor %q: %v ends inside a byte, which safetensors forbids", named.Name, t.Meta())
		}
		end += int64(len(t.Bytes()))
		entries[named.Name] = safetensors.Entry{
			DType: dtype, Shape: t.Shape().Dims(), Offsets: []int64{start, end},
		}
	}
	header := append(make([]byte, 8), '{')
	if len(f.Metadata) > 0 {
		header = appendMember(header, safetensors.MetadataKey, f.Metadata)
	}
	for _, named := range f.Tensors {
		header = appendMember(header, named.Name, entries[named.Name])
	}
	for header = append(header, '}'); len(header)%8 != 0; {
		header = append(header, ' ')
	}
	if len(header)-8 > safetensors.MaxHeader {
		return fmt.Errorf("the safetensors header has %d bytes, but the limit is %d", len(header)-8, safetensors.MaxHeader)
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
