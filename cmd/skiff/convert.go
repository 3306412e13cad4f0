package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/onnxout"
)

type convertCommand struct{ output string }

func newConvert() *cobra.Command {
	c := &convertCommand{}
	cmd := &cobra.Command{
		Use:   "convert MODEL -o FILE",
		Short: "Write a model as ONNX",
		Long: `Write a checkpoint, or an ONNX, Paddle, MNN or GGUF model, as standard ONNX,
with its names and metadata. The opset is 17, unless an operator or a type needs
a later one. GGUF's quantised weights are written as float32. Past 2 GB, the
weights go in a second file beside FILE.`,
		Example: `  skiff convert inference.pdmodel -o model.onnx
  skiff convert model.mnn -o model.onnx`,
		Args: func(cmd *cobra.Command, args []string) error {
			if err := oneModel(cmd, args); err != nil {
				return err
			}
			if c.output == "" {
				return errors.New("want a file to write, as in -o model.onnx")
			}
			if extension := filepath.Ext(c.output); extension != "" && !strings.EqualFold(extension, ".onnx") {
				return fmt.Errorf("cannot write a %s file: only .onnx", extension)
			}
			return nil
		},
		RunE: work(c.run),
	}
	cmd.Flags().StringVarP(&c.output, "output", "o", "", "write the model to `FILE`")
	return cmd
}

// run does not compile the model, and so never holds its weights.
func (c *convertCommand) run(cmd *cobra.Command, args []string) error {
	path, err := fetch(cmd, args[0])
	if err != nil {
		return err
	}
	source, err := engine.FromPath(path)
	if err != nil {
		return err
	}
	model, err := source.Import(memory.DefaultBudget())
	if err != nil {
		return err
	}
	return onnxout.Write(cmd.Context(), c.output, model, memory.DefaultBudget())
}
