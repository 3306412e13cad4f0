package onnxpb

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"path"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skiff/skiff/tensor"
)

// Payloads up to this size are read with the graph.
const eagerBytes = 4 << 10

// The fields of a TensorProto that hold elements.
const (
	floatData  protowire.Number = 4
	int32Data  protowire.Number = 5
	stringData protowire.Number = 6
	int64Data  protowire.Number = 7
	rawData    protowire.Number = 9
	doubleData protowire.Number = 10
	uint64Data protowire.Number = 11
)

// payload gathers a tensor's elements, which may come before its type and in
// any number of pieces.
type payload struct {
	source  protowire.Number
	mixed   bool
	skipped field // stands for data, if it is the only piece so far and is large
	data    []byte
	ints    []int64
	strings []string
}

func (d *decoder) tensor(message field) *Tensor {
	t := &Tensor{}
	var (
		p         payload
		dims      []int64
		elemType  int64
		keys      []Entry
		segmented bool
	)
	d.fields(message, func(f field) {
		switch f.number {
		case 1:
			dims = d.ints(dims, f)
		case 2:
			elemType = d.int(f)
		case 3:
			segmented = true
		case 8:
			t.Name = d.string(f)
		case 13:
			keys = append(keys, d.entry(f))
		case 14:
			if d.int(f) == 1 {
				t.Storage = External
			}
		case floatData, int32Data, stringData, int64Data, rawData, doubleData, uint64Data:
			d.piece(&p, f)
		}
	})
	var typeErr, shapeErr error
	t.dtype, typeErr = DTypeOf(elemType)
	t.shape, shapeErr = shapeOf(dims)
	size, sizeErr := tensor.Meta{DType: t.dtype, Shape: t.shape}.ByteSize()
	t.err = cmp.Or(typeErr, shapeErr, sizeErr)
	switch {
	case t.err != nil:
	case segmented:
		t.err = errors.New("tensors that are split into segments are not supported")
	case t.Storage == External:
		t.err = t.locate(keys, int64(size))
	default:
		t.err = t.adopt(&p, int64(size))
	}
	return t
}

func (d *decoder) piece(p *payload, f field) {
	if f.start == f.end && f.number != stringData {
		return
	}
	p.mixed = p.mixed || p.source != 0 && p.source != f.number
	p.source = f.number
	switch f.number {
	case stringData:
		p.strings = append(p.strings, d.string(f))
	case int32Data, int64Data, uint64Data:
		p.ints = d.ints(p.ints, f)
	case rawData:
		// It is not a list: the last one wins.
		p.data = nil
		p.skipped = field{}
		d.bytePiece(p, f, 1)
	case floatData:
		d.bytePiece(p, f, 4)
	case doubleData:
		d.bytePiece(p, f, 8)
	}
}

func (d *decoder) bytePiece(p *payload, f field, width int64) {
	if p.skipped.number != 0 {
		p.data = d.fixed(nil, p.skipped, 1)
		p.skipped = field{}
	}
	if len(p.data) == 0 && f.end-f.start > eagerBytes {
		p.skipped = f
		return
	}
	p.data = d.fixed(p.data, f, width)
}

// listOf returns the field that holds a type's elements, if raw_data doesn't.
func listOf(dtype tensor.DType) protowire.Number {
	switch dtype {
	case tensor.Float32, tensor.Complex64:
		return floatData
	case tensor.Float64, tensor.Complex128:
		return doubleData
	case tensor.Int64:
		return int64Data
	case tensor.Uint32, tensor.Uint64:
		return uint64Data
	case tensor.String:
		return stringData
	}
	return int32Data
}

func (t *Tensor) adopt(p *payload, size int64) error {
	meta := tensor.Meta{DType: t.dtype, Shape: t.shape}
	raw := p.source == rawData && t.dtype != tensor.String
	switch {
	case p.mixed:
		return fmt.Errorf("%v has elements in more than one field", meta)
	case p.source != 0 && !raw && p.source != listOf(t.dtype):
		return fmt.Errorf("%v has its elements in field %d, which is for other types", meta, p.source)
	case t.dtype == tensor.String:
		t.Strings = p.strings
		if len(t.Strings) != t.shape.Size() {
			return fmt.Errorf("%v needs %d strings, but has %d", meta, t.shape.Size(), len(t.Strings))
		}
		return nil
	case p.skipped.number != 0:
		t.Storage = InFile
		t.Offset = p.skipped.start
		t.Length = p.skipped.end - p.skipped.start
	case p.ints != nil:
		t.Data = narrow(p.ints, t.dtype)
		t.Length = int64(len(t.Data))
	default:
		t.Data = p.data
		t.Length = int64(len(p.data))
	}
	if t.Length != size {
		return fmt.Errorf("%v needs %d bytes, but has %d", meta, size, t.Length)
	}
	return nil
}

// narrow keeps the low bytes of each number. A number holds the bits of a small
// float, or a whole byte of a packed type.
func narrow(numbers []int64, dtype tensor.DType) []byte {
	width := max(1, dtype.Bits()/8)
	data := make([]byte, len(numbers)*width+8)
	for i, number := range numbers {
		if dtype == tensor.Bool && number != 0 {
			number = 1
		}
		binary.LittleEndian.PutUint64(data[i*width:], uint64(number))
	}
	return data[:len(numbers)*width]
}

func (t *Tensor) locate(keys []Entry, size int64) error {
	var location string
	t.Length = size
	for _, e := range keys {
		switch e.Key {
		case "location":
			location = e.Value
		case "offset", "length":
			n, err := strconv.ParseInt(e.Value, 10, 64)
			if err != nil || n < 0 || e.Key == "offset" && n > math.MaxInt64-size {
				return fmt.Errorf("the external data's %s %q is not a valid number of bytes", e.Key, e.Value)
			}
			if e.Key == "offset" {
				t.Offset = n
			} else if n != 0 { // as in ONNX Runtime, 0 is not stated
				t.Length = n
			}
		}
	}
	clean := path.Clean(strings.ReplaceAll(location, `\`, "/"))
	hasDrive := len(clean) > 1 && clean[1] == ':'
	switch {
	case clean == ".":
		return errors.New("the external data has no location")
	case path.IsAbs(clean) || strings.HasPrefix(clean+"/", "../") || hasDrive:
		return fmt.Errorf("the external data's path %q leaves the model's folder", location)
	case t.dtype == tensor.String:
		return errors.New("strings cannot be external data")
	}
	t.Location = clean
	if t.Length != size {
		return fmt.Errorf("%v needs %d bytes, but has %d", tensor.Meta{DType: t.dtype, Shape: t.shape}, size, t.Length)
	}
	return nil
}
