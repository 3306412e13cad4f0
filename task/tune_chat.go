package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/generate/jinja"
	"github.com/skiff/skiff/internal/trainable"
	"github.com/skiff/skiff/internal/tuning"
)

// usualChatTokens bounds a conversation by default, since a step's memory grows with its length.
const usualChatTokens = 1024

func (r *tuner) prepareChat(ctx context.Context) error {
	if err := r.open(ctx, r.site, nil); err != nil {
		return err
	}
	g := &Generator{}
	var err error
	if r.source.IsGGUF() {
		err = g.readGGUF(r.site, r.source)
	} else {
		err = g.readSettings(r.reader(ctx))
	}
	if err != nil {
		return err
	}
	if g.template == nil {
		return fmt.Errorf("%s has no chat template: choose a chat model, often called Instruct", r.site)
	}
	limit, err := r.limit(r.learner.Context(), usualChatTokens)
	if err != nil {
		return err
	}
	ends := slices.Concat(idsOf(g.tokenizer, g.template.tokens["eos_token"]), g.config.Ends)
	teacher := chatTeacher{generator: g, ends: ends, limit: limit}
	warning := fmt.Sprintf("answers were left out, since they end past the limit of %d tokens (--max-length)", limit)
	return r.encodeAll(ctx, warning, func(e Example) (tuning.Row, bool, error) { return teacher.row(ctx, e) })
}

// chatTeacher gives each answer after the very prompt that the model would be asked for it with.
type chatTeacher struct {
	generator *Generator
	ends      []int64 // of a turn
	limit     int
}

// row has one text for as many answers as follow on from one another. A template
// that rewrites earlier turns, as by dropping their reasoning, gives several.
func (t chatTeacher) row(ctx context.Context, e Example) (row tuning.Row, lostAnswer bool, err error) {
	for i, m := range e.Messages {
		if i == 0 || !isAnswer(m) {
			continue
		}
		ids, start, err := t.answer(ctx, e.Messages[:i+1], e.Tools)
		if err != nil {
			return row, false, fmt.Errorf("message %d: %w", i+1, err)
		}
		if len(ids) > t.limit {
			return row, true, nil
		}
		if last := len(row.Texts) - 1; last < 0 || !followsOn(row.Texts[last].IDs, ids[:start]) {
			row.Texts = append(row.Texts, trainable.Text{})
		}
		text := &row.Texts[len(row.Texts)-1]
		text.IDs = ids[:len(ids)-1] // nothing is learnt from what follows the end token
		for at := start; at < len(ids); at++ {
			text.Wanted, text.Labels = append(text.Wanted, at-1), append(text.Labels, ids[at])
		}
	}
	return row, false, nil
}

func followsOn(earlier, prompt []int64) bool { return sharedLength(earlier, prompt) == len(earlier) }

func sharedLength[T comparable](a, b []T) (n int) {
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	return n
}

// answer returns the ids of some messages up to the end token of the last, and where that message's own begin.
func (t chatTeacher) answer(ctx context.Context, messages []Message, tools []Tool) (ids []int64, start int, err error) {
	prompt, promptIDs, errPrompt := t.render(ctx, messages[:len(messages)-1], tools, true)
	whole, ids, errWhole := t.render(ctx, messages, tools, false)
	if err := cmp.Or(errPrompt, errWhole); err != nil {
		return nil, 0, err
	}
	// The two may part a little early, where a prompt opens the reasoning, or where a token spans the join.
	start = sharedLength(promptIDs, ids)
	given, shared := prompt.Untrusted, sharedLength([]byte(prompt.String), []byte(whole.String))
	partsInMessages := len(given) > 0 && shared < given[len(given)-1].End
	if start == 0 || start == len(ids) || partsInMessages {
		return nil, 0, fmt.Errorf("%w: the chat template does not write this answer after its prompt; "+
			"if there is a system message, join it to the user's", errors.ErrUnsupported)
	}
	length := slices.IndexFunc(ids[start:], func(id int64) bool { return slices.Contains(t.ends, id) })
	switch {
	case length >= 0:
		return ids[:start+length+1], start, nil
	case len(t.ends) == 0:
		return nil, 0, errors.New("the model has no end token, so it could not learn to stop")
	}
	return append(ids, t.ends[0]), start, nil
}

func (t chatTeacher) render(
	ctx context.Context, messages []Message, tools []Tool, asks bool,
) (jinja.Text, []int64, error) {
	template := t.generator.template
	text, err := template.render(ctx, messages, tools, map[string]any{"add_generation_prompt": asks})
	if err != nil {
		return text, nil, err
	}
	encoding, err := t.generator.tokenizer.Encode(text.String, template.encodeOptions(text))
	return text, encoding.IDs, err
}
