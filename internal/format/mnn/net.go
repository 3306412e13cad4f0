package mnn

import (
	"fmt"

	"github.com/skiff/skiff/internal/graph"
)

// maxNodes bounds the operators of a model, in all its graphs.
const maxNodes = 1 << 20

var (
	netFields = fields(`bizCode extraTensorDescribe extraInfo oplists outputName preferForwardType sourceType
		tensorName tensorNumber usage subgraphs`)
	subgraphFields = fields("name inputs outputs tensors nodes extraTensorDescribe")
	opFields       = fields("inputIndexes main_type main name outputIndexes type defaultDimentionFormat=1 externalPath")
	describeFields = fields("blob index name regions quantInfo")
)

// network is the main graph or a subgraph. Tensors are known by their numbers.
type network struct {
	names           []string
	ops             []*operation // in the order of running
	inputs, outputs []int
	// described has what a model saved with fixed shapes says of its tensors.
	described map[int]record
	// ranges has those of the tensors that were calibrated for int8.
	ranges map[int]int8Range
	// onlyMoved has the tensors that no operator computes with.
	onlyMoved map[int]bool
}

// operation is one of a network's nodes.
type operation struct {
	kind, name      string
	inputs, outputs []int
	source          record
	parameters      record
}

func (o *operation) origin() string { return fmt.Sprintf("node %q (%s)", o.name, o.kind) }

// name returns a tensor's name, or makes one up.
func (g *network) name(index int) string {
	if index >= 0 && index < len(g.names) && g.names[index] != "" {
		return g.names[index]
	}
	return fmt.Sprint("tensor", index)
}

// readNetwork reads and surveys the operators in a field of a graph's table.
func (im *importer) readNetwork(r record, names, nodes string) *network {
	g := &network{names: r.texts(names), described: map[int]record{}, ranges: map[int]int8Range{}}
	for _, source := range r.children(nodes, opFields) {
		im.nodes++
		if im.nodes > maxNodes {
			graph.Failf("the model has over %d nodes", maxNodes)
		}
		o := &operation{
			kind: opType(source.int("type")), name: source.text("name"), source: source,
			inputs: source.ints("inputIndexes"), outputs: source.ints("outputIndexes"),
		}
		o.parameters = source.child("main", table[o.kind].schema)
		if o.name == "" && len(o.outputs) > 0 {
			o.name = g.name(o.outputs[0])
		}
		im.survey(o)
		g.ops = append(g.ops, o)
	}
	for _, d := range r.children("extraTensorDescribe", describeFields) {
		g.described[d.int("index")] = d
		g.readRange(d.int("index"), d.child("quantInfo", rangeFields))
	}
	if len(g.ranges) > 0 {
		g.spreadRanges()
		g.findOnlyMoved()
	}
	return g
}

// survey counts an operator, and notes what it needs that may be lacking.
func (im *importer) survey(o *operation) {
	defer graph.Blame(o.origin)
	im.counts[o.kind]++
	c, known := table[o.kind]
	switch {
	case o.kind == "Extra": // what the converter itself did not know
		kind := record{o.parameters.table, extraFields}.text("type")
		im.unsupported[fmt.Sprintf("Extra (%s)", kind)] = true
	case !known:
		im.unsupported[o.kind] = true
	case c.objection != nil && c.objection(o) != "":
		im.unsupported[fmt.Sprintf("%s (%s)", o.kind, c.objection(o))] = true
	default:
		im.expect(o)
	}
}

// readMain reads the main graph, whose ports are not listed by number.
func (im *importer) readMain(net record) *network {
	g := im.readNetwork(net, "tensorName", "oplists")
	var made []int
	unused, byName := map[int]bool{}, map[string]int{}
	for _, o := range g.ops {
		if o.kind == "Input" {
			g.inputs = append(g.inputs, o.outputs...)
		}
		for _, i := range o.inputs {
			unused[i] = false
		}
		for _, i := range o.outputs {
			made = append(made, i)
			unused[i] = o.kind != "Input"
			byName[g.name(i)] = i
		}
	}
	for _, name := range net.texts("outputName") {
		i, ok := byName[name]
		if !ok {
			graph.Failf("nothing defines the output %q", name)
		}
		g.outputs = append(g.outputs, i)
	}
	if g.outputs != nil {
		return g
	}
	for _, i := range made {
		if unused[i] {
			g.outputs = append(g.outputs, i)
			unused[i] = false
		}
	}
	return g
}
