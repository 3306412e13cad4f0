package main

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/skiff/skiff/tensor"
)

const (
	side    = 28
	classes = 10
)

// set is images, uint8[rows, 1, side, side], and labels, uint8[rows].
type set struct{ images, labels *tensor.Tensor }

func readSet(folder, name string) (set, error) {
	images, err := readIDX(filepath.Join(folder, name+"-images-idx3-ubyte"), side, side)
	if err != nil {
		return set{}, err
	}
	labels, err := readIDX(filepath.Join(folder, name+"-labels-idx1-ubyte"))
	switch {
	case err != nil:
		return set{}, err
	case len(images) != len(labels)*side*side:
		return set{}, fmt.Errorf("the %s set has %d images, but %d labels", name, len(images)/(side*side), len(labels))
	case slices.Max(labels) >= classes:
		return set{}, fmt.Errorf("the %s set has the label %d, want 0 to %d", name, slices.Max(labels), classes-1)
	}
	return set{tensor.Of(images, -1, 1, side, side), tensor.Of(labels, -1)}, nil
}

// readIDX returns the bytes of the items, which have some dimensions, in path or path.gz.
func readIDX(path string, item ...int) ([]byte, error) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		f, err = os.Open(path + ".gz")
	}
	if err != nil {
		return nil, fmt.Errorf("%w (Debian's dataset-fashion-mnist has the files)", err)
	}
	defer f.Close()
	var r io.Reader = f
	if f.Name() != path {
		r, err = gzip.NewReader(f)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name(), err)
		}
	}
	data, err := decodeIDX(r, item)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Name(), err)
	}
	return data, nil
}

// decodeIDX reads a word with the type and the rank, a word for each dimension, and the data.
func decodeIDX(r io.Reader, item []int) ([]byte, error) {
	const ofBytes = 0x800
	header := make([]uint32, 2+len(item))
	if err := binary.Read(r, binary.BigEndian, header); err != nil {
		return nil, fmt.Errorf("reading its header: %w", err)
	}
	fits := slices.EqualFunc(header[2:], item, func(a uint32, b int) bool { return int64(a) == int64(b) })
	if !fits || header[0] != ofBytes+uint32(1+len(item)) || header[1] == 0 {
		return nil, fmt.Errorf("it is not an IDX file with some items of the shape %v, in bytes", item)
	}
	size := int64(header[1]) * int64(tensor.ShapeOf(item...).Size())
	data, err := io.ReadAll(io.LimitReader(r, size+1))
	if err == nil && int64(len(data)) != size {
		err = fmt.Errorf("its data does not have the %d bytes that its header gives", size)
	}
	return data, err
}
