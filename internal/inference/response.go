package inference

import (
	"encoding/json"
	"fmt"

	"github.com/skiff/skiff/tensor"
)

// Respond returns the JSON of the wanted results, and the binary data that follows it.
func (r *Request) Respond(model, version string, results map[string]*tensor.Tensor) (header []byte, data [][]byte, err error) {
	response := struct {
		Model   string `json:"model_name"`
		Version string `json:"model_version"`
		ID      string `json:"id"`
		Outputs []port `json:"outputs"`
	}{model, version, r.ID, make([]port, len(r.Outputs))}
	for i, wanted := range r.Outputs {
		t, out := results[wanted.Name], &response.Outputs[i]
		*out = port{Name: wanted.Name, Datatype: Datatype(t.DType()), Shape: append([]int{}, t.Shape().Dims()...)}
		if wanted.Binary {
			data = append(data, toBinary(t))
			out.Parameters.BinarySize = new(len(data[len(data)-1]))
		} else if out.Data, err = toJSON(t); err != nil {
			return nil, nil, fmt.Errorf("output %q: %w", wanted.Name, err)
		}
	}
	header, err = json.Marshal(response)
	return header, data, err
}
