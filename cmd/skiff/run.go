package main

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/bounded"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/protocol/valuejson"
	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

type runCommand struct {
	engine engineFlags
	inputs inputFlags
	values []string
	output string
	json   bool
}

func newRun() *cobra.Command {
	c := &runCommand{}
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Run a model once",
		Long: `Run a model once. Arrays go by the model's names for its inputs, and outputs
keep the model's order. With neither -o nor --json, it prints a summary.`,
		Example: `  skiff run model.onnx -i in.npz -o out.npz
  skiff run model.onnx -i input_ids=ids.npy -i attention_mask=mask.npy
  skiff run classifier.onnx -i image.npy --json
  skiff run pipeline.onnx --set colour=red --set size='[1.5, 2]' --json`,
		Args: oneModel,
		RunE: work(c.run),
	}
	c.inputs.addTo(cmd)
	cmd.Flags().StringArrayVar(&c.values, "set", nil,
		"give an input as `NAME=JSON`, or NAME=@FILE of JSON; a string needs no quotes (repeatable)")
	cmd.Flags().VarP(parsed[string]{&c.output, tensorPath}, "output", "o",
		"write the outputs to `FILE`: .npz or .safetensors, or for one output .npy or .pb")
	cmd.Flags().BoolVar(&c.json, "json", false, "print the outputs as JSON, which holds sequences and maps too")
	c.engine.addTo(cmd)
	return cmd
}

func tensorPath(path string) (string, error) {
	_, err := tensorfile.FormatOf(path)
	return path, err
}

func (c *runCommand) run(cmd *cobra.Command, args []string) error {
	if err := checkFolderOf(c.output); err != nil {
		return err
	}
	path, err := fetch(cmd, args[0])
	if err != nil {
		return err
	}
	model, err := skiff.Load(path, c.engine.options()...)
	if err != nil {
		return err
	}
	defer model.Close()
	inputs, err := c.gather(model)
	if err != nil {
		return err
	}
	outputs, err := model.RunValues(cmd.Context(), inputs)
	if err != nil {
		return err
	}
	return c.report(cmd.OutOrStdout(), model.Outputs(), outputs)
}

func (c *runCommand) report(w io.Writer, ports []skiff.Port, outputs map[string]skiff.Value) error {
	var names []string
	for _, port := range ports {
		if !slices.Contains(names, port.Name) {
			names = append(names, port.Name)
		}
	}
	if c.output != "" {
		if err := writeOutputs(c.output, names, outputs); err != nil || !c.json {
			return err
		}
	}
	if c.json {
		return valuejson.Write(w, names, outputs)
	}
	for _, name := range names {
		fmt.Fprintf(w, "%s: %s\n", describe.Printable(name), describe.Summary(outputs[name]))
	}
	return nil
}

// gather returns the inputs that -i and --set give.
func (c *runCommand) gather(model *skiff.Model) (map[string]skiff.Value, error) {
	tensors, err := c.inputs.read(model.Inputs())
	if err != nil {
		return nil, err
	}
	inputs := map[string]skiff.Value{}
	for name, t := range tensors {
		inputs[name] = t
	}
	ports := engine.Of(model).Inputs()
	for _, flag := range c.values {
		at := slices.IndexFunc(ports, func(p format.Port) bool { return strings.HasPrefix(flag, p.Name+"=") })
		if at < 0 {
			return nil, fmt.Errorf("--set %.40q: want NAME=JSON for one of the inputs %v", flag, model.Inputs())
		}
		port := ports[at]
		if _, given := inputs[port.Name]; given {
			return nil, fmt.Errorf("input %q is given twice", port.Name)
		}
		inputs[port.Name], err = parseInput(flag[len(port.Name)+1:], port)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
	}
	return inputs, nil
}

func parseInput(text string, port format.Port) (skiff.Value, error) {
	path, inFile := strings.CutPrefix(text, "@")
	if !inFile {
		return valuejson.Parse([]byte(text), port.Type)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	limit := int(memory.DefaultBudget()) / 64 // parsed JSON is many times larger than its text
	data, err := bounded.ReadAll(file, int64(limit))
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, fmt.Errorf("%s is over the limit of %s for JSON: use -i", path, memory.Format(limit))
	}
	if err != nil {
		return nil, err
	}
	return valuejson.Parse(bytes.TrimSpace(data), port.Type)
}

func writeOutputs(path string, names []string, outputs map[string]skiff.Value) error {
	file := &tensorfile.File{}
	for _, name := range names {
		t, ok := outputs[name].(*tensor.Tensor)
		if !ok {
			return fmt.Errorf("output %q is not a tensor, so %s cannot hold it: use --json", name, path)
		}
		file.Tensors = append(file.Tensors, tensorfile.Named{Name: name, Tensor: t})
	}
	return tensorfile.Write(path, file)
}
