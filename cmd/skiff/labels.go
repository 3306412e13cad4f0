package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

// print heads each of several inputs as head(1) does.
func (c *classifyCommand) print(w io.Writer, input string, labels []task.Label, several bool) error {
	return c.printPage(w, page{file: input}, labels, several)
}

func (c *classifyCommand) printPage(w io.Writer, at page, labels []task.Label, several bool) error {
	labels = best(labels, c.top)
	if c.json {
		return printLabelsAsJSON(w, at, labels)
	}
	var text strings.Builder
	c.printed++
	if c.printed > 1 {
		text.WriteByte('\n')
	}
	if several {
		fmt.Fprintf(&text, "==> %s%s <==\n", describe.Printable(describe.Shorten(at.file, listedRunes)), at.suffix())
	}
	for _, label := range labels {
		fmt.Fprintf(&text, "%.4f  %s\n", label.Score, describe.Printable(label.Name))
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func printLabelsAsJSON(w io.Writer, at page, labels []task.Label) error {
	type label struct {
		Label string  `json:"label"`
		Score float32 `json:"score"`
	}
	result := struct {
		Input  string  `json:"input"`
		Page   int     `json:"page,omitempty"`
		Labels []label `json:"labels"`
	}{at.file, at.number, make([]label, len(labels))}
	for i, l := range labels {
		result.Labels[i] = label{l.Name, float32(l.Score)}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
