package onnxout

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/skiff/skiff/internal/base/atomicfile"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

const (
	// maxInline is the largest message that protobuf's readers take.
	maxInline = 1<<31 - 1
	// Smaller weights stay in the model's file, where shape inference can read them.
	leastExternal = 1 << 10
	// Runtimes can map the weights that start on a page.
	pageSize = 4 << 10
)

// piece is some bytes of a file, and then the elements of a weight if it has one.
type piece struct {
	head   message
	weight value
}

func byteSize(v value) int64 {
	if v == nil || v.DType == tensor.String {
		return 0
	}
	size, err := v.Meta().ByteSize()
	graph.Check(err)
	return int64(size)
}

func sizeOf(pieces []piece) (size int64) {
	for _, p := range pieces {
		size += int64(len(p.head)) + byteSize(p.weight)
	}
	return size
}

func (e *exporter) save(ctx context.Context, path string, inlineLimit int64) error {
	model, _ := e.layOut("")
	if sizeOf(model) > inlineLimit {
		// The data is named for its contents, so it never replaces what another
		// model reads, be that the source or what is at path until the last step.
		_, data := e.layOut("data")
		digest := sha256.New()
		if err := e.stream(ctx, digest, data); err != nil {
			return err
		}
		dataPath := fmt.Sprintf("%s.%x.data", path, digest.Sum(nil)[:8])
		model, _ = e.layOut(filepath.Base(dataPath))
		if sizeOf(model) > maxInline {
			return errors.New("the model is over ONNX's limit of 2 GB even without its weights")
		}
		if err := atomicfile.Write(dataPath, func(w io.Writer) error { return e.stream(ctx, w, data) }); err != nil {
			return err
		}
	}
	return atomicfile.Write(path, func(w io.Writer) error { return e.stream(ctx, w, model) })
}

// layOut returns the model's file and, if it is given a name, that of the weights.
func (e *exporter) layOut(dataName string) (model, data []piece) {
	model = []piece{{head: e.main.encode("main")}}
	var offset int64
	for _, w := range e.weights {
		var head message
		for _, d := range w.value.Dims {
			head = head.int(1, d.Int64())
		}
		p := piece{head: head.int(2, onnxpb.ElemTypeOf(w.value.DType)).text(8, w.name)}
		size := byteSize(w.value)
		switch {
		case w.value.DType == tensor.String:
			for _, s := range w.value.Constant.Load(e.budget).Strings {
				p.head = p.head.text(6, s)
			}
		case dataName != "" && size >= leastExternal:
			gap := -offset & (pageSize - 1)
			p.head = p.head.external(dataName, offset+gap, size)
			data = append(data, piece{make(message, gap), w.value})
			offset += gap + size
		default:
			p = piece{p.head.open(9, size), w.value}
		}
		p.head = append(message{}.open(5, sizeOf([]piece{p})), p.head...)
		model = append(model, p)
	}
	header := piece{head: e.header().open(7, sizeOf(model))}
	return slices.Insert(model, 0, header), data
}

// external adds the fields of a TensorProto whose elements are in another file.
func (m message) external(location string, offset, length int64) message {
	m = m.entry(13, "location", location)
	m = m.entry(13, "offset", fmt.Sprint(offset))
	m = m.entry(13, "length", fmt.Sprint(length))
	return m.int(14, 1)
}

// stream passes the weights through one buffer, a band at a time.
func (e *exporter) stream(ctx context.Context, w io.Writer, pieces []piece) (err error) {
	defer graph.Catch(&err)
	put := func(part []byte) {
		_, err := w.Write(part)
		graph.Check(cmp.Or(err, ctx.Err()))
	}
	var buffer []byte
	for _, p := range pieces {
		put(p.head)
		if p.weight != nil {
			p.weight.Constant.BorrowRows(&buffer, e.budget, func(_ int, band *graph.Array) { put(band.Bytes) })
		}
	}
	return nil
}
