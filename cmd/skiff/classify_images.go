package main

import (
	"image"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/task"
)

func (c *classifyCommand) runOnImages(cmd *cobra.Command, names []string) error {
	load := func() (*task.ImageClassifier, error) {
		return loadTask(cmd, &c.engine, c.model, task.NewImageClassifier)
	}
	return eachImage(cmd, names, load, (*task.ImageClassifier).Classify, func(i int, _ image.Image, labels []task.Label) error {
		return c.print(cmd.OutOrStdout(), names[i], labels, len(names) > 1)
	})
}
