package main

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/base/bounded"
	"github.com/skiff/skiff/internal/media/picture/imagefile"
	"github.com/skiff/skiff/internal/tools/describe"
)

// largestImageFile holds the most pixels allowed at eight bytes each, and headers.
const largestImageFile = 1<<30 + 1<<24

// page says where an image is from.
type page struct {
	file    string
	number  int  // from 1 in a TIFF file, and otherwise 0
	several bool // whether the file has other pages
}

func (p page) String() string { return p.file + p.suffix() }

// suffix tells a page from the others of its file.
func (p page) suffix() string {
	if !p.several {
		return ""
	}
	return fmt.Sprintf(", page %d", p.number)
}

// eachImage does a task on each page of some files, and shows its result. It goes on past
// an image that cannot be read, and fails at the end. The task is loaded for the first good
// image, so that a wrong name costs no download.
func eachImage[Task io.Closer, Result any](cmd *cobra.Command, names []string, load func() (Task, error),
	do func(Task, context.Context, image.Image) (Result, error), show func(page, image.Image, Result) error,
) (failed error) {
	ctx := cmd.Context()
	var loaded Task
	ready := false
	defer func() {
		if ready {
			_ = loaded.Close()
		}
	}()
	for at, decode := range pagesOf(ctx, names, cmd.InOrStdin()) {
		m, err := decode()
		if err == nil && !ready {
			loaded, err = load()
			if err != nil {
				return err
			}
			ready = true
		}
		var result Result
		if err == nil {
			result, err = do(loaded, ctx, m)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			message := fmt.Sprintf("%v: %v", at, err)
			fmt.Fprintln(cmd.ErrOrStderr(), "skiff:", describe.Printable(message))
			failed = errReported
			continue
		}
		if err := show(at, m, result); err != nil {
			return err
		}
	}
	return failed
}

// pagesOf yields each page of some files with a way to decode it. What is wrong with
// a file as a whole follows its pages, as one more that fails.
func pagesOf(ctx context.Context, names []string, stdin io.Reader) iter.Seq2[page, func() (image.Image, error)] {
	return func(yield func(page, func() (image.Image, error)) bool) {
		for _, name := range names {
			pages, err := openImageFile(ctx, name, stdin)
			for _, p := range pages {
				if !yield(page{name, p.Number, len(pages) > 1}, p.Decode) {
					return
				}
			}
			if err != nil && !yield(page{file: name}, func() (image.Image, error) { return nil, err }) {
				return
			}
		}
	}
}

// openImageFile gives up a wait for a pipe when ctx ends.
func openImageFile(ctx context.Context, name string, stdin io.Reader) ([]imagefile.Page, error) {
	data, err := unlessCancelled(ctx, func() ([]byte, error) { return readImageFile(name, stdin) })
	if named, ok := errors.AsType[*os.PathError](err); ok {
		return nil, named.Err
	}
	if err != nil {
		return nil, err
	}
	return imagefile.Pages(data)
}

func readImageFile(name string, in io.Reader) ([]byte, error) {
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		in = file
	}
	data, err := bounded.ReadAll(in, largestImageFile)
	if errors.Is(err, bounded.ErrTooLarge) {
		return nil, errors.New("the file is over 1 GiB: shrink the image, or cut it into parts")
	}
	return data, err
}
