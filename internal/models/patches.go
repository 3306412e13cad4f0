package models

import (
	"math"

	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// This file has the steps that vision transformers share.

// gridToTokens turns [batch, rows, columns, width] into [batch, rows·columns, width].
func gridToTokens(m module, grid value) value {
	count := m.Mul(m.Dim(grid, 1), m.Dim(grid, 2))
	return m.ReshapeTo(grid, m.Dim(grid, 0), count, ops.Ints(layers.Width(grid)))
}

// forEachImage repeats learned tokens of [1, count, width] for each image of a batch.
func forEachImage(m module, tokens, batch value) value {
	return m.Op(ops.Expand{}, tokens, m.Concat(0, m.Dim(batch, 0), m.Dims(tokens, 1, 3)))
}

// meanOfTokens leaves out some first ones, which are not patches.
func meanOfTokens(m module, x value, skipped int) value {
	return m.Squeeze(m.Reduce(ops.Mean, m.Slice(x, 1, skipped, math.MaxInt), 1), 1)
}
