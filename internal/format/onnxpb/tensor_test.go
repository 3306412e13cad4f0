package onnxpb_test

import (
	"bytes"
	"math"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb"
	o "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

func loadTensor(fields ...[]byte) (*tensor.Tensor, error) {
	file := bytes.NewReader(o.Join(fields...))
	stored, err := onnxpb.ReadTensor(file, file.Size())
	if err != nil {
		return nil, err
	}
	return stored.Load(file)
}

func vector(elemType, length int64) []byte { return o.Join(o.Varint(1, length), o.Varint(2, elemType)) }

func TestPayloadInPieces(t *testing.T) {
	large := o.Field(4, make([]byte, 8000))
	got := tensor.Data[float32](must(loadTensor(large, o.Float(4, 2), large, vector(1, 4001))))
	same(t, got[1999:2002], []float32{0, 2, 0})
	shorts := must(loadTensor(vector(5, 3), o.Varint(5, -1), o.Field(5, []byte{2, 3})))
	same(t, tensor.Data[int16](shorts), []int16{-1, 2, 3})
}

func TestBoolsAreZeroOrOne(t *testing.T) {
	same(t, must(loadTensor(vector(9, 3), o.Field(9, []byte{0, 2, 255}))).Bytes(), []byte{0, 1, 1})
	same(t, must(loadTensor(vector(9, 1), o.Varint(5, 256))).Bytes(), []byte{1})
}

func TestFaultyTensors(t *testing.T) {
	for want, data := range map[string][]byte{
		"needs 12 bytes, but has 4":    o.Join(vector(1, 3), o.Float(4, 1)),
		"needs 4 bytes, but has 8000":  o.Join(vector(1, 1), o.Field(9, make([]byte, 8000))),
		"needs 2 strings":              o.Join(vector(8, 2), o.Text(6, "")),
		"negative":                     vector(1, -1),
		"overflows":                    o.Join(vector(1, math.MaxInt64), o.Varint(1, 4)),
		"limit is 12":                  o.Join(vector(1, 1), o.Field(1, make([]byte, 12))),
		"type 99 is unknown":           vector(99, 0),
		"float6":                       vector(27, 0),
		"not stated":                   o.Varint(1, 0),
		"more than one field":          o.Join(vector(1, 1), o.Float(4, 1), o.Text(9, "abcd")),
		"which is for other types":     o.Join(vector(1, 1), o.Varint(5, 1)),
		"segments":                     o.Join(vector(1, 0), o.Field(3)),
		`tensor "w": the external dat`: o.Join(vector(1, 0), o.Text(8, "w"), o.Varint(14, 1)),
	} {
		_, err := loadTensor(data)
		refused(t, err, want)
	}
}

func TestExternalData(t *testing.T) {
	external := func(location string, offset, length int64) *onnxpb.Tensor {
		data := o.Model(17, o.External("w", tensor.Uint8, []int64{2}, location, offset, length))
		return must(readModel(data)).Graph.Initializers[0]
	}
	file := bytes.NewReader([]byte{1, 2, 3, 4})
	w := external(`./data\w.bin`, 1, -1)
	same(t, []any{w.Storage, w.Location, w.Length}, []any{onnxpb.External, "data/w.bin", int64(2)})
	same(t, must(w.Load(file)).Bytes(), []byte{2, 3})

	for _, location := range []string{"..", "../w", "a/../../w", `..\w`, "/w", `C:\w`} {
		_, err := external(location, 0, 2).Meta()
		refused(t, err, "leaves the model's folder")
	}
	for want, w := range map[string]*onnxpb.Tensor{
		"truncated":     external("w", 3, 2),
		"needs 2 bytes": external("w", 0, 3),
		`offset "-1"`:   external("w", -1, 2),
		"not a valid":   external("w", math.MaxInt64, 2),
	} {
		_, err := w.Load(file)
		refused(t, err, want)
	}
}

func TestSparse(t *testing.T) {
	dense := func(indices *tensor.Tensor) (*tensor.Tensor, error) {
		m := must(readModel(o.Model(17, o.Sparse("s", tensor.Of([]int16{7, 8}, 2), indices, 2, 3))))
		load := func(t *onnxpb.Tensor) (*tensor.Tensor, error) { return t.Load(nil) }
		return m.Graph.SparseInitializers[0].Dense(load)
	}
	want := []int16{0, 7, 0, 0, 0, 8}
	same(t, tensor.Data[int16](must(dense(tensor.Of([]int64{1, 5}, 2)))), want)
	same(t, tensor.Data[int16](must(dense(tensor.Of([]int64{0, 1, 1, 2}, 2, 2)))), want)
	_, err := dense(tensor.Of([]int64{0, 3, 1, 2}, 2, 2))
	refused(t, err, "index 3 is out of range")
	_, err = dense(tensor.Of([]int64{0}, 1))
	refused(t, err, "do not fit")
}
