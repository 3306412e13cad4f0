package inference

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"github.com/skiff/skiff/internal/protocol/valuejson"
	"github.com/skiff/skiff/tensor"
)

// Response is the answer to a request. It is written a piece at a time, since the JSON
// of a tensor takes several times the tensor's memory.
type Response struct {
	model, version string
	request        *Request
	results        map[string]*tensor.Tensor
}

// Respond returns the response that has the wanted results, if they fit the wanted forms.
func (r *Request) Respond(model, version string, results map[string]*tensor.Tensor) (*Response, error) {
	isBytes := func(text string) bool { return !utf8.ValidString(text) }
	for _, wanted := range r.Outputs {
		t := results[wanted.Name]
		if !wanted.Binary && t.DType() == tensor.String && slices.ContainsFunc(tensor.Data[string](t), isBytes) {
			return nil, fmt.Errorf("output %q: it has bytes that JSON cannot hold: ask for binary data", wanted.Name)
		}
	}
	return &Response{model, version, r, results}, nil
}

// HasBinary reports whether binary data follows the JSON.
func (r *Response) HasBinary() bool {
	return slices.ContainsFunc(r.request.Outputs, func(w Wanted) bool { return w.Binary })
}

// JSONLength returns the value of [HeaderLength]. It takes as long as writing the JSON.
func (r *Response) JSONLength() int {
	var length counter
	_ = r.writeJSON(&length) // a counter never fails
	return int(length)
}

type counter int

func (c *counter) Write(p []byte) (int, error) {
	*c += counter(len(p))
	return len(p), nil
}

// Write writes the whole body.
func (r *Response) Write(w io.Writer) error {
	err := r.writeJSON(w)
	for _, wanted := range r.request.Outputs {
		if wanted.Binary && err == nil {
			err = writeBinary(w, r.results[wanted.Name])
		}
	}
	return err
}

func (r *Response) writeJSON(w io.Writer) error {
	text := opened(struct {
		Model   string `json:"model_name"`
		Version string `json:"model_version"`
		ID      string `json:"id"`
	}{r.model, r.version, r.request.ID})
	text = append(text, `,"outputs":[`...)
	for i, wanted := range r.request.Outputs {
		if i > 0 {
			text = append(text, ',')
		}
		t := r.results[wanted.Name]
		out := port{Name: wanted.Name, Datatype: Datatype(t.DType()), Shape: append([]int{}, t.Shape().Dims()...)}
		if wanted.Binary {
			out.Parameters.BinarySize = new(binarySize(t))
		}
		text = append(text, opened(out)...)
		if !wanted.Binary {
			if _, err := w.Write(append(text, `,"data":`...)); err != nil {
				return err
			}
			if err := valuejson.WriteElements(w, t); err != nil {
				return err
			}
			text = text[:0]
		}
		text = append(text, '}')
	}
	_, err := w.Write(append(text, "]}"...))
	return err
}

// opened returns the JSON of a struct without its closing brace, so that more members can follow.
func opened(object any) []byte {
	text, _ := json.Marshal(object) // strings and integers cannot fail
	return text[:len(text)-1]
}
