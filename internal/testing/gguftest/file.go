// Package gguftest writes GGUF files for tests, sound or not, and converts tiny checkpoints to them.
package gguftest

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"github.com/skiff/skiff/internal/base/generic"
)

// Metadata has values of the types that a file can hold. An int is written as a uint32, and a float64 as it is.
type Metadata = map[string]any

// File is the contents of one.
type File struct {
	Version  uint32 // 3 if it is 0
	Metadata Metadata
	Tensors  []*Tensor
}

// Tensor is a weight. Its dimensions end with the length of a row.
type Tensor struct {
	Name string
	Type uint32
	Dims []int
	Data []byte
	// Misplaced is added to the offset that the header states.
	Misplaced int64
}

// With changes some metadata, and returns the file. A value of nil removes its key.
func (f *File) With(changes Metadata) *File {
	maps.Copy(f.Metadata, changes)
	maps.DeleteFunc(f.Metadata, func(_ string, value any) bool { return value == nil })
	return f
}

// Tensor returns the one with a name, which must be there.
func (f *File) Tensor(name string) *Tensor {
	return f.Tensors[slices.IndexFunc(f.Tensors, func(t *Tensor) bool { return t.Name == name })]
}

// Remove takes out some tensors.
func (f *File) Remove(names ...string) {
	f.Tensors = slices.DeleteFunc(f.Tensors, func(t *Tensor) bool { return slices.Contains(names, t.Name) })
}

// Bytes returns the file.
func (f *File) Bytes() []byte {
	alignment, _ := f.Metadata["general.alignment"].(int)
	pad := func(data []byte) []byte {
		return append(data, make([]byte, generic.RoundUp(len(data), cmp.Or(alignment, 32))-len(data))...)
	}
	header := appendAll([]byte("GGUF"), cmp.Or(f.Version, 3), uint64(len(f.Tensors)), uint64(len(f.Metadata)))
	for _, key := range slices.Sorted(maps.Keys(f.Metadata)) {
		value := f.Metadata[key]
		header = appendAll(header, key, typeOf(reflect.TypeOf(value)), value)
	}
	var data []byte
	for _, t := range f.Tensors {
		data = pad(data)
		header = appendAll(header, t.Name, uint32(len(t.Dims)))
		for _, length := range slices.Backward(t.Dims) {
			header = appendAll(header, uint64(length))
		}
		header = appendAll(header, t.Type, int64(len(data))+t.Misplaced)
		data = append(data, t.Data...)
	}
	return append(pad(header), data...)
}

// valueKinds are in the order of the numbers that a file has for them.
var valueKinds = []reflect.Kind{
	reflect.Uint8, reflect.Int8, reflect.Uint16, reflect.Int16, reflect.Uint32, reflect.Int32, reflect.Float32,
	reflect.Bool, reflect.String, reflect.Slice, reflect.Uint64, reflect.Int64, reflect.Float64,
}

func typeOf(t reflect.Type) uint32 {
	return uint32(slices.Index(valueKinds, generic.Pick(t.Kind() == reflect.Int, reflect.Uint32, t.Kind())))
}

func appendAll(data []byte, values ...any) []byte {
	for _, value := range values {
		switch v := reflect.ValueOf(value); v.Kind() {
		case reflect.Int:
			data = appendAll(data, uint32(v.Int()))
		case reflect.String:
			data = append(appendAll(data, uint64(v.Len())), v.String()...)
		case reflect.Slice:
			data = appendAll(data, typeOf(v.Type().Elem()), uint64(v.Len()))
			for i := range v.Len() {
				data = appendAll(data, v.Index(i).Interface())
			}
		default:
			data, _ = binary.Append(data, binary.LittleEndian, value) // it has a fixed size
		}
	}
	return data
}

// Split returns the file in some parts, by their names. Only the first has the model's metadata.
func (f *File) Split(stem string, count int) map[string]string {
	parts := map[string]string{}
	for i := range count {
		part := File{Metadata: Metadata{}, Tensors: f.Tensors[i*len(f.Tensors)/count : (i+1)*len(f.Tensors)/count]}
		if i == 0 {
			part.Metadata = maps.Clone(f.Metadata)
		}
		part.With(Metadata{
			"split.no": uint16(i), "split.count": uint16(count), "split.tensors.count": int32(len(f.Tensors)),
		})
		parts[fmt.Sprintf("%s-%05d-of-%05d.gguf", stem, i+1, count)] = string(part.Bytes())
	}
	return parts
}

// Save writes the file as model.gguf in a temporary folder, and returns its path.
func (f *File) Save(t testing.TB) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.gguf")
	if err := os.WriteFile(path, f.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}
