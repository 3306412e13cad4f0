// Package tensorfile reads and writes tensors in NumPy's .npy and .npz files,
// in .safetensors files, and in ONNX's .pb files.
//
// [Read] tells the format from the content, and [Write] from the extension.
// What is read is row-major and in memory of its own, however it was stored.
// No format keeps a tensor's layout or LoD.
//
// Sizes are checked before anything is allocated. A file's tensors must fit in
// three quarters of the memory that the process may use, and an .npz may not
// expand to more than both 1 GiB and 200 times its size.
package tensorfile

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/skiff/skiff/tensor"
)

// File is the contents of a tensor file.
type File struct {
	// Tensors are in the file's order.
	Tensors []Named
	// Metadata is kept only by safetensors.
	Metadata map[string]string
}

// Named is a tensor and its name. The tensor of an .npy file has no name. In an
// .npz or a .safetensors file, one with no name is written as NumPy would name
// it: arr_0, arr_1 and so on, by its position.
type Named struct {
	Name   string
	Tensor *tensor.Tensor
}

// Get returns the tensor with a name, or nil.
func (f *File) Get(name string) *tensor.Tensor {
	for _, named := range f.Tensors {
		if named.Name == name {
			return named.Tensor
		}
	}
	return nil
}

// Format is a file format, named by its extension.
type Format string

const (
	// NPY holds one tensor, of a type that NumPy has.
	NPY Format = ".npy"
	// NPZ holds named tensors, of types that NumPy has.
	NPZ Format = ".npz"
	// Safetensors holds named tensors and metadata. It has no strings, no
	// complex128 and no integers narrower than a byte.
	Safetensors Format = ".safetensors"
	// PB is ONNX's TensorProto, and holds one named tensor of any type.
	PB Format = ".pb"
)

// FormatOf returns the format that [Write] would give a path. It lets a program
// refuse a name before it does the work.
func FormatOf(path string) (Format, error) {
	format := Format(strings.ToLower(filepath.Ext(path)))
	if encoders[format] == nil {
		return "", fmt.Errorf("%s: want a name that ends in %s", path, formatNames)
	}
	return format, nil
}

const formatNames = ".npy, .npz, .safetensors or .pb"
