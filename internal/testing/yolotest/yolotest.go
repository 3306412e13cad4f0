// Package yolotest builds models that pass for YOLO's exports, and give the same boxes for any image.
package yolotest

import (
	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/tensor"
)

// Side is that of the input, and Cells is how many its grids of strides 8, 16 and 32 have.
const Side, Cells = 64, 64 + 16 + 4

// Rows returns [1, count, fields], which starts with some rows and goes on with zeros.
func Rows(count int, rows ...[]float32) *tensor.Tensor {
	fields := len(rows[0])
	data := make([]float32, count*fields)
	for i, row := range rows {
		copy(data[i*fields:], row)
	}
	return tensor.Of(data, 1, count, fields)
}

// Columns returns [1, fields, Cells], which starts with some columns and goes on with zeros.
func Columns(columns ...[]float32) *tensor.Tensor {
	data := make([]float32, len(columns[0])*Cells)
	for i, column := range columns {
		for field, x := range column {
			data[field*Cells+i] = x
		}
	}
	return tensor.Of(data, 1, len(columns[0]), Cells)
}

// Model returns the file of a model whose output is a table. Its metadata is keys and values in turn.
func Model(table *tensor.Tensor, metadata ...string) string {
	return ModelOf(onnxtest.Input("images", tensor.Float32, 1, 3, Side, Side), table, metadata...)
}

// ModelOf is [Model] with another input.
func ModelOf(input onnxtest.Part, table *tensor.Tensor, metadata ...string) string {
	parts := []onnxtest.Part{
		input, onnxtest.Initializer("table", table), onnxtest.Node("Identity", "table", "output0"),
		onnxtest.Output("output0", tensor.Float32, 1, table.Shape().At(1), table.Shape().At(2)),
	}
	for i := 0; i < len(metadata); i += 2 {
		parts = append(parts, onnxtest.Metadata(metadata[i], metadata[i+1]))
	}
	return string(onnxtest.Model(17, parts...))
}
