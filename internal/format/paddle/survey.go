package paddle

import (
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/paddlefile"
)

// call is an operator of either format, in the table's names, slots and attributes.
type call struct {
	kind, origin    string
	inputs, outputs map[string][]string
	attrs           map[string]any
	blocks          []*block
}

// block is a list of calls. Variables may be written again, as in a legacy program.
type block struct {
	*paddlefile.Block
	calls []*call
	// yields are the results of a PIR block.
	yields []string
	// writes lists, sorted, the outer variables that it writes, at any depth.
	writes []string
}

// survey is what can be told of a program without converting it.
type survey struct {
	counts         map[string]int
	unsupported    map[string]bool
	feeds, fetches []port
	size           int
	// needsSides is set if knowing the sides of images makes for a faster graph.
	needsSides bool
	// aliases has the variables that a PIR value is another name or a list of.
	aliases map[string][]string
}

func newSurvey() *survey {
	return &survey{counts: map[string]int{}, unsupported: map[string]bool{}, aliases: map[string][]string{}}
}

// translator returns the call that an operator of a block is, or nil if it is none.
type translator func(op *paddlefile.Op, b *block) *call

func (s *survey) block(source *paddlefile.Block, translate translator) *block {
	b := &block{Block: source}
	written := map[string]bool{}
	noteWrites := func(names []string) {
		for _, name := range names {
			if source.Vars[name] == nil && name != "" {
				written[name] = true
			}
		}
	}
	for _, op := range source.Ops {
		s.counts[op.Type]++
		s.size++
		c := translate(op, b)
		bodies := generic.Map(op.Blocks, func(body *paddlefile.Block) *block { return s.block(body, translate) })
		if c == nil {
			continue
		}
		c.blocks = bodies
		if reason := c.objection(); reason != "" {
			detail := generic.Pick(reason == unknown, "", " ("+reason+")")
			s.unsupported[op.Type+detail] = true
		}
		b.calls = append(b.calls, c)
		for _, names := range c.outputs {
			noteWrites(names)
		}
		for _, body := range bodies {
			noteWrites(body.writes)
		}
	}
	b.writes = slices.Sorted(maps.Keys(written))
	return b
}

const unknown = "unknown"

// fixedAttrs are attributes that the table leaves out, with the only values that
// it is right for. The others that it leaves out change no result.
var fixedAttrs = map[string]map[string]any{
	"": {
		"fuse_activation": "", "fuse_relu": false, "fuse_with_relu": false,
		"fuse_residual_connection": false, "use_quantizer": false,
	},
	"lp_pool2d": {"adaptive": false, "global_pooling": false},
	"swish":     {"beta": 1.0},
	"relu6":     {"threshold": 6.0},
}

// objection says what of a call cannot be imported, or returns "".
func (c *call) objection() string {
	if controls[c.kind] != nil {
		return ""
	}
	row := table[c.kind]
	if row == nil {
		return unknown
	}
	for _, slot := range slices.Sorted(maps.Keys(c.inputs)) {
		if !slices.ContainsFunc(row.Inputs, func(s Slot) bool { return s.Name == slot }) {
			return "with the input " + slot
		}
	}
	for _, fixed := range []map[string]any{fixedAttrs[""], fixedAttrs[c.kind]} {
		for name, want := range fixed {
			if got, ok := c.attrs[name]; ok && got != want {
				return fmt.Sprintf("with %s %v", name, got)
			}
		}
	}
	return ""
}

func first(names []string) string {
	if len(names) == 0 {
		return ""
	}
	return names[0]
}

// renamed are older operators that later ones can stand for.
var renamed = map[string]string{
	"reshape": "reshape2", "transpose": "transpose2", "squeeze": "squeeze2", "unsqueeze": "unsqueeze2",
	"sync_batch_norm": "batch_norm", "share_data": "assign", "memcpy": "assign", "fill_zeros_like": "fill_any_like",
	"top_k": "top_k_v2", "empty": "fill_constant", "conj": "assign", "conditional_block_infer": "conditional_block",
}

func (s *survey) fromLegacy(op *paddlefile.Op, _ *block) *call {
	column, _ := op.Attrs["col"].(int)
	switch op.Type {
	case "feed":
		s.feeds = append(s.feeds, port{first(op.Outputs["Out"]), first(op.Outputs["Out"]), column})
		return nil
	case "fetch":
		s.fetches = append(s.fetches, port{first(op.Inputs["X"]), first(op.Inputs["X"]), column})
		return nil
	}
	c := &call{kind: op.Type, inputs: op.Inputs, outputs: op.Outputs, attrs: op.Attrs}
	if name, ok := renamed[op.Type]; ok {
		c.kind = name
	}
	var result string
	if row := table[c.kind]; row != nil {
		result = first(c.outputs[row.Outputs[0].Name])
	} else {
		result = first(c.outputs["Out"])
	}
	c.origin = fmt.Sprintf("node %q (%s)", result, op.Type)
	s.adjustLegacy(c)
	return c
}

// adjustLegacy restates what a few legacy operators say in ways of their own.
func (s *survey) adjustLegacy(c *call) {
	switch c.kind {
	case "pool2d":
		if c.attrs["global_pooling"] == true {
			c.attrs["ksize"] = []int{1, 1} // it may be anything
		}
		sides, _ := c.attrs["ksize"].([]int)
		if c.attrs["adaptive"] == true && !slices.Equal(sides, []int{1, 1}) {
			s.needsSides = true
		}
	case "assign_value", "set_value":
		for _, dtype := range []string{"bool", "int32", "int64", "fp16", "fp32", "fp64"} {
			if list := c.attrs[dtype+"_values"]; countOf(list) > 0 {
				c.attrs["values"] = list
			}
		}
	case "write_to_array":
		c.inputs["Array"] = c.outputs["Out"]
	}
}
