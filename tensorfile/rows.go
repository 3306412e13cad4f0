package tensorfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/skiff/skiff/internal/base/atomicfile"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// WriteRows writes an .npy file whose number of rows is not known at first, in
// constant memory. It calls fill, which calls add with each batch of rows in
// turn. The first batch, which may have no rows, sets the type and the other
// dimensions; with no batch, the file holds float32[0]. If fill or any add
// fails, a file that was at path stays as it was.
func WriteRows(path string, fill func(add func(rows *tensor.Tensor) error) error) error {
	if format, _ := FormatOf(path); format != NPY {
		return fmt.Errorf("%s: want a name that ends in .npy", path)
	}
	return atomicfile.WriteFile(path, func(f *os.File) error {
		if _, err := f.Seek(0, io.SeekStart); err != nil {
			return fmt.Errorf("rows cannot be streamed to a pipe: %w", err)
		}
		w := &rowWriter{out: bufio.NewWriterSize(f, 1<<16)}
		var failure error
		add := func(rows *tensor.Tensor) error {
			if failure == nil {
				if err := w.add(rows); err != nil {
					failure = fmt.Errorf("%s: %w", path, err)
				}
			}
			return failure
		}
		if err := fill(add); err != nil {
			return err
		}
		if failure == nil && w.descr == "" {
			failure = add(tensor.Zeros(tensor.Float32, 0))
		}
		if failure != nil {
			return failure
		}
		if err := w.out.Flush(); err != nil {
			return err
		}
		_, err := f.WriteAt(encodeNPYHeader(w.descr, w.written.Shape), 0)
		return err
	})
}

type rowWriter struct {
	out     *bufio.Writer
	descr   string // empty until the first batch
	written tensor.Meta
}

func (w *rowWriter) add(rows *tensor.Tensor) error {
	rows, err := graph.HostTensor(rows)
	if err != nil {
		return err
	}
	shape := rows.Shape()
	switch {
	case shape.Rank() == 0:
		return errors.New("a scalar has no rows")
	case rows.DType() == tensor.String:
		return errors.New("strings cannot be streamed, since their width is not known at first")
	case w.descr == "":
		w.descr, err = npyDescr(rows.DType())
		if err != nil {
			return err
		}
		w.written = tensor.Meta{DType: rows.DType(), Shape: shape.With(0, 0)}
		if _, err := w.out.Write(encodeNPYHeader(w.descr, w.written.Shape)); err != nil {
			return err
		}
	}
	count := w.written.Shape.At(0)
	alike := rows.DType() == w.written.DType && shape.With(0, count) == w.written.Shape
	if !alike || shape.At(0) > math.MaxInt-count {
		return fmt.Errorf("cannot add %v to %v", rows.Meta(), w.written)
	}
	w.written.Shape = shape.With(0, count+shape.At(0))
	_, err = w.out.Write(rows.Bytes())
	return err
}
