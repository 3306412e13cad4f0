package simd

import (
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Compare computes the booleans Y = Fn(A, B), for any of [Types].
type Compare struct {
	Blocks
	Fn ops.Compare
}

func (k *Compare) key() int {
	if k.Fn == ops.Equal || k.Fn == ops.NotEqual {
		return key(int(k.Fn), signed(k.Type))
	}
	return key(int(k.Fn), k.Type)
}

// Run computes Y.
func (k *Compare) Run() {
	if k.isEmpty() {
		return
	}
	k.reach(&k.A, k.Type)
	k.reach(&k.B, k.Type)
	k.reach(&k.Y, tensor.Bool)
	done := 0
	if k.vector() {
		done = k.vectorColumns(tensor.Bool, &zipFamily)
	}
	if done < k.Cols {
		twinsOf[k.Type].compareFrom(*k, done)
	}
}

func truth(holds bool) (b uint8) {
	if holds {
		b = 1
	}
	return b
}

func (numberTwins[T]) compareFrom(k Compare, first int) {
	for r := range k.Rows {
		a, b, y := rowOf[T](&k.A, r, first), rowOf[T](&k.B, r, first), outputRow[uint8](&k.Blocks, r, first)
		switch k.Fn {
		case ops.Equal:
			zipRow(y, a, b, func(a, b T) uint8 { return truth(a == b) })
		case ops.NotEqual:
			zipRow(y, a, b, func(a, b T) uint8 { return truth(a != b) })
		case ops.Less:
			zipRow(y, a, b, func(a, b T) uint8 { return truth(a < b) })
		default:
			zipRow(y, a, b, func(a, b T) uint8 { return truth(a <= b) })
		}
	}
}

// Select takes each element of Y from A where the booleans C are true, and from B elsewhere.
// The type may be any of 1, 2, 4 or 8 bytes.
type Select struct{ Blocks }

func (k *Select) key() int { return key(0, ofSize(Size(k.Type))) }

// Run computes Y.
func (k *Select) Run() {
	if k.isEmpty() {
		return
	}
	k.reach(&k.A, k.Type)
	k.reach(&k.B, k.Type)
	k.reach(&k.C, tensor.Bool)
	k.reach(&k.Y, k.Type)
	done := 0
	if k.vector() {
		done = k.vectorColumns(tensor.Bool, &zipFamily)
	}
	if done < k.Cols {
		twinsOf[ofSize(Size(k.Type))].selectFrom(*k, done)
	}
}

func (numberTwins[T]) selectFrom(k Select, first int) {
	for r := range k.Rows {
		yes, no, conditions := rowOf[T](&k.A, r, first), rowOf[T](&k.B, r, first), rowOf[uint8](&k.C, r, first)
		y := outputRow[T](&k.Blocks, r, first)
		for i := range y {
			y[i] = [2]T{no.at(i), yes.at(i)}[truth(conditions.at(i) != 0)]
		}
	}
}
