// Package inference reads and writes the bodies of the Open Inference Protocol
// (KServe v2), in JSON and with Triton's binary extension.
package inference

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/plainjson"
	"github.com/skiff/skiff/tensor"
)

// HeaderLength names the HTTP header that says where a body's JSON ends and its tensors begin.
const HeaderLength = "Inference-Header-Content-Length"

var datatypes = map[tensor.DType]string{
	tensor.Bool: "BOOL", tensor.String: "BYTES",
	tensor.Uint8: "UINT8", tensor.Uint16: "UINT16", tensor.Uint32: "UINT32", tensor.Uint64: "UINT64",
	tensor.Int8: "INT8", tensor.Int16: "INT16", tensor.Int32: "INT32", tensor.Int64: "INT64",
	tensor.Float16: "FP16", tensor.BFloat16: "BF16", tensor.Float32: "FP32", tensor.Float64: "FP64",
}

// Datatype returns the protocol's name for an element type, or "" if it has none.
func Datatype(dtype tensor.DType) string { return datatypes[dtype] }

func dtypeOf(datatype string) (tensor.DType, error) {
	for dtype, name := range datatypes {
		if name == datatype {
			return dtype, nil
		}
	}
	known := slices.Sorted(maps.Values(datatypes))
	return 0, fmt.Errorf("unknown datatype %.40q: want one of %s", datatype, strings.Join(known, ", "))
}

// Request asks for one run.
type Request struct {
	ID     string
	Inputs map[string]*tensor.Tensor
	// Outputs is empty if all are wanted, and Binary then says in which form.
	Outputs []Wanted
	Binary  bool
}

// Wanted is an output that a request asks for.
type Wanted struct {
	Name   string
	Binary bool
}

type parameters struct {
	BinaryOutputs  bool   `json:"binary_data_output,omitempty"`
	Binary         *bool  `json:"binary_data,omitempty"`
	BinarySize     *int   `json:"binary_data_size,omitempty"`
	Classification int    `json:"classification,omitempty"`
	SharedMemory   string `json:"shared_memory_region,omitempty"`
}

type port struct {
	Name       string          `json:"name"`
	Datatype   string          `json:"datatype"`
	Shape      shape           `json:"shape"`
	Parameters parameters      `json:"parameters,omitzero"`
	Data       json.RawMessage `json:"data,omitempty"`
}

// Lists are bounded as they are decoded, since each item takes many times the bytes of its JSON.
const maxPorts, maxShapeBytes = 4096, 1024

type shape []int

func (s *shape) UnmarshalJSON(text []byte) error {
	if len(text) > maxShapeBytes {
		return fmt.Errorf("a shape is too long: the limit is %d dimensions", tensor.MaxRank)
	}
	if !bytes.HasPrefix(text, []byte("null")) && bytes.Contains(text, []byte("null")) { // which Go would read as 0
		return errors.New("a shape holds null: want whole numbers")
	}
	return json.Unmarshal(text, (*[]int)(s))
}

// ports drops what is past its end.
type ports [maxPorts + 1]*port

func (p *ports) list() []*port {
	return slices.DeleteFunc(p[:], func(p *port) bool { return p == nil })
}

// decodingCost is the bytes that reading a byte of JSON may take: a copy with NaN in quotes, and one of that.
const decodingCost = 3

// Parse reads a body, given the value of its HeaderLength. The tensors may alias it.
// The account, which may be nil, is charged with their memory.
func Parse(body []byte, headerLength string, account *memory.Account) (*Request, error) {
	body, raw, err := cutBody(body, headerLength)
	if err != nil {
		return nil, err
	}
	var given struct {
		ID              string
		Parameters      parameters
		Inputs, Outputs ports
	}
	decoding := decodingCost * len(body)
	if err := account.Take(decoding); err != nil {
		return nil, err
	}
	defer account.Give(decoding)
	if err := plainjson.Decode(quoteNonFinite(body), &given); err != nil {
		return nil, err
	}
	if given.Inputs[maxPorts] != nil || given.Outputs[maxPorts] != nil {
		return nil, fmt.Errorf("there are over %d inputs or outputs", maxPorts)
	}
	r := &Request{ID: given.ID, Inputs: map[string]*tensor.Tensor{}, Binary: given.Parameters.BinaryOutputs}
	for i, in := range given.Inputs.list() {
		if in.Name == "" || r.Inputs[in.Name] != nil {
			return nil, fmt.Errorf("input %d needs a name of its own, and has %.80q", i, in.Name)
		}
		r.Inputs[in.Name], raw, err = in.tensor(raw, account)
		if err != nil {
			return nil, fmt.Errorf("input %.80q: %w", in.Name, err)
		}
	}
	if len(raw) > 0 {
		return nil, fmt.Errorf("%d bytes after the JSON belong to no input", len(raw))
	}
	for _, out := range given.Outputs.list() {
		if p := out.Parameters; p.Classification != 0 || p.SharedMemory != "" {
			return nil, fmt.Errorf("output %.80q: classification and shared memory are not supported", out.Name)
		}
		r.Outputs = append(r.Outputs, Wanted{out.Name, *cmp.Or(out.Parameters.Binary, &r.Binary)})
	}
	return r, nil
}

// cutBody parts a body's JSON from the binary data after it.
func cutBody(body []byte, headerLength string) (text, raw []byte, err error) {
	if headerLength == "" {
		return body, nil, nil
	}
	n, err := strconv.Atoi(headerLength)
	if err != nil || n < 0 || n > len(body) {
		return nil, nil, fmt.Errorf("%s is %.40q, but the body has %d bytes", HeaderLength, headerLength, len(body))
	}
	return body[:n], body[n:], nil
}

// meta returns an input's type and shape, if a tensor can have them.
func (p *port) meta() (meta tensor.Meta, err error) {
	dtype, err := dtypeOf(p.Datatype)
	switch {
	case err != nil:
		return meta, err
	case p.Parameters.SharedMemory != "":
		return meta, errors.New("shared memory is not supported")
	case p.Shape == nil:
		return meta, errors.New("it has no shape")
	case len(p.Shape) > tensor.MaxRank:
		return meta, fmt.Errorf("the shape has %d dimensions, but the limit is %d", len(p.Shape), tensor.MaxRank)
	case slices.ContainsFunc(p.Shape, func(n int) bool { return n < 0 }):
		return meta, fmt.Errorf("the shape %v has a negative dimension", p.Shape)
	}
	meta = tensor.Meta{DType: dtype, Shape: tensor.ShapeOf(p.Shape...)}
	_, err = meta.ByteSize()
	return meta, err
}

// tensor takes its binary data, if it has that, from the start of raw.
func (p *port) tensor(raw []byte, account *memory.Account) (t *tensor.Tensor, rest []byte, err error) {
	meta, err := p.meta()
	if err != nil {
		return nil, nil, err
	}
	size := p.Parameters.BinarySize
	inJSON := len(p.Data) > 0 && string(p.Data) != "null"
	switch {
	case inJSON == (size != nil):
		return nil, nil, errors.New("want either data or binary_data_size")
	case inJSON:
		t, err = fromJSON(meta, p.Data, account)
		return t, raw, err
	case *size < 0 || *size > len(raw):
		return nil, nil, fmt.Errorf("binary_data_size is %d, but %d bytes are left after the JSON, "+
			"whose length is in %s", *size, len(raw), HeaderLength)
	default:
		t, err = fromBinary(meta, raw[:*size:*size], account)
		return t, raw[*size:], err
	}
}
