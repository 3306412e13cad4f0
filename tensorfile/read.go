package tensorfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/format/safetensors"
	"github.com/skiff/skiff/internal/format/sniff"
	"github.com/skiff/skiff/tensor"
)

var (
	errTruncated = safetensors.ErrTruncated
	errUnknown   = errors.New("not a tensor file (" + formatNames + "), or one that is truncated")
)

// Read reads every tensor of a file, in any of the formats.
func Read(path string) (*File, error) {
	source, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return nil, err
	}
	var f *File
	switch {
	case info.IsDir():
		err = errors.New("a folder, not a tensor file")
	case info.Mode().IsRegular():
		f, err = decode(source, info.Size())
	default:
		f, err = Decode(source)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// Parse is [Read] for a file in memory. It does not keep data.
func Parse(data []byte) (*File, error) { return decode(bytes.NewReader(data), int64(len(data))) }

// Decode is [Read] for a stream, all of which it holds in memory meanwhile.
func Decode(r io.Reader) (*File, error) {
	limit := int(memory.DefaultBudget()) / 3 // the pieces, their join and the tensors
	data, err := io.ReadAll(io.LimitReader(r, int64(limit)+1))
	if err != nil {
		return nil, err
	}
	if len(data) > limit {
		return nil, fmt.Errorf("the stream is over the memory limit of %s", memory.Format(limit))
	}
	return Parse(data)
}

func decode(r io.ReaderAt, size int64) (_ *File, err error) {
	defer memory.Catch(&err)
	head := make([]byte, min(size, sniff.HeadSize))
	if err := readFull(io.NewSectionReader(r, 0, size), head); err != nil {
		return nil, err
	}
	if err := sniff.NotData(head); err != nil {
		return nil, err
	}
	left := budget(memory.DefaultBudget())
	switch {
	case startsLike(head, npyMagic):
		t, err := readNPY(io.NewSectionReader(r, 0, size), size, &left)
		if err != nil {
			return nil, err
		}
		return &File{Tensors: []Named{{Tensor: t}}}, nil
	case safetensors.Is(head): // before .npz, since its first bytes are any number
		return readSafetensors(r, size, &left)
	case startsLike(head, "PK\x03\x04"), startsLike(head, "PK\x05\x06"):
		return readNPZ(r, size, &left)
	}
	file, err := readPB(r, size, head[0])
	if err != nil {
		return nil, cmp.Or(safetensors.CheckHeaderSize(head), err)
	}
	return file, nil
}

// startsLike accepts a file that ends inside the magic, too.
func startsLike(head []byte, magic string) bool {
	start := head[:min(len(head), len(magic))]
	return strings.HasPrefix(magic, string(start))
}

func readFull(r io.Reader, dst []byte) error {
	_, err := io.ReadFull(r, dst)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errTruncated
	}
	return err
}

// budget is the memory that is left for one file.
type budget int

func (b *budget) take(bytes int) error {
	if err := memory.Budget(*b).Check(bytes); err != nil {
		return err
	}
	*b -= budget(bytes)
	return nil
}

// read returns the next size bytes, in aligned memory.
func (b *budget) read(r io.Reader, meta tensor.Meta, size int) ([]byte, error) {
	if err := b.take(size); err != nil {
		return nil, fmt.Errorf("%v %w", meta, err)
	}
	data := memory.Raw(size)
	if err := readFull(r, data); err != nil {
		return nil, err
	}
	if meta.DType == tensor.Bool {
		for i, value := range data {
			data[i] = min(value, 1) // Go's operators are wrong for any other byte
		}
	}
	return data, nil
}

func shapeOf(dims []int) (tensor.Shape, error) {
	if len(dims) > tensor.MaxRank {
		return tensor.Shape{}, fmt.Errorf("%d dimensions, but the limit is %d", len(dims), tensor.MaxRank)
	}
	return tensor.ShapeOf(dims...), nil
}
