package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/task"
)

func newMerge() *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:   "merge ADAPTER -o DIR",
		Short: "Add a LoRA adapter to its model's weights",
		Long: `Add a LoRA adapter in PEFT's format to the weights of the model that it names, and
write a whole checkpoint with its tokenizer. ADAPTER is a folder or hf:ORG/NAME.
Other commands also take an adapter as their --model, with no merging.`,
		Example: `  skiff merge bot/adapter -o merged`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("want one ADAPTER, got %d arguments", len(args))
			}
			if output == "" {
				return errors.New("want a folder to write, as in -o merged")
			}
			return nil
		},
		RunE: work(func(cmd *cobra.Command, args []string) error {
			bars := &downloadBars{cmd: cmd}
			defer bars.finish()
			return task.Merge(cmd.Context(), args[0], output, task.WithProgress(bars.report))
		}),
	}
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the checkpoint to `DIR`")
	return cmd
}
