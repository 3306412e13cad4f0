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
	show := func(at page, _ image.Image, labels []task.Label) error {
		return c.printPage(cmd.OutOrStdout(), at, labels, len(names) > 1 || at.several)
	}
	return eachImage(cmd, names, load, (*task.ImageClassifier).Classify, show)
}
