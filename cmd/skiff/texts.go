package main

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/lines"
)

// chunkBytes bounds the memory of a chunk of long texts.
const chunkBytes = 8 << 20

// textSource is a command's arguments, and then the lines of a file.
type textSource struct {
	args []string
	name string
	file io.ReadCloser // nil if there is none
}

// openTexts takes "" for no file, and "-" for standard input.
func openTexts(cmd *cobra.Command, args []string, path string) (*textSource, error) {
	s := &textSource{args: args, name: path}
	switch path {
	case "":
		return s, nil
	case "-":
		s.name, s.file = "standard input", io.NopCloser(cmd.InOrStdin())
	default:
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		s.file = file
	}
	s.file = interruptible(cmd.Context(), s.file)
	return s, nil
}

// interruptible lets ctx end a read that waits on a terminal or a pipe.
func interruptible(ctx context.Context, source io.ReadCloser) io.ReadCloser {
	r, w := io.Pipe()
	forget := context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		defer source.Close()
		defer forget()
		_, err := io.Copy(w, source)
		w.CloseWithError(err)
	}()
	return r
}

func (s *textSource) close() {
	if s.file != nil {
		_ = s.file.Close() // it was only read
	}
}

func (s *textSource) all(yield func(string, error) bool) {
	for _, text := range s.args {
		if !yield(text, nil) {
			return
		}
	}
	if s.file == nil {
		return
	}
	for line, err := range lines.Read(s.file) {
		if err != nil {
			err = fmt.Errorf("%s: %w", s.name, err)
		}
		if !yield(line, err) {
			return
		}
	}
}

// chunks yields the texts, up to size at a time. The last chunk may be empty, and
// there is always one.
func (s *textSource) chunks(size int) iter.Seq2[[]string, error] {
	return func(yield func([]string, error) bool) {
		var chunk []string
		bytes := 0
		for text, err := range s.all {
			if err != nil {
				yield(nil, err)
				return
			}
			if chunk, bytes = append(chunk, text), bytes+len(text); len(chunk) == size || bytes >= chunkBytes {
				if !yield(chunk, nil) {
					return
				}
				chunk, bytes = nil, 0
			}
		}
		yield(chunk, nil)
	}
}
