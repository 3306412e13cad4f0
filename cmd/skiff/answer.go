package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/base/bounded"
	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

// largestContext is the most that a tokenizer takes.
const largestContext = 64 << 20

type answerCommand struct {
	engine        engineFlags
	model         string
	context, file string
	text, json    bool
}

func newAnswer() *cobra.Command {
	c := &answerCommand{}
	cmd := &cobra.Command{
		Use:   "answer --context TEXT QUESTION",
		Short: "Find the words of a text that answer a question",
		Long: `Find the words of a text, however long, that answer a question.
It prints their probability, the bytes where they start and end, and the words. There is
always an answer, so a low probability is the only sign that the text does not say.
The default model, DistilBERT trained on SQuAD, is downloaded on first use (260 MB).`,
		Example: `  skiff answer --context "Ada Lovelace was born in London in 1815." "Where was Ada born?"
  skiff answer --context-file manual.txt --json "How long is the warranty?"`,
		Args: c.checkArgs,
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.model, "model", "", "use `MODEL`: a folder, an .onnx file, or hf:ORG/NAME")
	flags.StringVar(&c.context, "context", "", "look for the answer in `TEXT`")
	flags.StringVar(&c.file, "context-file", "", "look for the answer in the whole of `FILE`; - is standard input")
	flags.BoolVar(&c.text, "text", false, "take --context as a TEXT, even if it names a file")
	flags.BoolVar(&c.json, "json", false, "print an object with the text, score, start and end")
	c.engine.addTo(cmd)
	return cmd
}

func (c *answerCommand) checkArgs(_ *cobra.Command, args []string) error {
	switch {
	case len(args) != 1:
		return fmt.Errorf("want one QUESTION, in quotes, got %d arguments", len(args))
	case strings.TrimSpace(args[0]) == "":
		return errors.New("the QUESTION is blank")
	case (strings.TrimSpace(c.context) == "") == (c.file == ""):
		return errors.New("want the text to answer from, as either --context or --context-file")
	case !c.text && (c.context == "-" || namesTextFile(c.context) || exists(c.context)):
		return fmt.Errorf("%q names a file: give --context-file to read it, or --text to take it as a text", c.context)
	}
	return nil
}

func (c *answerCommand) run(cmd *cobra.Command, args []string) error {
	text, err := c.readContext(cmd)
	if err != nil {
		return err
	}
	answerer, err := loadTask(cmd, &c.engine, c.model, task.NewAnswerer)
	if err != nil {
		return err
	}
	defer answerer.Close()
	a, err := answerer.Answer(cmd.Context(), args[0], text)
	if err != nil {
		return err
	}
	if c.json {
		return printAnswerAsJSON(cmd.OutOrStdout(), a)
	}
	words := describe.Printable(oneLine(a.Text))
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%.4f  %d-%d  %s\n", a.Score, a.Start, a.End, words)
	return err
}

// readContext leaves a file's bytes as they are, so that an answer's offsets are the file's.
func (c *answerCommand) readContext(cmd *cobra.Command) (string, error) {
	if c.file == "" {
		return c.context, nil
	}
	name, source := "standard input", io.NopCloser(cmd.InOrStdin())
	if c.file != "-" {
		file, err := os.Open(c.file)
		if err != nil {
			return "", err
		}
		name, source = c.file, file
	}
	source = interruptible(cmd.Context(), source)
	defer source.Close()
	data, err := bounded.ReadAll(source, largestContext)
	switch {
	case errors.Is(err, bounded.ErrTooLarge):
		return "", fmt.Errorf("%s is over the limit of %d MiB", name, largestContext>>20)
	case err != nil:
		return "", err
	case !utf8.Valid(data):
		return "", fmt.Errorf("%s is not UTF-8 text", name)
	}
	return string(data), nil
}

func printAnswerAsJSON(w io.Writer, a task.Answer) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(struct {
		Text  string  `json:"text"`
		Score float32 `json:"score"`
		Start int     `json:"start"`
		End   int     `json:"end"`
	}{a.Text, float32(a.Score), a.Start, a.End})
}
