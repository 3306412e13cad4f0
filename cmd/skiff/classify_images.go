package main

import (
	"context"
	"image"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/task"
)

func (c *classifyCommand) runOnImages(cmd *cobra.Command, names []string) error {
	show := func(at page, _ image.Image, labels []task.Label) error {
		return c.printPage(cmd.OutOrStdout(), at, labels, len(names) > 1 || at.several)
	}
	if len(c.job.labels) > 0 {
		load := func() (*task.ZeroShotImageClassifier, error) {
			return loadTask(cmd, &c.engine, c.model, task.NewZeroShotImageClassifier)
		}
		classify := func(z *task.ZeroShotImageClassifier, ctx context.Context, m image.Image) ([]task.Label, error) {
			return z.Classify(ctx, m, c.job.labels, c.job.zeroShot)
		}
		return eachImage(cmd, names, load, classify, show)
	}
	load := func() (*task.ImageClassifier, error) {
		return loadTask(cmd, &c.engine, c.model, task.NewImageClassifier)
	}
	return eachImage(cmd, names, load, (*task.ImageClassifier).Classify, show)
}
