package describe

import (
	"bufio"
	"fmt"
	"io"
	"strings"

	"github.com/skiff/skiff/internal/graph"
)

// maxLabel keeps a box readable, and a string within what Graphviz parses.
const maxLabel = 120

// Graphviz reads entities in a label, as well as escapes.
var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)

// WriteDot draws a compiled model in Graphviz's language, without its constants.
// Names from the model appear only inside labels.
func (m *Model) WriteDot(w io.Writer) error {
	b := bufio.NewWriter(w)
	fmt.Fprintln(b, "digraph model {")
	fmt.Fprintln(b, "\tnode [shape=box, style=rounded, fontname=Helvetica];")
	fmt.Fprintln(b, "\tedge [fontname=Helvetica, fontsize=10];")
	sources := map[*graph.Value]string{}
	connect := func(v *graph.Value, to string) {
		if from, ok := sources[v]; ok {
			fmt.Fprintf(b, "\t%s -> %s [label=%s];\n", from, to, label(v.String()))
		}
	}
	for i, in := range m.compiled.Inputs {
		sources[in] = fmt.Sprint("input", i)
		fmt.Fprintf(b, "\t%s [shape=ellipse, label=%s];\n", sources[in], label(in.Name))
	}
	kernels := map[*graph.Node][]string{}
	for _, step := range m.Plan {
		kernels[step.Node] = append(kernels[step.Node], step.Kernel)
	}
	for i, node := range m.compiled.Nodes {
		id := fmt.Sprint("step", i)
		text := label(graph.OpName(node.Op), strings.Join(kernels[node], "; "), node.Origin)
		fmt.Fprintf(b, "\t%s [label=%s];\n", id, text)
		for _, in := range node.In {
			connect(in, id)
		}
		for _, out := range node.Out {
			sources[out] = id
		}
	}
	for i, out := range m.compiled.Outputs {
		id := fmt.Sprint("output", i)
		fmt.Fprintf(b, "\t%s [shape=ellipse, label=%s];\n", id, label(out.Name))
		connect(out.Value, id)
	}
	fmt.Fprintln(b, "}")
	return b.Flush()
}

func label(lines ...string) string {
	for i, line := range lines {
		lines[i] = labelEscapes.Replace(Printable(Shorten(line, maxLabel)))
	}
	return `"` + strings.Join(lines, `\n`) + `"`
}
