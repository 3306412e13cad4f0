package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/plainjson"
	"github.com/skiff/skiff/internal/tools/describe"
	"github.com/skiff/skiff/task"
)

// maxPromptBytes is more than any context holds.
const maxPromptBytes = 16 << 20

// usualMaxTokens ends a text that neither the user nor the model has limited.
const usualMaxTokens = 512

type generateCommand struct {
	engine           engineFlags
	given            task.Overrides
	sampling         task.Sampling // with the model's own settings, once it is loaded
	contextLength    int           // the model's
	model, system    string
	schema           string // the name of its file
	variables        map[string]any
	chat, raw, stats bool
}

func newGenerate() *cobra.Command {
	c := &generateCommand{}
	cmd := &cobra.Command{
		Use:   "generate [PROMPT]",
		Short: "Generate text with a language model",
		Long: `Generate text with a language model, and print it as it comes. A model with a chat
template answers PROMPT, as does an encoder-decoder such as T5 or BART, and any
other continues it. For -, the prompt is read from standard input. The default
model, SmolLM2-135M-Instruct, is downloaded on first use (270 MB).

Sampling flags that are left out follow the model's generation_config.json; a
model that states none takes the likeliest tokens.`,
		Example: `  skiff generate "What is the capital of France?"
  skiff generate --schema city.json "Describe Paris."
  skiff generate --chat --temperature 0.7 --top-p 0.9
  skiff generate --model hf:distilbert/distilgpt2 --max-tokens 30 "Once upon a time"`,
		Args: c.check,
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	given := &c.given
	flags.StringVar(&c.model, "model", "", "use `MODEL`: a checkpoint's folder, a .gguf file or hf:ORG/NAME[:QUANT]")
	flags.BoolVar(&c.chat, "chat", false, "hold a conversation, with a turn for each line of standard input")
	flags.BoolVar(&c.raw, "raw", false, "continue PROMPT, without the chat template")
	flags.StringVar(&c.system, "system", "", "begin with the system message `TEXT`")
	flags.StringVar(&c.schema, "schema", "", "answer with JSON that fits the JSON Schema in `FILE`")
	flags.Var(parsed[map[string]any]{&c.variables, parseVariables}, "chat-template-kwargs",
		`give the chat template the variables in `+"`JSON`"+`, such as {"enable_thinking": false}`)
	flags.Var(optional[int]{&given.MaxTokens}, "max-tokens",
		"stop after `N` new tokens; 0 is no limit (default the model's, or 512)")
	flags.Var(optional[float64]{&given.Temperature}, "temperature",
		"sample at temperature `T`; 0 takes the likeliest token")
	flags.Var(optional[int]{&given.TopK}, "top-k", "sample from the `K` likeliest tokens; 0 is all")
	flags.Var(optional[float64]{&given.TopP}, "top-p", "sample from the fewest tokens whose probabilities reach `P`")
	flags.Var(optional[float64]{&given.MinP}, "min-p",
		"sample from the tokens with at least `P` of the likeliest one's probability")
	flags.Var(optional[float64]{&given.RepetitionPenalty}, "repetition-penalty",
		"weigh against the tokens so far, by a `FACTOR` above 1")
	flags.Var(optional[int]{&given.Beams}, "beams", "search with `N` beams, if the model is an encoder-decoder")
	flags.Var(optional[int64]{&given.Seed}, "seed", "sample repeatably, from seed `N` (default random)")
	flags.StringArrayVar(&given.Stop, "stop", nil, "stop before `TEXT`; may be repeated")
	flags.BoolVar(&c.stats, "stats", false, "print token counts and speeds to standard error")
	c.engine.addTo(cmd)
	return cmd
}

func parseVariables(text string) (map[string]any, error) {
	var members map[string]json.RawMessage // which keep the order of their keys
	err := plainjson.Decode([]byte(text), &members)
	variables := map[string]any{}
	for name, value := range members {
		variables[name] = value
	}
	return variables, err
}

func (c *generateCommand) needsTemplate() bool { return c.chat || c.system != "" || c.variables != nil }

func (c *generateCommand) check(_ *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return fmt.Errorf("want one PROMPT, got %d arguments: put it in quotes", len(args))
	case len(args) == 0 && !c.chat:
		return errors.New("want a PROMPT, or --chat")
	case c.raw && c.needsTemplate():
		return errors.New("--chat, --system and --chat-template-kwargs need the chat template, which --raw turns off")
	case c.schema != "" && c.given.Stop != nil:
		return errors.New("--stop would cut short the JSON that --schema asks for")
	case c.chat && len(args) == 1 && args[0] == "-":
		return errors.New("--chat reads standard input already: leave out the -")
	}
	return c.given.Validate()
}

func (c *generateCommand) run(cmd *cobra.Command, args []string) error {
	constraint, err := readSchema(c.schema)
	if err != nil {
		return err
	}
	generator, err := loadTask(cmd, &c.engine, c.model, task.NewGenerator)
	if err != nil {
		return err
	}
	defer generator.Close()
	c.sampling, err = generator.Sampling(c.given)
	if err != nil {
		return err
	}
	c.sampling.Constraint = constraint
	c.contextLength = generator.ContextLength()
	if c.given.MaxTokens == nil && c.sampling.MaxTokens == 0 && c.sampling.MaxLength == 0 {
		c.sampling.MaxTokens = usualMaxTokens
	}
	if !generator.CanChat() && c.needsTemplate() {
		return fmt.Errorf("%s has no chat template, which --chat, --system and --chat-template-kwargs need", c.model)
	}
	chat := generator.NewChat()
	chat.Variables = c.variables
	if c.system != "" {
		chat.Messages = []task.Message{{Role: "system", Content: c.system}}
	}
	for _, prompt := range args {
		if err := c.answer(cmd, generator, chat, prompt); err != nil {
			return err
		}
	}
	if c.chat {
		return c.converse(cmd, chat)
	}
	return nil
}

// readSchema returns nil if no file is named.
func readSchema(path string) (*task.Constraint, error) {
	if path == "" {
		return nil, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	schema, err := io.ReadAll(io.LimitReader(file, maxPromptBytes)) // far past the limit of a schema
	if err != nil {
		return nil, err
	}
	constraint, err := task.NewSchema(schema)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return constraint, nil
}

// answer prints what follows the PROMPT argument.
func (c *generateCommand) answer(cmd *cobra.Command, generator *task.Generator, chat *task.Chat, prompt string) error {
	ctx := cmd.Context()
	if prompt == "-" {
		var err error
		prompt, err = unlessCancelled(ctx, func() (string, error) { return readPrompt(cmd.InOrStdin()) })
		if err != nil {
			return err
		}
	}
	tokens := chat.Say(ctx, prompt, c.sampling)
	if c.raw || !generator.CanChat() {
		tokens = generator.Generate(ctx, prompt, c.sampling)
	}
	return c.print(cmd, tokens)
}

func readPrompt(r io.Reader) (string, error) {
	data, err := io.ReadAll(io.LimitReader(r, maxPromptBytes+1))
	if len(data) > maxPromptBytes {
		return "", fmt.Errorf("the prompt is over the limit of %d MiB", maxPromptBytes>>20)
	}
	if !utf8.Valid(data) {
		return "", errNotUTF8
	}
	return string(data), err
}

var errNotUTF8 = errors.New("standard input is not UTF-8 text")

// unlessCancelled lets Ctrl-C end the wait for input.
func unlessCancelled[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var input, none T
	done := make(chan error, 1)
	go func() {
		var err error
		input, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return input, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

func (c *generateCommand) converse(cmd *cobra.Command, chat *task.Chat) error {
	lines := bufio.NewScanner(cmd.InOrStdin())
	typed := isTerminal(cmd.InOrStdin())
	lines.Buffer(nil, maxPromptBytes)
	nextLine := func() (string, error) {
		if lines.Scan() {
			return strings.TrimSpace(lines.Text()), nil
		}
		return "", errors.Join(io.EOF, lines.Err())
	}
	for {
		if typed {
			cmd.PrintErr("> ")
		}
		line, err := unlessCancelled(cmd.Context(), nextLine)
		switch {
		case errors.Is(err, io.EOF):
			return lines.Err()
		case !utf8.ValidString(line):
			return errNotUTF8
		case line == "/reset":
			kept := generic.Pick(c.system != "", 1, 0) // the system message
			chat.Messages = chat.Messages[:kept]
		case line != "":
			err = c.print(cmd, chat.Say(cmd.Context(), line, c.sampling))
		}
		if typed && errors.Is(err, skiff.ErrBadInput) {
			cmd.PrintErrf("skiff: %s (/reset forgets the conversation)\n", describe.Printable(err.Error()))
		} else if err != nil {
			return err
		}
	}
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	if !ok {
		return false
	}
	info, err := file.Stat()
	return err == nil && info.Mode()&os.ModeCharDevice != 0
}
