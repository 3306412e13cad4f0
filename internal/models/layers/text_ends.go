package layers

import (
	"github.com/skiff/skiff/internal/ops"
)

// This file has what each batch knows of where its texts end.

func (b Padded) InLongerText(m Module, length int) Value {
	// Padding on the left takes positions too, so it counts.
	last := m.Reduce(ops.Maximum, m.Where(b.shown(m), b.Positions(), ops.Int(0)), 1)
	return m.Op(ops.LessOrEqual, ops.Int(length), last)
}

func (b Padded) WantingLast(padding int) Batch {
	b.lastBefore = &padding
	return b
}

func (b Padded) Wanted(m Module, x Value) Value {
	if b.lastBefore == nil {
		return x
	}
	candidates := m.Where(b.shown(m), b.Positions(), ops.Int(0))
	candidates = m.Where(m.Op(ops.Equal, b.ids, ops.Int(*b.lastBefore)), ops.Int(0), candidates)
	starts := m.Mul(m.UpTo(m.Dim(b.ids, 0)), m.Dim(b.ids, 1))
	places := m.Add(starts, largest(m, candidates, 1))
	return m.Op(ops.Gather{}, m.Reshape(x, -1, Width(x)), places)
}

// shown returns, for each token, whether the attention mask lets it be seen.
func (b Padded) shown(m Module) Value {
	return m.Op(ops.Equal, m.Squeeze(b.mask, 1, 2), ops.Like(b.mask, 0))
}

func (b Packed) InLongerText(m Module, length int) Value {
	lengths := m.Sub(b.ends(m), b.starts(m))
	ofOwnText := largest(m, m.Where(b.owns(m), lengths, ops.Int(0)), 0)
	return m.Op(ops.Less, ops.Int(length), ofOwnText)
}

func (b Packed) WantingLast(padding int) Batch {
	b.lastBefore = &padding
	return b
}

func (b Packed) Wanted(m Module, x Value) Value {
	if b.lastBefore == nil {
		return x
	}
	candidates := m.Where(m.Op(ops.Equal, b.ids, ops.Int(*b.lastBefore)), ops.Int(0), b.positions)
	last := largest(m, m.Where(b.owns(m), candidates, ops.Int(0)), 1)
	return m.Op(ops.Gather{}, x, m.Add(m.Squeeze(b.starts(m), 1), last))
}

// starts and ends are columns, with a row for each text.
func (b Packed) starts(m Module) Value { return m.Unsqueeze(m.Slice(b.offsets, 0, 0, -1), 1) }

func (b Packed) ends(m Module) Value {
	following := m.Add(m.UpTo(m.Dim(b.starts(m), 0)), ops.Int(1))
	return m.Unsqueeze(m.Op(ops.Gather{}, b.offsets, following), 1)
}

// owns returns, for each text and each token, whether the token is in the text.
func (b Packed) owns(m Module) Value {
	places := m.UpTo(m.Dim(b.ids, 0))
	return m.Op(ops.And, m.Op(ops.LessOrEqual, b.starts(m), places), m.Op(ops.Less, places, b.ends(m)))
}

// InLongerText is as the run says, since a pass may hold only the start of a prompt.
func (b Cached) InLongerText(m Module, _ int) Value { return m.Op(ops.Less, ops.Int(0), b.long) }

// largest drops the axis along which it looks.
func largest(m Module, x Value, axis int) Value {
	return m.Squeeze(m.Reduce(ops.Maximum, x, axis), axis)
}
