package paddle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/paddlefile"
	"github.com/skiff/skiff/internal/graph"
)

// variables returns those that some PIR values stand for.
func (s *survey) variables(values ...string) (names []string) {
	for _, v := range values {
		if others, ok := s.aliases[v]; ok {
			names = append(names, others...)
		} else if v != "" {
			names = append(names, v)
		}
		if len(names) > maxParts {
			graph.Failf("a list has over %d tensors", maxParts)
		}
	}
	return names
}

func (s *survey) fromPIR(op *paddlefile.Op, b *block) *call {
	c := &call{
		kind: "pir." + op.Type, origin: fmt.Sprintf("node %q (%s)", first(op.Results), op.Type),
		inputs: map[string][]string{}, outputs: map[string][]string{}, attrs: map[string]any{},
	}
	for _, result := range op.Results {
		if v := b.Vars[result]; v.Kind == paddlefile.Vector {
			s.aliases[result] = generic.Map(v.Items, func(item *paddlefile.Var) string { return item.Name })
		}
	}
	if s.structural(op, b) {
		return nil
	}
	name, inPlace := strings.CutSuffix(op.Type, "_")
	row := pirNames[name]
	if row == nil {
		c.inputs["X"] = s.variables(op.Operands...)
		c.outputs["Out"] = s.variables(op.Results...)
		return c
	}
	c.kind = row.kind
	for from, v := range op.Attrs {
		c.attrs[cmp.Or(row.attrs[from], from)] = v
	}
	maps.Copy(c.attrs, row.implied)
	s.bindOperands(c, row, op.Operands)
	// What is done in place is seen through the operand too, after a loop as well.
	target := generic.Pick(name == "assign_out", 1, 0)
	overwrites := inPlace && c.kind != "batch_norm"
	if overwrites && len(op.Results) > 0 && target < len(op.Operands) {
		s.aliases[op.Results[0]] = s.variables(op.Operands[target])
	}
	for i, result := range op.Results[:min(len(op.Results), len(row.results))] {
		if row.results[i] != "_" {
			c.outputs[row.results[i]] = s.variables(result)
		}
	}
	if name == "full_int_array" {
		c.attrs["shape"] = []int{countOf(c.attrs["values"])}
	}
	return c
}

// bindOperands puts each operand in the slot or the attribute that a row has for it.
func (s *survey) bindOperands(c *call, row *spelled, operands []string) {
	for i, operand := range operands {
		to := fmt.Sprint("number ", i)
		if i < len(row.operands) {
			to = row.operands[i]
		}
		switch names := s.variables(operand); {
		case to == "_" || len(names) == 0:
		case table[c.kind].hasAttr(to):
			c.attrs[to] = paddlefile.Refs(names)
		default:
			c.inputs[to] = names
		}
	}
}

// structural deals with an operator if it only gives names to values.
func (s *survey) structural(op *paddlefile.Op, b *block) bool {
	name, _ := op.Attrs["name"].(string)
	column, _ := op.Attrs["col"].(int)
	switch op.Type {
	case "data", "feed":
		s.feeds = append(s.feeds, port{name, first(op.Results), column})
	case "fetch":
		s.fetches = append(s.fetches, port{name, first(s.variables(op.Operands...)), column})
	case "cf.yield":
		b.yields = s.variables(op.Operands...)
	case "builtin.combine":
		s.aliases[first(op.Results)] = s.variables(op.Operands...)
	case "builtin.split", "builtin.slice":
		items := s.variables(op.Operands...)
		start, _ := op.Attrs["index"].(int)
		if start < 0 || start > len(items)-len(op.Results) {
			graph.Failf("%s takes %d tensors from position %d of a list of %d",
				op.Type, len(op.Results), start, len(items))
		}
		for i, result := range op.Results {
			s.aliases[result] = items[start+i:][:1]
		}
	default:
		return slices.Contains([]string{"create_array", "builtin.shadow_output"}, op.Type) // an array starts empty
	}
	return true
}
