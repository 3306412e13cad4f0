package gguf

import (
	"fmt"

	"github.com/skiff/skiff/internal/base/quant"
	"github.com/skiff/skiff/tensor"
)

// Type is the number by which a file says how a tensor's weights are stored.
type Type uint32

var floatTypes = map[Type]tensor.DType{0: tensor.Float32, 1: tensor.Float16, 30: tensor.BFloat16}

var blockTypes = map[Type]quant.Format{
	2: quant.Q4_0, 3: quant.Q4_1, 6: quant.Q5_0, 7: quant.Q5_1, 8: quant.Q8_0,
	10: quant.Q2_K, 11: quant.Q3_K, 12: quant.Q4_K, 13: quant.Q5_K, 14: quant.Q6_K,
	20: quant.IQ4_NL, 23: quant.IQ4_XS,
}

// typeNames are those of the types that are not in blockTypes.
var typeNames = map[Type]string{
	0: "F32", 1: "F16", 9: "Q8_1", 15: "Q8_K", 16: "IQ2_XXS", 17: "IQ2_XS", 18: "IQ3_XXS", 19: "IQ1_S", 21: "IQ3_S",
	22: "IQ2_S", 24: "I8", 25: "I16", 26: "I32", 27: "I64", 28: "F64", 29: "IQ1_M", 30: "BF16",
	31: "Q4_0_4_4", 32: "Q4_0_4_8", 33: "Q4_0_8_8", 34: "TQ1_0", 35: "TQ2_0",
	39: "MXFP4", 40: "NVFP4", 41: "Q1_0", 42: "Q2_0",
}

// Float returns the element type, if the weights are plain floats.
func (t Type) Float() (tensor.DType, bool) {
	dtype, ok := floatTypes[t]
	return dtype, ok
}

// Blocks returns the format, if the weights are quantised in one that can be decoded.
func (t Type) Blocks() (quant.Format, bool) {
	format, ok := blockTypes[t]
	return format, ok
}

// Supported reports whether weights of this type can be read.
func (t Type) Supported() bool {
	weights, _ := t.block()
	return weights > 0
}

// block returns the weights and the bytes in the least part of a row, or zeros for an unsupported type.
func (t Type) block() (weights, bytes int) {
	if dtype, ok := t.Float(); ok {
		return 1, dtype.Bits() / 8
	}
	if format, ok := t.Blocks(); ok {
		return format.Layout().Weights, format.Layout().Bytes
	}
	return 0, 0
}

func (t Type) String() string {
	if format, ok := t.Blocks(); ok {
		return format.String()
	}
	if name, ok := typeNames[t]; ok {
		return name
	}
	return fmt.Sprintf("type %d", uint32(t))
}
