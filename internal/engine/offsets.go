package engine

import (
	"maps"
	"strconv"
	"strings"

	"github.com/skiff/skiff/tensor"
)

// WithOffsets adds, for each input NAME.lodN that is left out, level N of the LoD
// of the input NAME.
func (m *Model) WithOffsets(inputs map[string]*tensor.Tensor) map[string]*tensor.Tensor {
	for i := range m.inputs {
		name := m.inputs[i].Name
		at := strings.LastIndex(name, ".lod")
		if at < 0 || inputs[name] != nil || inputs[name[:at]] == nil {
			continue
		}
		lod := inputs[name[:at]].LoD()
		if level, err := strconv.Atoi(name[at+len(".lod"):]); err == nil && level >= 0 && level < len(lod) {
			offsets := make([]int64, len(lod[level]))
			for j, offset := range lod[level] {
				offsets[j] = int64(offset)
			}
			inputs = maps.Clone(inputs)
			inputs[name] = tensor.Of(offsets, len(offsets))
		}
	}
	return inputs
}
