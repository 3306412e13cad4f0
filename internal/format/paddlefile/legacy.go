package paddlefile

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/skiff/skiff/internal/graph"
)

// isLegacy looks for the first block, which starts with its index, 0.
func isLegacy(head []byte) bool {
	if len(head) == 0 || head[0] != 0x0a {
		return false
	}
	_, n := protowire.ConsumeVarint(head[1:])
	return n > 0 && bytes.HasPrefix(head[1+n:], []byte{0x08, 0, 0x10})
}

// legacyReader reads each block when the operator that owns it is met, so that
// blocks form a tree.
type legacyReader struct {
	unread     map[int]field
	parameters map[string]*Var
}

func readLegacy(data []byte) *Program {
	p := &Program{Format: "Paddle, legacy"}
	r := legacyReader{unread: map[int]field{}, parameters: map[string]*Var{}}
	for number, f := range message(data).fields() {
		switch number {
		case 1:
			r.unread[len(r.unread)] = f
		case 4:
			p.readVersion(f)
		}
	}
	p.Main = r.block(0, 0)
	for _, index := range slices.Sorted(maps.Keys(r.unread)) { // those that pruning left still declare weights
		if _, ok := r.unread[index]; ok {
			r.block(index, 0)
		}
	}
	p.Parameters = sortedByName(r.parameters)
	return p
}

func (p *Program) readVersion(source field) {
	for number, f := range source.fields() {
		if v := f.value; number == 1 && v > 0 {
			p.Format = fmt.Sprintf("Paddle, legacy, version %d.%d.%d", v/1e6, v/1e3%1e3, v%1e3)
		}
	}
}

func sortedByName(vars map[string]*Var) (sorted []*Var) {
	for _, name := range slices.Sorted(maps.Keys(vars)) {
		sorted = append(sorted, vars[name])
	}
	return sorted
}

func (r *legacyReader) block(index, depth int) *Block {
	checkDepth(depth)
	source, ok := r.unread[index]
	if !ok {
		graph.Failf("block %d is missing, or belongs to two operators", index)
	}
	delete(r.unread, index)
	b := &Block{Vars: map[string]*Var{}}
	var operators []field
	for number, f := range source.fields() {
		switch number {
		case 3:
			v, persistable := readVar(f)
			if persistable && v.Kind == Tensor {
				if r.parameters[v.Name] != nil {
					continue // a body may declare the weights that it uses again
				}
				v.Label = v.Name
				r.parameters[v.Name] = v
			}
			b.Vars[v.Name] = v
		case 4:
			operators = append(operators, f)
		}
	}
	for _, f := range operators {
		b.Ops = append(b.Ops, r.op(f, depth))
	}
	return b
}

var legacyKinds = map[int]Kind{7: Tensor, 13: Array}

func readVar(source field) (v *Var, persistable bool) {
	v = &Var{}
	for number, f := range source.fields() {
		switch number {
		case 1:
			v.Name = f.text()
		case 2:
			v.readType(f)
		case 3:
			persistable = f.int() != 0
		}
	}
	return v, persistable
}

func (v *Var) readType(source field) {
	for number, f := range source.fields() {
		switch number {
		case 1:
			v.Kind = legacyKinds[f.int()]
		case 3, 4:
			v.readLoDTensorDesc(f)
		}
	}
}

func (v *Var) readLoDTensorDesc(source field) {
	for number, f := range source.fields() {
		switch number {
		case 1:
			v.readTensorDesc(f)
		case 2:
			v.Levels = f.int()
		}
	}
}

func (v *Var) readTensorDesc(source field) {
	for number, f := range source.fields() {
		switch number {
		case 1:
			v.DType = DTypes[f.int()]
		case 2:
			for d := range f.repeated(protowire.VarintType) {
				v.Dims = append(v.Dims, d.int())
			}
		}
	}
}

func (r *legacyReader) op(source field, depth int) *Op {
	op := &Op{Inputs: map[string][]string{}, Outputs: map[string][]string{}, Attrs: map[string]any{}}
	for number, f := range source.fields() {
		switch number {
		case 1:
			readSlot(op.Inputs, f)
		case 2:
			readSlot(op.Outputs, f)
		case 3:
			op.Type = f.text()
		case 4:
			name, kind, value := readAttr(f)
			if index, ok := value.(int); ok && kind == blockAttr {
				op.Blocks = append(op.Blocks, r.block(index, depth+1))
			} else if value != nil {
				op.Attrs[name] = value
			}
		}
	}
	return op
}

// readSlot leaves out a slot that is empty.
func readSlot(slots map[string][]string, source field) {
	var slot string
	var names []string
	for number, f := range source.fields() {
		switch number {
		case 1:
			slot = f.text()
		case 2:
			names = append(names, f.text())
		}
	}
	if names != nil {
		slots[slot] = names
	}
}

// attrField says where and how a type of attribute is stored.
type attrField struct {
	number protowire.Number
	wire   protowire.Type
	read   func(field) any
	list   bool
}

const blockAttr, refAttr, refsAttr = 8, 13, 14

var attrFields = func() map[int]attrField {
	const (
		varint = protowire.VarintType
		single = protowire.Fixed32Type
		double = protowire.Fixed64Type
		sized  = protowire.BytesType
	)
	whole := func(f field) any { return f.int() }
	float := func(f field) any { return f.float() }
	text := func(f field) any { return f.text() }
	truth := func(f field) any { return f.int() != 0 }
	return map[int]attrField{
		0: {3, varint, whole, false}, 3: {6, varint, whole, true},
		9: {13, varint, whole, false}, 11: {15, varint, whole, true},
		1: {4, single, float, false}, 4: {7, single, float, true},
		15: {19, double, float, false}, 12: {16, double, float, true},
		2: {5, sized, text, false}, 5: {8, sized, text, true},
		6: {10, varint, truth, false}, 7: {11, varint, truth, true},
		16: {20, sized, readScalar, false}, 17: {21, sized, readScalar, true},
		blockAttr: {12, varint, whole, false}, refAttr: {17, sized, text, true}, refsAttr: {18, sized, text, true},
	}
}()

// readAttr gives a nil value for an attribute that is of no use in inference.
func readAttr(source field) (name string, kind int, value any) {
	for number, f := range source.fields() {
		switch number {
		case 1:
			name = f.text()
		case 2:
			kind = f.int()
		}
	}
	stored, ok := attrFields[kind]
	if !ok || name == "op_callstack" { // which is most of the file
		return name, kind, nil
	}
	var items []any
	for number, f := range source.fields() {
		if number == stored.number {
			for item := range f.repeated(stored.wire) {
				items = append(items, stored.read(item))
			}
		}
	}
	switch {
	case !stored.list && len(items) == 0:
		return name, kind, nil
	case !stored.list:
		return name, kind, items[len(items)-1]
	}
	value = listOf(items)
	if names, ok := value.([]string); ok && (kind == refAttr || kind == refsAttr) {
		value = Refs(names)
	}
	return name, kind, value
}

func readScalar(source field) (value any) {
	for number, f := range source.fields() {
		switch number {
		case 2, 3:
			value = f.int()
		case 4:
			value = f.float()
		}
	}
	return value
}
