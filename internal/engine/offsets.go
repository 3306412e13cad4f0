package engine

import (
	"maps"
	"strconv"
	"strings"

	"github.com/skiff/skiff/tensor"
)

// AddOffsets adds, for each input NAME.lodN that is left out, level N of the LoD
// of the input NAME.
func AddOffsets[T any](
	m *Model, inputs map[string]*T, lod func(*T) tensor.LoD, offsets func(x *T, level int) *T,
) map[string]*T {
	for i := range m.inputs {
		name := m.inputs[i].Name
		at := strings.LastIndex(name, ".lod")
		if at < 0 || inputs[name] != nil || inputs[name[:at]] == nil {
			continue
		}
		x := inputs[name[:at]]
		if level, err := strconv.Atoi(name[at+len(".lod"):]); err == nil && level >= 0 && level < len(lod(x)) {
			inputs = maps.Clone(inputs)
			inputs[name] = offsets(x, level)
		}
	}
	return inputs
}

// WithOffsets is [AddOffsets] for tensors.
func (m *Model) WithOffsets(inputs map[string]*tensor.Tensor) map[string]*tensor.Tensor {
	return AddOffsets(m, inputs, (*tensor.Tensor).LoD, func(x *tensor.Tensor, level int) *tensor.Tensor {
		var offsets []int64
		for _, offset := range x.LoD()[level] {
			offsets = append(offsets, int64(offset))
		}
		return tensor.Of(offsets, len(offsets))
	})
}
