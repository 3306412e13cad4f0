package paddlefile

import (
	"iter"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skiff/skiff/internal/graph"
)

// field is one field of a message: a number in value, or bytes in data.
type field struct {
	wire  protowire.Type
	value uint64
	data  []byte
}

func (f field) expect(wire protowire.Type) field {
	if f.wire != wire {
		graph.Failf("the file is damaged: a field has wire type %d, want %d", f.wire, wire)
	}
	return f
}

func message(data []byte) field { return field{wire: protowire.BytesType, data: data} }

// fields yields the fields of a message by number.
func (f field) fields() iter.Seq2[protowire.Number, field] {
	return func(yield func(protowire.Number, field) bool) {
		for data := f.expect(protowire.BytesType).data; len(data) > 0; {
			number, wire, n := protowire.ConsumeTag(data)
			var next field
			next, data = consume(skip(data, n), wire)
			if !yield(number, next) {
				return
			}
		}
	}
}

func consume(data []byte, wire protowire.Type) (f field, rest []byte) {
	n := -1
	f.wire = wire
	switch wire {
	case protowire.VarintType:
		f.value, n = protowire.ConsumeVarint(data)
	case protowire.Fixed32Type:
		var bits uint32
		bits, n = protowire.ConsumeFixed32(data)
		f.value = uint64(bits)
	case protowire.Fixed64Type:
		f.value, n = protowire.ConsumeFixed64(data)
	case protowire.BytesType:
		f.data, n = protowire.ConsumeBytes(data)
	}
	return f, skip(data, n)
}

func skip(data []byte, n int) []byte {
	if n < 0 {
		graph.Failf("the file is truncated or damaged: download it again")
	}
	return data[n:]
}

// repeated yields the numbers of a field, packed or not.
func (f field) repeated(wire protowire.Type) iter.Seq[field] {
	return func(yield func(field) bool) {
		if f.wire != protowire.BytesType || wire == protowire.BytesType {
			yield(f.expect(wire))
			return
		}
		for data := f.data; len(data) > 0; {
			var next field
			next, data = consume(data, wire)
			if !yield(next) {
				return
			}
		}
	}
}

func (f field) int() int { return saturate(int64(f.expect(protowire.VarintType).value)) }

func (f field) text() string { return string(f.expect(protowire.BytesType).data) }

func (f field) float() float64 {
	if f.wire == protowire.Fixed32Type {
		return float64(math.Float32frombits(uint32(f.value)))
	}
	return math.Float64frombits(f.expect(protowire.Fixed64Type).value)
}

func saturate(x int64) int { return int(min(max(x, math.MinInt), math.MaxInt)) }
