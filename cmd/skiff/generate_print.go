package main

import (
	"fmt"
	"io"
	"iter"
	"strings"
	"time"
	"unicode"

	"github.com/skiff/skiff/task"
	"github.com/spf13/cobra"
)

// withoutControls keeps a model from sending commands to the terminal.
func withoutControls(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' {
		return -1
	}
	return r
}

// print shows an answer as it comes. One that must fit a schema waits until it is whole.
func (c *generateCommand) print(cmd *cobra.Command, tokens iter.Seq2[task.Token, error]) error {
	out := cmd.OutOrStdout()
	var held strings.Builder
	if c.sampling.Constraint != nil {
		out = &held
	}
	last, err := c.copyTokens(cmd, out, tokens)
	switch {
	case err != nil:
		return err
	case c.sampling.Constraint == nil && last.Finish == task.FinishLength:
		c.explainLimit(cmd, last.Usage)
	case last.Finish == task.FinishLength:
		return fmt.Errorf("%w, after %d: %s", task.ErrCutShort, last.Usage.Generated, c.remedy(last.Usage))
	}
	_, err = io.WriteString(cmd.OutOrStdout(), held.String())
	return err
}

// copyTokens writes the answer to out, and any reasoning to standard error.
func (c *generateCommand) copyTokens(
	cmd *cobra.Command, out io.Writer, tokens iter.Seq2[task.Token, error],
) (last task.Token, err error) {
	start := time.Now()
	var reading time.Duration
	isReasoning := false
	for token, err := range tokens {
		if err != nil {
			if last.Usage.Generated > 0 {
				fmt.Fprintln(out)
			}
			return last, err
		}
		last = token
		if token.Usage.Generated == 1 {
			reading = time.Since(start)
			start = time.Now()
		}
		cmd.PrintErr(strings.Map(withoutControls, token.Reasoning))
		isReasoning = isReasoning || token.Reasoning != ""
		if isReasoning && (token.Text != "" || token.Finish != "") {
			cmd.PrintErr("\n\n")
			isReasoning = false
		}
		if _, err := io.WriteString(out, c.printable(token.Text)); err != nil {
			return last, err
		}
	}
	fmt.Fprintln(out)
	writing := time.Since(start)
	if c.sampling.Beams > 1 && c.sampling.Constraint == nil {
		// The tokens came at once, so both rates are over the whole time.
		reading += writing
		writing = reading
	}
	if c.stats {
		printStats(cmd, last.Usage, reading, writing)
	}
	return last, nil
}

// printable keeps the value of JSON, where a control character can only be within a string.
func (c *generateCommand) printable(text string) string {
	if c.sampling.Constraint == nil {
		return strings.Map(withoutControls, text)
	}
	var escaped strings.Builder
	for _, r := range text {
		if r > '~' && unicode.IsControl(r) {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// printStats takes the time up to the first new token, and the time after it.
func printStats(cmd *cobra.Command, u task.Usage, reading, writing time.Duration) {
	promptRate := float64(u.Prompt-u.Cached) / reading.Seconds()
	newRate := float64(u.Generated-1) / max(writing.Seconds(), 1e-9)
	cmd.PrintErrf("prompt: %d tokens (%d cached), %.1f a second; new: %d tokens, %.1f a second\n",
		u.Prompt, u.Cached, promptRate, u.Generated, newRate)
}

// explainLimit says which limit cut a text short, unless it was the user's own.
func (c *generateCommand) explainLimit(cmd *cobra.Command, u task.Usage) {
	if c.given.MaxTokens == nil || !c.isAtSetLimit(u) {
		cmd.PrintErrf("skiff: stopped after %d tokens; %s\n", u.Generated, c.remedy(u))
	}
}

func (c *generateCommand) isAtSetLimit(u task.Usage) bool {
	return u.Generated == c.sampling.MaxTokens || u.Prompt+u.Generated == c.sampling.MaxLength
}

func (c *generateCommand) remedy(u task.Usage) string {
	switch {
	case c.isAtSetLimit(u):
		return "--max-tokens allows more"
	case u.Prompt+u.Generated < c.contextLength:
		return "the KV cache has filled the memory limit, which --memory-limit sets"
	}
	return "the model's context is full"
}
