package gguf

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
)

// File is one of a model's files.
type File interface {
	io.ReaderAt
	Size() int64
}

// split is what a file says of its place among the parts of a model.
type split struct {
	Index   int `gguf:"split.no"` // from 0
	Count   int `gguf:"split.count"`
	Tensors int `gguf:"split.tensors.count"` // in all the parts
}

// Open returns the header of the model that a file is, or is any part of. It has the metadata of the first
// part and the tensors of all, which can then be read. The other parts are found beside the file, by its name.
func Open(file File, name string, openBeside func(name string) (File, error)) (*Header, error) {
	given, place, err := openPart(file)
	if err != nil {
		return nil, err
	}
	if place.Count <= 1 {
		return given, given.checkNames()
	}
	names := Parts(name)
	if len(names) != place.Count || names[place.Index] != name {
		return nil, fmt.Errorf("it is part %d of %d: load it from a folder with the others, under a name that ends %s",
			place.Index+1, place.Count, partName("", place.Index, place.Count))
	}
	whole := &Header{}
	for index, name := range names {
		part := given
		if index != place.Index {
			part, err = openOtherPart(openBeside, name, split{index, place.Count, place.Tensors})
		}
		if err != nil {
			return nil, fmt.Errorf("its part %s: %w", name, err)
		}
		if index == 0 {
			whole.Version, whole.Metadata = part.Version, part.Metadata
		}
		whole.Tensors = append(whole.Tensors, part.Tensors...)
		if len(whole.Tensors) > maxTensors {
			return nil, fmt.Errorf("its parts are over the limit of %d tensors", maxTensors)
		}
	}
	if len(whole.Tensors) != place.Tensors {
		return nil, fmt.Errorf("its parts have %d tensors, but split.tensors.count is %d",
			len(whole.Tensors), place.Tensors)
	}
	return whole, whole.checkNames()
}

func openPart(file File) (*Header, split, error) {
	var place split
	h, err := ReadHeader(io.NewSectionReader(file, 0, file.Size()), file.Size())
	if err != nil {
		return nil, place, err
	}
	for _, t := range h.Tensors {
		t.file = file
	}
	if err := h.Metadata.Decode(&place); err != nil {
		return nil, place, err
	}
	if place.Count > 1 && (place.Index < 0 || place.Index >= place.Count) {
		return nil, place, fmt.Errorf("split.no is %d, but split.count is %d", place.Index, place.Count)
	}
	return h, place, nil
}

func openOtherPart(open func(name string) (File, error), name string, want split) (*Header, error) {
	file, err := open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New("the file is missing")
	}
	if err != nil {
		return nil, err
	}
	h, place, err := openPart(file)
	if err == nil && place != want {
		err = fmt.Errorf("it says that it is part %d of %d with %d tensors, want part %d of %d with %d",
			place.Index+1, place.Count, place.Tensors, want.Index+1, want.Count, want.Tensors)
	}
	return h, err
}

func (h *Header) checkNames() error {
	seen := make(map[string]bool, len(h.Tensors))
	for _, t := range h.Tensors {
		if seen[t.Name] {
			return fmt.Errorf("the tensor %.80q is there twice", t.Name)
		}
		seen[t.Name] = true
	}
	return nil
}
