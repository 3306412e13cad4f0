package ops

import (
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// needReal fails unless plain kernels can compute with dtype.
func needReal(dtype tensor.DType) tensor.DType {
	if !graph.IsReal(dtype) {
		graph.Failf("cannot compute with %v", dtype)
	}
	return dtype
}

// needFloat fails unless dtype is a real floating-point type.
func needFloat(dtype tensor.DType) tensor.DType {
	if !needReal(dtype).IsFloat() {
		graph.Failf("want a floating-point type, got %v", dtype)
	}
	return dtype
}

// needType fails unless t has one element type.
func needType(t graph.Type, dtype tensor.DType) tensor.DType {
	if t.DType != dtype {
		graph.Failf("want elements of %v, got %v", dtype, t)
	}
	return dtype
}
