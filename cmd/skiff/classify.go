package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/task"
)

type classifyCommand struct {
	engine engineFlags
	textFlags
	job     jobFlags
	model   string
	top     int
	json    bool
	printed int // inputs, so far
}

func newClassify() *cobra.Command {
	c := &classifyCommand{top: 5}
	cmd := &cobra.Command{
		Use:   "classify IMAGE... | TEXT...",
		Short: "Label images or texts",
		Long: `Label images or texts, and print the best labels with their probabilities.
An argument is an IMAGE if it names a file, ends as an image's name does, or is - for
standard input. A file of texts goes after --file, and a blank text gets no label.
The default models are downloaded on first use: ResNet-50 for images (100 MB), and
for texts DistilBERT SST-2 (270 MB), which tells their sentiment. With --labels or
--pair it is bart-large-mnli (1.6 GB), and long texts are read to the end.
For images with --labels it is SigLIP (810 MB).`,
		Example: `  skiff classify cat.jpg
  skiff classify "I loved every minute" "What a waste of time"
  skiff classify --file reviews.csv --column text --json
  skiff classify --labels billing,delivery,praise "My parcel never came"
  skiff classify --labels "a cat,a dog,a receipt" photo.jpg
  skiff classify --pair "Someone is outdoors." "A man walks his dog in the park."
  skiff classify photos/*.png --model hf:google/vit-base-patch16-224 --top 1 --json`,
		Args: c.checkArgs,
		RunE: work(func(cmd *cobra.Command, args []string) error {
			if c.text {
				return c.runOnTexts(cmd, args)
			}
			return c.runOnImages(cmd, args)
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.model, "model", "", "use `MODEL`: a folder, an .onnx or .gguf file, or hf:ORG/NAME")
	c.addTo(cmd)
	c.job.addTo(cmd)
	flags.Var(parsed[int]{&c.top, parseTop}, "top", "print the best `N` labels, or for 0 all")
	flags.BoolVar(&c.json, "json", false, "print an object for each input")
	c.engine.addTo(cmd)
	return cmd
}

// checkArgs also settles whether the inputs are texts.
func (c *classifyCommand) checkArgs(cmd *cobra.Command, args []string) error {
	if len(args) == 0 && c.file == "" {
		return errors.New("want an IMAGE, some TEXT, or --file")
	}
	var images, others []string
	for _, arg := range args {
		if !c.text && mayNameImage(arg) {
			images = append(images, arg)
		} else {
			others = append(others, arg)
		}
	}
	if err := c.check(others); err != nil {
		return err
	}
	if len(images) > 0 && (len(others) > 0 || c.file != "") {
		return fmt.Errorf("%q names an image, but there are texts too: give one kind, or --text", images[0])
	}
	c.text = len(images) == 0
	if len(c.job.labels) > 0 && !cmd.Flags().Changed("top") {
		c.top = 0
	}
	return c.job.check(cmd, !c.text)
}

func (c *classifyCommand) runOnTexts(cmd *cobra.Command, args []string) error {
	texts, err := c.open(cmd, args)
	if err != nil {
		return err
	}
	defer texts.close()
	ctx := cmd.Context()
	classify, model, err := c.loadLabeller(cmd)
	if err != nil {
		return err
	}
	defer model.Close()
	several := len(args) > 1 || c.file != ""
	for chunk, err := range texts.chunks(chunkTexts) {
		if err != nil {
			return err
		}
		labels, err := labelTexts(ctx, classify, chunk)
		if err != nil {
			return err
		}
		for i, text := range chunk {
			if err := c.print(cmd.OutOrStdout(), text, labels[i], several); err != nil {
				return err
			}
		}
	}
	return nil
}

// labelTexts gives a blank text no labels.
func labelTexts(ctx context.Context, classify labeller, texts []string) ([][]task.Label, error) {
	written, positions := withoutBlanks(texts)
	found, err := classify(ctx, written)
	if err != nil {
		return nil, err
	}
	labels := make([][]task.Label, len(texts))
	for i, position := range positions {
		labels[position] = found[i]
	}
	return labels, nil
}
