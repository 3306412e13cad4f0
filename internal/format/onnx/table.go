package onnx

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/format/onnxpb"
)

// newest is the last opset of each domain whose meaning is known.
var newest = map[string]int{
	"": 27, "ai.onnx.ml": 5, "ai.onnx.preview": 1, "ai.onnx.preview.training": 1, "com.microsoft": 1,
}

// Operator is an operator that can be imported.
type Operator struct {
	Domain, Name string // ONNX's own domain is ""
	First, Last  int    // opsets
}

// Operators lists the supported operators, by domain and then by name.
func Operators() []Operator {
	var list []Operator
	for _, d := range table {
		list = append(list, d.Operator)
	}
	slices.SortFunc(list, func(a, b Operator) int {
		return cmp.Or(cmp.Compare(a.Domain, b.Domain), cmp.Compare(a.Name, b.Name))
	})
	return list
}

// operatorID names an operator or a model's function.
type operatorID struct{ domain, name, overload string }

func idOf(n *onnxpb.Node) operatorID { return operatorID{domainOf(n.Domain), n.OpType, n.Overload} }

func (id operatorID) String() string {
	if id.domain == "" {
		return id.name
	}
	return id.domain + "." + id.name
}

func domainOf(name string) string {
	if name == "ai.onnx" {
		return ""
	}
	return name
}

// opsets holds the version of each domain.
type opsets map[string]int

// opsetsOf returns the listed versions, and those of outer for other domains.
func opsetsOf(list []onnxpb.Opset, outer opsets) opsets {
	versions := opsets{}
	for domain := range newest {
		if version, ok := outer[domain]; ok {
			versions[domain] = version
		}
	}
	for _, o := range list {
		versions[domainOf(o.Domain)] = saturate(o.Version)
	}
	return versions
}

type definition struct {
	Operator
	convert func(*node) []value
	// lacks, if set, names what is unsupported about a node's attributes.
	lacks func(*onnxpb.Node) string
}

var table = map[operatorID]definition{}

// define makes a row of the table, for the opsets from first on.
func define[R value | []value](name string, first int, convert func(*node) R) definition {
	d := definition{Operator: Operator{Name: name, First: first}}
	switch convert := any(convert).(type) {
	case func(*node) []value:
		d.convert = convert
	case func(*node) value:
		d.convert = func(n *node) []value { return []value{convert(n)} }
	}
	return d
}

// until gives the last opset that has the operator.
func (d definition) until(last int) definition {
	d.Last = last
	return d
}

// unless gives a test for forms of the operator that are not supported.
func (d definition) unless(lacks func(*onnxpb.Node) string) definition {
	d.lacks = lacks
	return d
}

func register(domain string, definitions ...definition) {
	for _, d := range definitions {
		d.Domain = domain
		d.Last = cmp.Or(d.Last, newest[domain])
		table[operatorID{domain: domain, name: d.Name}] = d
	}
}

// objection returns how a node is listed as unsupported, or "" if it is not.
func objection(n *onnxpb.Node, versions opsets) string {
	id := idOf(n)
	d, known := table[id]
	version, imported := versions[id.domain]
	switch {
	case custom(id) != nil:
	case !known:
		return id.String()
	case !imported:
		return fmt.Sprintf("%v (the model states no opset for it)", id)
	case version < d.First || version > d.Last:
		return fmt.Sprintf("%v (opset %d)", id, version)
	case d.lacks != nil && d.lacks(n) != "":
		return fmt.Sprintf("%v (%s)", id, d.lacks(n))
	}
	return ""
}
