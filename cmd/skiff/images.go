package main

import (
	"context"
	"errors"
	"fmt"
	"image"
	"io"
	"os"

	"github.com/skiff/skiff/internal/describe"
	"github.com/skiff/skiff/task"
	"github.com/spf13/cobra"
)

// largestImageFile holds the most pixels allowed at eight bytes each, and headers.
const largestImageFile = 1<<30 + 1<<24

// eachImage does a task on each of some files, and shows its result. It goes on past an image
// that cannot be read, and fails at the end. The task is loaded for the first good image, so
// that a wrong name costs no download.
func eachImage[Task io.Closer, Result any](cmd *cobra.Command, names []string, load func() (Task, error),
	do func(Task, context.Context, image.Image) (Result, error), show func(i int, m image.Image, result Result) error,
) (failed error) {
	ctx := cmd.Context()
	var loaded Task
	ready := false
	for i, name := range names {
		m, err := loadImage(ctx, name, cmd.InOrStdin())
		if err == nil && !ready {
			if loaded, err = load(); err != nil {
				return err
			}
			ready = true
			defer loaded.Close()
		}
		var result Result
		if err == nil {
			result, err = do(loaded, ctx, m)
		}
		if ctx.Err() != nil {
			return ctx.Err()
		} else if err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), "skiff:", describe.Printable(name+": "+err.Error()))
			failed = errReported
		} else if err := show(i, m, result); err != nil {
			return err
		}
	}
	return failed
}

// loadImage gives up a wait for a pipe when ctx ends.
func loadImage(ctx context.Context, name string, stdin io.Reader) (image.Image, error) {
	data, err := unlessCancelled(ctx, func() ([]byte, error) { return readImageFile(name, stdin) })
	if named, ok := errors.AsType[*os.PathError](err); ok {
		return nil, named.Err
	} else if err != nil {
		return nil, err
	}
	return task.DecodeImage(data)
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
	data, err := io.ReadAll(io.LimitReader(in, largestImageFile+1))
	if len(data) > largestImageFile {
		return nil, errors.New("the file is over 1 GiB: shrink the image, or cut it into parts")
	}
	return data, err
}
