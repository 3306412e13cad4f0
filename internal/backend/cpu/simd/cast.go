package simd

import "github.com/skiff/skiff/tensor"

// Cast converts A to another of [Types]. Floats become integers by rounding toward zero, and integers wrap.
type Cast struct {
	Blocks
	To tensor.DType
}

func (k *Cast) key() int {
	from, to := k.Type, k.To
	if from == tensor.Bool {
		from = tensor.Uint8
	}
	if to != tensor.Bool {
		to = signed(to)
	}
	return key(int(to), from)
}

// Run computes Y.
func (k *Cast) Run() {
	if k.isEmpty() {
		return
	}
	k.reach(&k.A, k.Type)
	k.reach(&k.Y, k.To)
	done := 0
	if k.fitsInt32() && k.vector() {
		done = k.vectorColumns(k.To, &zipFamily)
		if Size(k.To) == 8 {
			done &^= zipFamily.tile.Lanes - 1
		}
	}
	if done < k.Cols {
		twinsOf[k.Type].castFrom(*k, done)
	}
}

// fitsInt32 reports whether nothing is lost by way of that type,
// which is how the assembly goes between floats and integers.
func (k *Cast) fitsInt32() bool {
	if k.Type.IsFloat() && k.To.IsInteger() || k.Type == tensor.Int64 && k.To.IsFloat() {
		return k.isWithin(&k.A, 1<<31)
	}
	return true
}

func (numberTwins[T]) castFrom(k Cast, first int) {
	for r := range k.Rows {
		x := rowOf[T](&k.A, r, first)
		// Small integers go by way of int64, since Go leaves a float that does not fit them to the processor.
		switch k.To {
		case tensor.Bool:
			mapRow(outputRow[uint8](&k.Blocks, r, first), x, func(x T) uint8 { return truth(x != 0) })
		case tensor.Int8, tensor.Uint8:
			mapRow(outputRow[int8](&k.Blocks, r, first), x, func(x T) int8 { return int8(int64(x)) })
		case tensor.Int16, tensor.Uint16:
			mapRow(outputRow[int16](&k.Blocks, r, first), x, func(x T) int16 { return int16(int64(x)) })
		case tensor.Int32, tensor.Uint32:
			mapRow(outputRow[int32](&k.Blocks, r, first), x, func(x T) int32 { return int32(int64(x)) })
		case tensor.Int64:
			mapRow(outputRow[int64](&k.Blocks, r, first), x, func(x T) int64 { return int64(x) })
		case tensor.Uint64:
			mapRow(outputRow[uint64](&k.Blocks, r, first), x, func(x T) uint64 { return uint64(x) })
		case tensor.Float32:
			mapRow(outputRow[float32](&k.Blocks, r, first), x, func(x T) float32 { return float32(x) })
		default:
			mapRow(outputRow[float64](&k.Blocks, r, first), x, func(x T) float64 { return float64(x) })
		}
	}
}
