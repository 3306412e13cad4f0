package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

// listedRunes keeps a text and its numbers to one line of a wide terminal.
const listedRunes = 100

type rerankCommand struct {
	engine engineFlags
	textFlags
	model string
	top   int
	json  bool
}

func newRerank() *cobra.Command {
	c := &rerankCommand{}
	cmd := &cobra.Command{
		Use:   "rerank QUERY TEXT...",
		Short: "Order texts by how well they answer a query",
		Long: `Order texts by how well they answer a query: each TEXT, and then each text of --file.
It prints the probability that a text is relevant, its number and the text, best first.
A blank text keeps its number, but is not ranked.
The default model, ms-marco-MiniLM-L6-v2, is downloaded on first use (90 MB).`,
		Example: `  skiff rerank "who wrote Hamlet?" "A hamlet is a small village." "Shakespeare wrote Hamlet."
  skiff rerank "refund policy" --file passages.txt --top 5 --json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 || len(args) == 1 && c.file == "" {
				return errors.New("want a QUERY, and some TEXT or --file")
			}
			return c.check(args)
		},
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.model, "model", "", "use `MODEL`: a folder, an .onnx or .gguf file, or hf:ORG/NAME")
	c.addTo(cmd)
	flags.Var(parsed[int]{&c.top, parseTop}, "top", "print only the best `N` (default all)")
	flags.BoolVar(&c.json, "json", false, "print a JSON array with each text's index, score and logit")
	c.engine.addTo(cmd)
	return cmd
}

func parseTop(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, errors.New("want a whole number, or 0 for all")
	}
	return n, nil
}

// best returns the start of a list, or for a top of 0 all of it.
func best[T any](list []T, top int) []T {
	if top > 0 && top < len(list) {
		return list[:top]
	}
	return list
}

func (c *rerankCommand) run(cmd *cobra.Command, args []string) error {
	source, err := c.open(cmd, args[1:])
	if err != nil {
		return err
	}
	defer source.close()
	var texts []string
	for text, err := range source.all {
		if err != nil {
			return err
		}
		texts = append(texts, text)
	}
	written, positions := withoutBlanks(texts)
	reranker, err := loadTask(cmd, &c.engine, c.model, task.NewReranker)
	if err != nil {
		return err
	}
	defer reranker.Close()
	matches, err := reranker.Rerank(cmd.Context(), args[0], written)
	if err != nil {
		return err
	}
	matches = best(matches, c.top)
	for i, m := range matches {
		matches[i].Index = positions[m.Index]
	}
	if c.json {
		return printMatchesAsJSON(cmd.OutOrStdout(), texts, matches)
	}
	return printMatches(cmd.OutOrStdout(), texts, matches)
}

func printMatches(w io.Writer, texts []string, matches []task.Match) error {
	out := bufio.NewWriter(w)
	digits := len(strconv.Itoa(len(texts)))
	for _, m := range matches {
		text := describe.Printable(describe.Shorten(texts[m.Index], listedRunes))
		fmt.Fprintf(out, "%.4f  %*d  %s\n", m.Score, digits, m.Index+1, text)
	}
	return out.Flush()
}

func printMatchesAsJSON(w io.Writer, texts []string, matches []task.Match) error {
	type match struct {
		Index int     `json:"index"`
		Score float32 `json:"score"`
		Logit float32 `json:"logit"`
		Text  string  `json:"text"`
	}
	list := make([]match, len(matches))
	for i, m := range matches {
		list[i] = match{m.Index, float32(m.Score), float32(m.Logit), texts[m.Index]}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(list)
}
