package cpu

import (
	"math"

	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// lowBlock is how many 8-bit weights share a scale, or half as many if that divides
// the sum. It divides the height of a band of rows.
const lowBlock = 64

// quantizeBlocks makes 8-bit codes of float weights. The inputs stay floats: these
// are the weights of language models, whose activations have outliers.
func quantizeBlocks(core ops.MatMul, w *graph.Value, s *ops.Setup) simd.Coded {
	const middle = 128
	f, width := filterShapeOf(core, ops.MustBeKnown(w.Type)), simd.PanelWidth()
	m := simd.Coded{Format: simd.Uint8, Panels: generic.CeilDiv(f.outputs, width), K: f.channels, Block: lowBlock, Zeros: make([]float32, width)}
	if m.K%m.Block != 0 {
		m.Block /= 2
	}
	for i := range m.Zeros {
		m.Zeros[i] = middle
	}
	m.Lines, m.Scales = floats(packedSize(m.K/quad, f.outputs), s.Budget), floats(packedSize(m.K/m.Block, f.outputs), s.Budget)
	clear(m.Lines)
	clear(m.Scales)
	codes, values, bytes := memory.Cast[uint32](m.Lines), make([]float32, m.Block), make([]uint32, m.Block/quad)
	column := make([]uint16, m.Block)
	conversion := simd.Conversion{Rows: 1, Cols: m.Block, Floats: values}
	s.BorrowRows(w, func(first int, band *graph.Array) {
		part := filterShapeOf(core, band.Dims)
		firstOutput, firstChannel := first, 0
		if !core.TransposeB {
			firstOutput, firstChannel = 0, first
		}
		for start := 0; start < part.channels; start += m.Block {
			for output := range part.outputs {
				if at := output*part.outputStride + start*part.channelStride; w.DType == tensor.Float32 {
					copyEvery(values, band.Floats()[at:], part.channelStride)
				} else {
					copyEvery(column, memory.Cast[uint16](band.Bytes)[at:], part.channelStride)
					conversion.Format, conversion.Codes = formats[w.DType], memory.Cast[byte](column)
					(&simd.Widen{Conversion: conversion}).Run()
				}
				low, high := rangeOf(values)
				scale := max(high, -low) / math.MaxInt8
				conversion.Format, conversion.Codes, conversion.Scale, conversion.Zero = simd.Uint8, memory.Cast[byte](bytes), scale, middle
				(&simd.Narrow{Conversion: conversion}).Run()
				col := firstOutput + output
				row := col/width*m.K + firstChannel + start
				m.Scales[row/m.Block*width+col%width] = scale
				for i, word := range bytes {
					codes[(row/quad+i)*width+col%width] = word
				}
			}
		}
	})
	return m
}

func copyEvery[T any](dst, src []T, stride int) {
	for i := range dst {
		dst[i] = src[i*stride]
	}
}
