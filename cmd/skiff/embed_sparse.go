package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tokenizer"
)

// shownTokens is how many of a sparse vector's largest weights are printed.
const shownTokens = 8

type sparseValue struct {
	Index int32   `json:"index"`
	Value float32 `json:"value"`
}

func (c *embedCommand) runSparse(cmd *cobra.Command, texts *textSource) error {
	if c.output != "" {
		return errors.New("sparse vectors have no .npy form: use --json in place of -o")
	}
	loaded, err := loadTask(cmd, &c.engine, c.model, task.NewSparseEmbedder)
	if err != nil {
		return err
	}
	defer loaded.Close()
	embedder, err := loaded.With(c.options)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(cmd.OutOrStdout())
	separator := ""
	if c.json {
		fmt.Fprint(out, "[")
	}
	for chunk, err := range texts.chunks(chunkTexts) {
		if err != nil {
			return err
		}
		vectors, err := embedder.Embed(cmd.Context(), chunk)
		if err != nil {
			return err
		}
		for i, vector := range vectors {
			values := sparseValues(vector)
			if !c.json {
				printLargest(out, embedder.Tokenizer(), chunk[i], values)
				continue
			}
			row, _ := json.Marshal(values) // the embedder gives only finite weights
			fmt.Fprintf(out, "%s\n%s", separator, row)
			separator = ","
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	if c.json {
		fmt.Fprint(out, "\n]\n")
	}
	return out.Flush()
}

func sparseValues(vector task.SparseVector) []sparseValue {
	values := make([]sparseValue, len(vector.Values))
	for i := range values {
		values[i] = sparseValue{vector.Indices[i], vector.Values[i]}
	}
	return values
}

func printLargest(w io.Writer, vocabulary *tokenizer.Tokenizer, text string, values []sparseValue) {
	fmt.Fprintf(w, "%s (%d weights)\n", describe.Printable(describe.Shorten(text, shownRunes)), len(values))
	slices.SortStableFunc(values, func(a, b sparseValue) int { return cmp.Compare(b.Value, a.Value) })
	for _, v := range values[:min(len(values), shownTokens)] {
		token, _ := vocabulary.Token(int64(v.Index))
		fmt.Fprintf(w, "%8.3f  %s\n", v.Value, describe.Printable(cmp.Or(token, fmt.Sprint("#", v.Index))))
	}
}
