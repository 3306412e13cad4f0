package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/task"
)

// imageExtensions include some that cannot be decoded, so that the name of a
// picture is never scored as a sentence.
var imageExtensions = strings.Fields(".png .jpg .jpeg .webp .bmp .tif .tiff .pnm .ppm .pgm .pbm .gif .heic .avif .svg")

type classifyCommand struct {
	engine      engineFlags
	model, file string
	top         int
	text, json  bool
	printed     int // inputs, so far
}

func newClassify() *cobra.Command {
	c := &classifyCommand{top: 5}
	cmd := &cobra.Command{
		Use:   "classify IMAGE... | TEXT...",
		Short: "Label images or texts",
		Long: `Label images or texts, and print the best labels with their probabilities.
An argument is an IMAGE if it names a file, ends as an image's name does, or is - for
standard input. The default models are downloaded on first use: ResNet-50 for images
(100 MB), and for texts DistilBERT SST-2 (270 MB), which tells their sentiment.`,
		Example: `  skiff classify cat.jpg
  skiff classify "I loved every minute" "What a waste of time"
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
	flags.StringVar(&c.model, "model", "", "use `MODEL`: a folder, an .onnx file or hf:ORG/NAME[/FILE]")
	flags.StringVar(&c.file, "file", "", "take a text from each line of `LINES`, or for - of standard input")
	flags.BoolVar(&c.text, "text", false, "take every argument as a TEXT")
	flags.Var(parsed[int]{&c.top, parseTop}, "top", "print the best `N` labels, or for 0 all")
	flags.BoolVar(&c.json, "json", false, "print an object for each input")
	c.engine.addTo(cmd)
	return cmd
}

// namesImage holds of a folder only if it is written as a path, since a word may happen to name one.
func namesImage(arg string) bool {
	info, err := os.Stat(arg)
	exists := err == nil && (!info.IsDir() || filepath.Base(arg) != arg)
	return arg == "-" || exists || slices.Contains(imageExtensions, strings.ToLower(filepath.Ext(arg)))
}

// checkArgs also settles whether the inputs are texts.
func (c *classifyCommand) checkArgs(_ *cobra.Command, args []string) error {
	if len(args) == 0 && c.file == "" {
		return errors.New("want an IMAGE, some TEXT, or --file")
	}
	image := slices.IndexFunc(args, namesImage)
	if c.text = c.text || image < 0; !c.text && (c.file != "" || slices.ContainsFunc(args, func(arg string) bool { return !namesImage(arg) })) {
		return fmt.Errorf("%q names an image, but there are texts too: give one kind, or --text", args[image])
	}
	return nil
}

func (c *classifyCommand) runOnTexts(cmd *cobra.Command, args []string) error {
	texts, err := openTexts(cmd, args, c.file)
	if err != nil {
		return err
	}
	defer texts.close()
	ctx := cmd.Context()
	classifier, err := loadTask(cmd, &c.engine, c.model, task.NewTextClassifier)
	if err != nil {
		return err
	}
	defer classifier.Close()
	for chunk, err := range texts.chunks(chunkTexts) {
		if err != nil {
			return err
		}
		labels, err := classifier.Classify(ctx, chunk)
		for i := 0; err == nil && i < len(chunk); i++ {
			err = c.print(cmd.OutOrStdout(), chunk[i], labels[i], len(args) > 1 || c.file != "")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
