package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/base/lines"
	tables "github.com/skiff/skiff/internal/format/table"
)

// chunkBytes bounds the memory of a chunk of long texts.
const chunkBytes = 8 << 20

// textFlags are those of every command that takes texts.
type textFlags struct {
	file, column string
	// text says that no argument names a file.
	text bool
}

func (f *textFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.file, "file", "",
		"take a text from each line of `FILE`, or each row if it is CSV, TSV or JSON; - is standard input")
	flags.StringVar(&f.column, "column", "", "take the texts from the column `NAME` of --file, if it has several")
	flags.BoolVar(&f.text, "text", false, "take every argument as a TEXT, even one that names a file")
}

// check refuses arguments that were probably not meant as texts.
func (f *textFlags) check(args []string) error {
	if f.column != "" && f.file == "" {
		return errors.New("--column needs --file")
	}
	if f.text {
		return nil
	}
	for _, arg := range args {
		if err := refuseFileName(arg); err != nil {
			return err
		}
	}
	return nil
}

// textSource is a command's arguments, and then the lines or a column of a file.
type textSource struct {
	args []string
	name string
	file io.ReadCloser // nil if there is none
	rows iter.Seq2[string, error]
}

// open reads a table's header at once, so that a wrong column costs no download.
func (f *textFlags) open(cmd *cobra.Command, args []string) (*textSource, error) {
	s := &textSource{args: args, name: f.file}
	switch f.file {
	case "":
		return s, nil
	case "-":
		s.name = "standard input"
		s.file = io.NopCloser(cmd.InOrStdin())
	default:
		file, err := os.Open(f.file)
		if err != nil {
			return nil, err
		}
		s.file = file
	}
	s.file = interruptible(cmd.Context(), s.file)
	if f.column == "" && !tables.IsName(f.file) {
		s.rows = lines.Read(s.file)
		return s, nil
	}
	rows, err := readColumn(s.file, f.file, f.column)
	if err != nil {
		s.close()
		return nil, fmt.Errorf("%s: %w", s.name, err)
	}
	s.rows = rows
	return s, nil
}

func readColumn(file io.Reader, fileName, column string) (iter.Seq2[string, error], error) {
	t, err := tables.Open(file, fileName, column)
	if err != nil {
		return nil, err
	}
	column, err = t.Column(column)
	if err != nil {
		return nil, err
	}
	return func(yield func(string, error) bool) {
		for record, err := range t.Records() {
			var text string
			if err == nil {
				text, err = record.Text(column)
			}
			if !yield(text, err) {
				return
			}
		}
	}, nil
}

// withoutBlanks returns the texts that have more than spaces, and the position of each among all.
// A model would score a blank one too, and the score would mean nothing.
func withoutBlanks(all []string) (texts []string, positions []int) {
	for i, text := range all {
		if strings.TrimSpace(text) != "" {
			texts = append(texts, text)
			positions = append(positions, i)
		}
	}
	return texts, positions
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
	for text, err := range s.rows {
		if err != nil {
			err = fmt.Errorf("%s: %w", s.name, err)
		}
		if !yield(text, err) {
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
			chunk = append(chunk, text)
			bytes += len(text)
			if len(chunk) == size || bytes >= chunkBytes {
				if !yield(chunk, nil) {
					return
				}
				chunk, bytes = nil, 0
			}
		}
		yield(chunk, nil)
	}
}
