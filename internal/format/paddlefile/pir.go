package paddlefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

var byteOrderMark = []byte("\xef\xbb\xbf")

func isPIR(head []byte) bool {
	head = bytes.TrimSpace(bytes.TrimPrefix(head, byteOrderMark))
	hasKey := bytes.Contains(head, []byte(`"base_code"`)) || bytes.Contains(head, []byte(`"regions"`))
	return bytes.HasPrefix(head, []byte("{")) && hasKey
}

type jsonRegion struct {
	Blocks []struct {
		Args []any
		Ops  []jsonOp
	}
}

// jsonOp has loose types where a parameter differs from other operators.
type jsonOp struct {
	Name     string `json:"#"`
	Operands []struct {
		ID json.Number `json:"%"`
	} `json:"I"`
	Results any   `json:"O"`
	Attrs   []any `json:"A"`
	Marks   []any `json:"OA"`
	Regions []jsonRegion
}

type pirReader struct{ parameters map[string]*Var }

func readPIR(data []byte) *Program {
	var file struct {
		Base struct {
			Magic   string
			Version int
		} `json:"base_code"`
		Program struct{ Regions []jsonRegion }
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	switch err := decoder.Decode(&file); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		graph.Failf("the file is truncated: download it again")
	case err != nil:
		graph.Failf("the file is not a Paddle program: %w", err)
	case file.Base.Magic != "pir" || len(file.Program.Regions) != 1:
		graph.Failf("the file is JSON, but not a Paddle program")
	}
	r := pirReader{parameters: map[string]*Var{}}
	main := r.block(file.Program.Regions[0], 0)
	return &Program{
		Format: fmt.Sprintf("Paddle PIR, version %d", file.Base.Version), PIR: true,
		Main: main, Parameters: sortedByName(r.parameters),
	}
}

func (r *pirReader) block(region jsonRegion, depth int) *Block {
	checkDepth(depth)
	if len(region.Blocks) != 1 {
		graph.Failf("a region has %d blocks, want 1", len(region.Blocks))
	}
	b := &Block{Vars: map[string]*Var{}}
	for _, arg := range region.Blocks[0].Args {
		b.Args = append(b.Args, b.declare(key(arg, "#"), key(arg, "TT")).Name)
	}
	for _, source := range region.Blocks[0].Ops {
		if source.Name == "p" {
			r.parameter(b, source)
			continue
		}
		op := r.op(b, source, depth)
		if isPersistableData(op, source) {
			label, _ := op.Attrs["name"].(string)
			r.addParameter(b.Vars[op.Results[0]], label)
			continue
		}
		b.Ops = append(b.Ops, op)
	}
	return b
}

// op declares an operator's results in b.
func (r *pirReader) op(b *Block, source jsonOp, depth int) *Op {
	op := &Op{Type: typeName(source.Name), Attrs: attributes(source.Attrs)}
	for _, operand := range source.Operands {
		op.Operands = append(op.Operands, valueName(operand.ID))
	}
	for _, result := range list(source.Results) {
		v := b.declare(key(result, "%"), key(result, "TT"))
		op.Results = append(op.Results, v.Name)
	}
	for _, region := range source.Regions {
		op.Blocks = append(op.Blocks, r.block(region, depth+1))
	}
	return op
}

func isPersistableData(op *Op, source jsonOp) bool {
	if op.Type != "data" || len(op.Results) != 1 {
		return false
	}
	marks, _ := attributes(source.Marks)["persistable"].([]int)
	return slices.Equal(marks, []int{1})
}

// parameter reads the short form that PIR has for one, in which attributes go by position.
func (r *pirReader) parameter(b *Block, source jsonOp) {
	label, _ := at(source.Attrs, 3).(string)
	v := b.declare(key(source.Results, "%"), key(source.Results, "TT"))
	if persistable := plain(at(source.Marks, 0)); persistable != 0 {
		r.addParameter(v, label)
	}
}

func (r *pirReader) addParameter(v *Var, label string) {
	if label == "" || v.Kind != Tensor {
		graph.Failf("the parameter %s has no name, or is no tensor", v.Name)
	}
	v.Label = label
	r.parameters[label] = v
}

var dialects = map[string]string{"0": "builtin.", "1": "", "2": "cf.", "3": "custom_op."}

func typeName(name string) string {
	number, rest, _ := strings.Cut(name, ".")
	if prefix, ok := dialects[number]; ok {
		return prefix + rest
	}
	return name
}

func valueName(id any) string {
	if id == json.Number("0") {
		return ""
	}
	return fmt.Sprint("%", id)
}

func (b *Block) declare(id, stated any) *Var {
	v := varOf(valueName(id), stated)
	if v.Kind == Vector {
		for i, item := range list(key(stated, "D")) {
			v.Items = append(v.Items, varOf(fmt.Sprint(v.Name, ".", i), item))
			b.Vars[v.Items[i].Name] = v.Items[i]
		}
	}
	b.Vars[v.Name] = v
	return v
}

var (
	pirKinds    = map[string]Kind{"0.t_dtensor": Tensor, "1.t_dense_tensor_array": Array, "0.t_vec": Vector}
	pirElements = map[string]tensor.DType{
		"0.t_bool": tensor.Bool, "0.t_ui8": tensor.Uint8,
		"0.t_i8": tensor.Int8, "0.t_i16": tensor.Int16, "0.t_i32": tensor.Int32, "0.t_i64": tensor.Int64,
		"0.t_f16": tensor.Float16, "0.t_bf16": tensor.BFloat16, "0.t_f32": tensor.Float32, "0.t_f64": tensor.Float64,
		"0.t_c64": tensor.Complex64, "0.t_c128": tensor.Complex128,
	}
)

func varOf(name string, stated any) *Var {
	v := &Var{Name: name, Kind: pirKinds[tag(stated)]}
	if parts := list(key(stated, "D")); v.Kind == Tensor || v.Kind == Array {
		v.DType = pirElements[tag(at(parts, 0))]
		v.Dims, _ = plain(at(parts, 1)).([]int)
	}
	return v
}

func attributes(source []any) map[string]any {
	attrs := make(map[string]any, len(source))
	for _, a := range source {
		name, _ := key(a, "N").(string)
		if value := plain(key(a, "AT")); value != nil {
			attrs[name] = value
		}
	}
	return attrs
}

var notFinite = map[string]float64{"NaN": math.NaN(), "INF": math.Inf(1), "-INF": math.Inf(-1)}

// plain returns an attribute as [Op] holds it, or nil. An element type becomes
// its legacy number, or -1.
func plain(source any) any {
	switch source := source.(type) {
	case json.Number:
		if whole, err := source.Int64(); err == nil {
			return saturate(whole)
		}
		float, _ := source.Float64() // an overflow gives an infinity
		return float
	case []any:
		items := make([]any, len(source))
		for i, item := range source {
			items[i] = plain(item)
		}
		return listOf(items)
	case map[string]any:
		if word, ok := source["VD"].(string); ok {
			return notFinite[word]
		}
		switch data := source["D"]; tag(source) {
		case "1.a_scalar":
			return plain(at(list(data), 1))
		case "1.a_dtype":
			return elementType(data)
		}
		return plain(source["D"])
	}
	return source
}

// elementType returns the legacy number for a type's name, the name if it has none, or -1 if it is undefined.
func elementType(stated any) any {
	for number, dtype := range DTypes {
		if stated == dtype.String() {
			return number
		}
	}
	if name, _ := stated.(string); name != "" && !strings.HasPrefix(name, "Undefined") {
		return name
	}
	return -1
}

// These give a zero for a part that is missing, which its user then refuses.

func key(object any, name string) any {
	fields, _ := object.(map[string]any)
	return fields[name]
}

func tag(object any) string {
	name, _ := key(object, "#").(string)
	return name
}

func list(array any) []any {
	items, _ := array.([]any)
	return items
}

func at(items []any, i int) any {
	if i >= len(items) {
		return nil
	}
	return items[i]
}
