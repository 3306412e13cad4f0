package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

const (
	// chunkTexts is enough for texts of equal length to meet in a batch.
	chunkTexts = 1024
	// Up to matrixTexts are compared in a matrix. Of more, the shownPairs closest
	// among the first comparedTexts are listed.
	matrixTexts   = 12
	shownPairs    = 10
	comparedTexts = 500
	shownRunes    = 48
)

type embedCommand struct {
	engine engineFlags
	textFlags
	model, output string
	json, sparse  bool
	options       task.EmbedOptions
}

func newEmbed() *cobra.Command {
	c := &embedCommand{}
	cmd := &cobra.Command{
		Use:   "embed [TEXT | IMAGE]...",
		Short: "Turn texts or images into vectors",
		Long: `Turn texts or images into vectors: one row for each argument, and then for each text of --file.
With neither -o nor --json, it prints how similar they are to each other.
A SPLADE model gives sparse vectors, and it then prints each text's heaviest tokens.
An argument is an IMAGE if it ends as an image's name does. The default models are downloaded
on first use: all-MiniLM-L6-v2 for texts (90 MB), and DINOv2-small for images (90 MB).
To compare images with texts, name a CLIP or SigLIP model.`,
		Example: `  skiff embed "a cat sleeps" "a kitten naps" "tax law"
  skiff embed photos/*.jpg -o vectors.npy
  skiff embed --model hf:google/siglip-base-patch16-224 cat.jpg "a cat" "a dog"
  skiff embed --file lines.txt -o vectors.npy
  skiff embed --file reviews.csv --column text -o vectors.npy
  skiff embed --model ./my-model --prompt query --dimensions 256 --json "who naps?"
  cat lines.txt | skiff embed --model ./my-model --file - --json`,
		Args: c.checkArgs,
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.model, "model", "", "use `MODEL`: a folder, an .onnx or .gguf file, or hf:ORG/NAME")
	c.addTo(cmd)
	flags.StringVar(&c.options.Prompt, "prompt", "", "put the model's prompt `NAME`, such as query, before each text")
	flags.Var(parsed[int]{&c.options.Dimensions, parseDimensions}, "dimensions",
		"keep the first `N` numbers of each vector, or the largest of a sparse one")
	flags.BoolVar(&c.sparse, "sparse", false, "take sparse vectors from a plain masked language model")
	flags.VarP(parsed[string]{&c.output, npyPath}, "output", "o", "write float32[rows, size] to `FILE`, an .npy")
	flags.BoolVar(&c.json, "json", false, "print the vectors as a JSON array of arrays")
	c.engine.addTo(cmd)
	return cmd
}

func parseDimensions(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, errors.New("want a whole number above 0")
	}
	return n, nil
}

func npyPath(path string) (string, error) {
	if format, _ := tensorfile.FormatOf(path); format != tensorfile.NPY {
		return "", errors.New("want a name that ends in .npy")
	}
	return path, nil
}

func (c *embedCommand) run(cmd *cobra.Command, args []string) error {
	if err := checkFolderOf(c.output); err != nil {
		return err
	}
	texts, err := c.open(cmd, args)
	if err != nil {
		return err
	}
	defer texts.close()
	if slices.ContainsFunc(args, c.isImage) {
		return c.runWithImages(cmd, texts)
	}
	if c.sparse {
		return c.runSparse(cmd, texts)
	}
	loaded, err := loadTask(cmd, &c.engine, c.model, task.NewEmbedder)
	if errors.Is(err, task.ErrSparseModel) {
		return c.runSparse(cmd, texts)
	}
	if err != nil {
		return err
	}
	defer loaded.Close()
	embedder, err := loaded.With(c.options)
	if err != nil {
		return err
	}
	return c.write(cmd, embedder, texts, "text")
}

// A rowEmbedder gives a vector for each of a command's inputs. It is given them all, in order.
type rowEmbedder interface {
	Embed(ctx context.Context, inputs []string) ([][]float32, error)
	Dim() int
}

// write gives the output that the flags ask for, in which an input is called by some noun.
func (c *embedCommand) write(cmd *cobra.Command, embedder rowEmbedder, texts *textSource, noun string) error {
	ctx, w := cmd.Context(), cmd.OutOrStdout()
	switch {
	case c.output != "":
		return tensorfile.WriteRows(c.output, func(add func(*tensor.Tensor) error) error {
			return c.stream(ctx, w, embedder, texts, add)
		})
	case c.json:
		return c.stream(ctx, w, embedder, texts, func(*tensor.Tensor) error { return nil })
	default:
		return compareTexts(ctx, w, embedder, texts, noun)
	}
}

// stream gives each chunk's vectors to add, and under --json prints them.
func (c *embedCommand) stream(
	ctx context.Context, w io.Writer, embedder rowEmbedder, texts *textSource, add func(*tensor.Tensor) error,
) error {
	if !c.json {
		w = io.Discard
	}
	out := bufio.NewWriter(w)
	separator := ""
	fmt.Fprint(out, "[")
	for chunk, err := range texts.chunks(chunkTexts) {
		if err != nil {
			return err
		}
		vectors, err := embedder.Embed(ctx, chunk)
		if err != nil {
			return err
		}
		for i := 0; c.json && i < len(vectors); i++ {
			row, err := json.Marshal(vectors[i])
			if err != nil {
				return fmt.Errorf("the vector of %q: %w", describe.Shorten(chunk[i], shownRunes), err)
			}
			fmt.Fprintf(out, "%s\n%s", separator, row)
			separator = ","
		}
		rows := tensor.Of(slices.Concat(vectors...), len(vectors), embedder.Dim())
		if err := errors.Join(add(rows), out.Flush()); err != nil {
			return err
		}
	}
	fmt.Fprint(out, "\n]\n")
	return out.Flush()
}

func compareTexts(ctx context.Context, w io.Writer, embedder rowEmbedder, texts *textSource, noun string) error {
	var labels []string
	var vectors [][]float32
	scope := "all"
	for chunk, err := range texts.chunks(comparedTexts) {
		if err != nil {
			return err
		}
		kept := chunk[:min(len(chunk), comparedTexts-len(labels))]
		more, err := embedder.Embed(ctx, kept)
		if err != nil {
			return err
		}
		vectors = append(vectors, more...)
		for _, text := range kept {
			labels = append(labels, describe.Printable(describe.Shorten(text, shownRunes)))
		}
		if len(kept) < len(chunk) {
			scope = "the first"
			break
		}
	}
	switch {
	case len(labels) == 0:
		return fmt.Errorf("%s has no texts", texts.name)
	case len(labels) <= matrixTexts:
		printMatrix(w, labels, vectors)
	default:
		fmt.Fprintf(w, "The closest pairs, by cosine similarity, among %s %d %ss:\n", scope, len(labels), noun)
		for _, p := range closest(vectors, shownPairs) {
			fmt.Fprintf(w, "%6.3f %4d  %s\n", p.cosine, p.first+1, labels[p.first])
			fmt.Fprintf(w, "       %4d  %s\n", p.second+1, labels[p.second])
		}
	}
	fmt.Fprintf(w, "\nEach %s is a vector of %d numbers. Get them all with -o FILE.npy or --json.\n",
		noun, embedder.Dim())
	return nil
}

// printMatrix has the texts last, where their widths on a terminal don't matter.
func printMatrix(w io.Writer, labels []string, vectors [][]float32) {
	fmt.Fprint(w, "Cosine similarity:\n  ")
	for i := range labels {
		fmt.Fprintf(w, "%7d", i+1)
	}
	for i, label := range labels {
		fmt.Fprintf(w, "\n%2d", i+1)
		for _, other := range vectors {
			fmt.Fprintf(w, "%7.3f", cosine(vectors[i], other))
		}
		fmt.Fprint(w, "  ", label)
	}
	fmt.Fprintln(w)
}
