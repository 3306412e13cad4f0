package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/task"
)

// jobFlags choose among classify's jobs: the model's own labels, new ones, or pairs.
type jobFlags struct {
	labels   []string
	zeroShot task.ZeroShotOptions
	pair     string
}

func (j *jobFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&j.labels, "labels", nil, "choose among the labels `A,B,C`, and not the model's own")
	flags.StringVar(&j.zeroShot.Hypothesis, "hypothesis", "",
		"with --labels, put each at the {} in `TEXT` (default \"This example is {}.\", or \"This is a photo of {}.\")")
	flags.BoolVar(&j.zeroShot.MultiLabel, "multi-label", false, "with --labels, score each by itself")
	flags.StringVar(&j.pair, "pair", "", "label how `TEXT` relates to each text, as the second of a pair")
}

// check also takes the spaces from around the labels.
func (j *jobFlags) check(cmd *cobra.Command, ofImages bool) error {
	hasLabels, hasPair := cmd.Flags().Changed("labels"), cmd.Flags().Changed("pair")
	j.labels = generic.Map(j.labels, strings.TrimSpace)
	distinct := slices.Compact(slices.Sorted(slices.Values(j.labels)))
	switch {
	case hasLabels && hasPair:
		return errors.New("give --labels or --pair, not both")
	case ofImages && hasPair:
		return errors.New("--pair is for texts, but an argument names an image: give --text if it is one")
	case !hasLabels && j.zeroShot != task.ZeroShotOptions{}:
		return errors.New("--hypothesis and --multi-label need --labels")
	case hasLabels && (len(distinct) == 0 || distinct[0] == "" || len(distinct) < len(j.labels)):
		return fmt.Errorf("--labels: want labels that are not blank or repeated, got %.80q", j.labels)
	case j.zeroShot.Hypothesis != "" && !strings.Contains(j.zeroShot.Hypothesis, "{}"):
		return errors.New("--hypothesis needs a {} for the label")
	case hasPair && strings.TrimSpace(j.pair) == "":
		return errors.New("--pair is blank")
	}
	return nil
}

// A labeller returns the labels of each text.
type labeller func(ctx context.Context, texts []string) ([][]task.Label, error)

// loadLabeller returns the job that the flags choose, and its model.
func (c *classifyCommand) loadLabeller(cmd *cobra.Command) (labeller, io.Closer, error) {
	switch {
	case len(c.job.labels) > 0:
		classifier, err := loadTask(cmd, &c.engine, c.model, task.NewZeroShotClassifier)
		return func(ctx context.Context, texts []string) ([][]task.Label, error) {
			return classifier.Classify(ctx, texts, c.job.labels, c.job.zeroShot)
		}, classifier, err
	case c.job.pair != "":
		classifier, err := loadTask(cmd, &c.engine, c.model, task.NewPairClassifier)
		paired := func(text string) task.Pair { return task.Pair{First: text, Second: c.job.pair} }
		return func(ctx context.Context, texts []string) ([][]task.Label, error) {
			return classifier.Classify(ctx, generic.Map(texts, paired))
		}, classifier, err
	}
	classifier, err := loadTask(cmd, &c.engine, c.model, task.NewTextClassifier)
	return classifier.Classify, classifier, err
}
