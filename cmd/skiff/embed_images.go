package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"image"
	"io/fs"
	"os"
	"runtime"
	"slices"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

// imagesAtOnce bounds the memory of decoded photographs, and still gives several cores one each.
const imagesAtOnce = 8

func (c *embedCommand) isImage(arg string) bool { return !c.text && hasExtension(arg, imageExtensions) }

// checkArgs also settles whether all the arguments are texts.
func (c *embedCommand) checkArgs(_ *cobra.Command, args []string) error {
	if len(args) == 0 && c.file == "" {
		return errors.New("want some TEXT, an IMAGE, or --file")
	}
	texts := slices.DeleteFunc(slices.Clone(args), c.isImage)
	if err := c.check(texts); err != nil {
		return err
	}
	if len(texts) == len(args) {
		c.text = true
		return nil
	}
	first := args[slices.IndexFunc(args, c.isImage)]
	switch {
	case c.sparse || c.options.Prompt != "" || c.options.Dimensions > 0:
		return fmt.Errorf("--prompt, --dimensions and --sparse are for texts, but %q names an image", first)
	case slices.ContainsFunc(texts, func(text string) bool { return !utf8.ValidString(text) }):
		return errors.New("an argument is not UTF-8 text: convert it, or set the terminal to UTF-8")
	case c.model == "" && (len(texts) > 0 || c.file != ""):
		return fmt.Errorf("%q names an image, but there are texts too: give a --model that takes both, "+
			"such as hf:google/siglip-base-patch16-224, or --text", first)
	}
	return nil
}

func (c *embedCommand) runWithImages(cmd *cobra.Command, inputs *textSource) error {
	mixed := &mixedEmbedder{
		isImage: generic.Map(inputs.args, c.isImage),
		workers: min(cmp.Or(c.engine.threads, runtime.GOMAXPROCS(0)), imagesAtOnce),
	}
	err := mixed.checkFiles(cmd, inputs.args)
	if err != nil {
		return err
	}
	mixed.images, err = loadTask(cmd, &c.engine, c.model, task.NewImageEmbedder)
	if err != nil {
		return err
	}
	defer mixed.images.Close()
	if c.file == "" && !slices.Contains(mixed.isImage, false) {
		return c.write(cmd, mixed, inputs, "image")
	}
	mixed.texts, err = loadTask(cmd, &c.engine, c.model, task.NewEmbedder)
	if err != nil {
		return fmt.Errorf("to embed texts beside images, want a whole CLIP or SigLIP model: %w", err)
	}
	defer mixed.texts.Close()
	return c.write(cmd, mixed, inputs, "input")
}

// mixedEmbedder takes the names of images, among texts.
type mixedEmbedder struct {
	images *task.ImageEmbedder
	texts  *task.Embedder // nil if there are only images
	// isImage tells of the arguments that are yet to come. What follows them is text.
	isImage []bool
	workers int // that each decode one file
}

// checkFiles reports every image that cannot be read. Rows are known only by their order, so one such
// file stops the command, and it should do that before any download or any other work is spent.
func (e *mixedEmbedder) checkFiles(cmd *cobra.Command, args []string) (failed error) {
	faults := make([]error, len(args))
	e.inParallel(len(args), func(i int) {
		info, err := os.Stat(args[i])
		switch {
		case !e.isImage[i]:
		case errors.Is(err, fs.ErrNotExist):
			faults[i] = fmt.Errorf("%q names an image, but there is no such file: give --text if it is a text", args[i])
		case err != nil || info.Mode()&fs.ModeNamedPipe == 0: // a pipe can be read only once
			_, faults[i] = decodeOnePage(cmd.Context(), args[i])
		}
	})
	if err := cmd.Context().Err(); err != nil {
		return err
	}
	for _, fault := range faults {
		if fault != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "skiff:", describe.Printable(fault.Error()))
			failed = errReported
		}
	}
	return failed
}

func (e *mixedEmbedder) inParallel(count int, do func(i int)) {
	var calls errgroup.Group
	calls.SetLimit(e.workers)
	for i := range count {
		calls.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = calls.Wait() // none fails
}

func (e *mixedEmbedder) Dim() int { return e.images.Dim() }

func (e *mixedEmbedder) Embed(ctx context.Context, inputs []string) ([][]float32, error) {
	isImage := make([]bool, len(inputs))
	e.isImage = e.isImage[copy(isImage, e.isImage):]
	var vectors [][]float32
	for len(inputs) > 0 {
		alike := slices.Index(isImage, !isImage[0])
		if alike < 0 {
			alike = len(inputs)
		}
		embed := e.texts.Embed
		if isImage[0] {
			alike = min(alike, imagesAtOnce)
			embed = e.embedFiles
		}
		more, err := embed(ctx, inputs[:alike])
		if err != nil {
			return nil, err
		}
		vectors = append(vectors, more...)
		inputs, isImage = inputs[alike:], isImage[alike:]
	}
	return vectors, nil
}

func (e *mixedEmbedder) embedFiles(ctx context.Context, names []string) ([][]float32, error) {
	images, faults := make([]image.Image, len(names)), make([]error, len(names))
	e.inParallel(len(names), func(i int) { images[i], faults[i] = decodeOnePage(ctx, names[i]) })
	if err := cmp.Or(faults...); err != nil {
		return nil, err
	}
	vectors, err := e.images.Embed(ctx, images)
	if err != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("of %q: %w", names, err)
	}
	return vectors, err
}

func decodeOnePage(ctx context.Context, name string) (m image.Image, err error) {
	for at, decode := range pagesOf(ctx, []string{name}, nil) {
		if at.several {
			return nil, fmt.Errorf("%s has several pages, but gets one row: save each page as a file", name)
		}
		m, err = decode()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return m, nil
}
