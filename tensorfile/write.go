package tensorfile

import (
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/base/atomicfile"
	"github.com/skiff/skiff/internal/graph"
)

var encoders = map[Format]func(io.Writer, *File) error{
	NPY:         func(w io.Writer, f *File) error { return writeNPY(w, f.Tensors[0].Tensor) },
	NPZ:         writeNPZ,
	Safetensors: writeSafetensors,
	PB:          writePB,
}

// Write writes a file in the format that its extension names. If it fails, a
// file that was at path stays as it was. The tensors may be on any place.
func Write(path string, f *File) error {
	format, err := FormatOf(path)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(w io.Writer) error {
		if err := Encode(w, format, f); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

// Encode is [Write] to a stream.
func Encode(w io.Writer, format Format, f *File) error {
	encode := encoders[format]
	single := format == NPY || format == PB
	if encode == nil {
		return fmt.Errorf("format %q: want %s", format, formatNames)
	}
	if single && len(f.Tensors) != 1 {
		return fmt.Errorf("%s holds one tensor, not %d: use .npz or .safetensors", format, len(f.Tensors))
	}
	ready := &File{Metadata: f.Metadata}
	taken := map[string]bool{}
	for i, named := range f.Tensors {
		name := named.Name
		if name == "" && !single {
			name = fmt.Sprint("arr_", i)
		}
		if taken[name] {
			return fmt.Errorf("two tensors are named %q", name)
		}
		taken[name] = true
		if !single && (!utf8.ValidString(name) || strings.Contains(name, "\x00")) {
			return fmt.Errorf("the name %q is not text", name)
		}
		t, err := graph.HostTensor(named.Tensor)
		if err != nil {
			return fmt.Errorf("tensor %q: %w", name, err)
		}
		ready.Tensors = append(ready.Tensors, Named{name, t})
	}
	return encode(w, ready)
}
