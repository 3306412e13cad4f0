package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/tools/describe"
)

type inspectCommand struct {
	engine          engineFlags
	plan, dot, json bool
}

func newInspect() *cobra.Command {
	c := &inspectCommand{}
	cmd := &cobra.Command{
		Use:   "inspect MODEL",
		Short: "Show a model's inputs, outputs and operators",
		Long: `Show a model's inputs, outputs and operators, and every operator that Skiff
does not support. Only --plan and --dot fail for such a model.`,
		Example: `  skiff inspect model.onnx
  skiff inspect hf:Xenova/all-MiniLM-L6-v2 --plan
  skiff inspect model.onnx --dot | dot -Tsvg -o model.svg`,
		Args: oneModel,
		RunE: work(c.run),
	}
	cmd.Flags().BoolVar(&c.plan, "plan", false, "compile the model, and list its fused steps with their kernels")
	cmd.Flags().BoolVar(&c.dot, "dot", false, "draw the compiled graph in Graphviz's language")
	cmd.Flags().BoolVar(&c.json, "json", false, "print JSON")
	cmd.MarkFlagsMutuallyExclusive("dot", "json")
	c.engine.addTo(cmd)
	return cmd
}

func (c *inspectCommand) run(cmd *cobra.Command, args []string) error {
	config, err := engine.Configure(c.engine.options())
	if err != nil {
		return err
	}
	path, err := fetch(cmd, args[0])
	if err != nil {
		return err
	}
	compile := c.plan || c.dot
	model, err := describe.Inspect(path, config, compile)
	if err != nil {
		return err
	}
	w := cmd.OutOrStdout()
	switch {
	case c.json:
		err = printJSON(w, model)
	case !c.dot:
		err = printModel(w, model)
	case len(model.Unsupported) == 0:
		err = model.WriteDot(w)
	}
	if compile && len(model.Unsupported) > 0 {
		return fmt.Errorf("%s: unsupported operators: %s", args[0], strings.Join(model.Unsupported, ", "))
	}
	return err
}

func printModel(w io.Writer, m *describe.Model) error {
	t := newTable(w)
	heading := func(title string, rows int) {
		if rows > 0 {
			fmt.Fprintf(t, "\n%s:\n", title)
		}
	}
	t.row(m.Format)
	heading("inputs", len(m.Inputs))
	for _, port := range m.Inputs {
		if port.Optional {
			port.Type += " (optional)"
		}
		t.row("", port.Name, port.Type)
	}
	heading("outputs", len(m.Outputs))
	for _, port := range m.Outputs {
		t.row("", port.Name, port.Type)
	}
	heading("metadata", len(m.Metadata))
	for _, key := range slices.Sorted(maps.Keys(m.Metadata)) {
		t.row("", key, describe.Shorten(m.Metadata[key], 80))
	}
	tally := func(title string, counts map[string]int) {
		heading(title, len(counts))
		commonestFirst := func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }
		for _, name := range slices.SortedFunc(maps.Keys(counts), commonestFirst) {
			t.row("", name, counts[name])
		}
	}
	tally("weight types", m.WeightTypes)
	tally("operators", m.Operators)
	heading("unsupported operators", len(m.Unsupported))
	for _, name := range m.Unsupported {
		t.row("", name)
	}
	heading("plan", len(m.Plan))
	if len(m.Plan) > 0 {
		t.row("", "step", "operator", "kernel", "output", "origin")
	}
	for i, step := range m.Plan {
		t.row("", i, step.Op, step.Kernel, describe.Shorten(step.Output, 60), cmp.Or(step.Origin, "-"))
	}
	return t.Flush()
}
