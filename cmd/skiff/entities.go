package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

type entitiesCommand struct {
	engine engineFlags
	textFlags
	model   string
	json    bool
	printed int // texts, so far
}

func newEntities() *cobra.Command {
	c := &entitiesCommand{}
	cmd := &cobra.Command{
		Use:   "entities TEXT...",
		Short: "Find the names of people, places and organisations in texts",
		Long: `Find the named entities in each TEXT, and then in each text of --file, however long.
It prints each one's probability, its label, the bytes where it starts and ends, and its words.
The default model, bert-base-NER, is downloaded on first use (430 MB). It reads English, and
finds people (PER), organisations (ORG), places (LOC) and other names (MISC).`,
		Example: `  skiff entities "Ada Lovelace was born in London."
  skiff entities --file news.csv --column text --json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 && c.file == "" {
				return errors.New("want some TEXT, or --file")
			}
			return c.check(args)
		},
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.model, "model", "", "use `MODEL`: a folder, an .onnx file, or hf:ORG/NAME")
	c.addTo(cmd)
	flags.BoolVar(&c.json, "json", false, "print an object for each text")
	c.engine.addTo(cmd)
	return cmd
}

func (c *entitiesCommand) run(cmd *cobra.Command, args []string) error {
	texts, err := c.open(cmd, args)
	if err != nil {
		return err
	}
	defer texts.close()
	finder, err := loadTask(cmd, &c.engine, c.model, task.NewEntityFinder)
	if err != nil {
		return err
	}
	defer finder.Close()
	several := len(args) > 1 || c.file != ""
	for chunk, err := range texts.chunks(chunkTexts) {
		if err != nil {
			return err
		}
		entities, err := finder.Find(cmd.Context(), chunk)
		if err != nil {
			return err
		}
		for i, text := range chunk {
			if err := c.print(cmd.OutOrStdout(), text, entities[i], several); err != nil {
				return err
			}
		}
	}
	return nil
}

// print heads each of several texts as head(1) does.
func (c *entitiesCommand) print(w io.Writer, input string, entities []task.Entity, several bool) error {
	if c.json {
		return printEntitiesAsJSON(w, input, entities)
	}
	var text strings.Builder
	c.printed++
	if c.printed > 1 {
		text.WriteByte('\n')
	}
	if several {
		fmt.Fprintf(&text, "==> %s <==\n", describe.Printable(describe.Shorten(input, listedRunes)))
	}
	for _, e := range entities {
		label, words := describe.Printable(e.Label), describe.Printable(oneLine(e.Text))
		fmt.Fprintf(&text, "%.4f  %-4s  %d-%d  %s\n", e.Score, label, e.Start, e.End, words)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func printEntitiesAsJSON(w io.Writer, input string, entities []task.Entity) error {
	type entity struct {
		Label string  `json:"label"`
		Score float32 `json:"score"`
		Text  string  `json:"text"`
		Start int     `json:"start"`
		End   int     `json:"end"`
	}
	result := struct {
		Input    string   `json:"input"`
		Entities []entity `json:"entities"`
	}{input, make([]entity, len(entities))}
	for i, e := range entities {
		result.Entities[i] = entity{e.Label, float32(e.Score), e.Text, e.Start, e.End}
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
