package task

import (
	"context"
	"errors"
	"iter"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/testing/decodertest"
)

func openGenerator(t *testing.T, model string, settings ...Option) *Generator {
	t.Helper()
	g, err := NewGenerator(t.Context(), model, settings...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() })
	return g
}

// transcript is all that a generation gave.
type transcript struct {
	ids    []int64
	pieces []string
	last   Token
	err    error
}

func record(tokens iter.Seq2[Token, error]) (all transcript) {
	for token, err := range tokens {
		all.err = err
		if err == nil {
			all.ids, all.pieces, all.last = append(all.ids, token.ID), append(all.pieces, token.Text), token
		}
	}
	return all
}

func TestGenerateStops(t *testing.T) {
	settings := decodertest.Settings{"max_position_embeddings": 16}
	g := openGenerator(t, decodertest.Reciting(t, ">abé€cd", decodertest.End, settings))
	for name, test := range map[string]struct {
		prompt   string
		sampling Sampling
		want     string // the pieces, between bars
		finish   Finish
	}{
		"at the end of the text":       {">", Sampling{}, "a|b||é|||€|c|d|", FinishStop},
		"at the limit":                 {">", Sampling{MaxTokens: 2}, "a|b", FinishLength},
		"within a character":           {">", Sampling{MaxTokens: 3}, "a|b|\uFFFD", FinishLength},
		"when the context is full":     {strings.Repeat(">", 14), Sampling{}, "a|b", FinishLength},
		"at a string of many tokens":   {">", Sampling{Stop: []string{"d", "bé€"}}, "a||||||", FinishStop},
		"not at the start of a string": {">", Sampling{Stop: []string{"bx", "dx"}}, "a|||bé|||€|c||d", FinishStop},
		"at a string on the limit":     {">", Sampling{Stop: []string{"b"}, MaxTokens: 2}, "a|", FinishStop},
		"not at a string in a prompt":  {"€", Sampling{Stop: []string{"€c"}}, "c|d|", FinishStop},
		"at once after no prompt":      {"", Sampling{}, "", FinishStop},
	} {
		got := record(g.Generate(t.Context(), test.prompt, test.sampling))
		usage := Usage{Prompt: max(len(test.prompt), 1), Cached: got.last.Usage.Cached, Generated: len(got.ids)}
		pieces := strings.Join(got.pieces, "|")
		if got.err != nil || pieces != test.want || got.last.Finish != test.finish || got.last.Usage != usage {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestTokensWithNoText(t *testing.T) {
	for _, test := range []struct {
		last   int
		stop   []string
		finish Finish
	}{
		{decodertest.Turn, nil, FinishLength},
		{decodertest.Turn, []string{"<turn>"}, FinishStop},
		{decodertest.Vocabulary - 1, nil, FinishLength},
	} {
		g := openGenerator(t, decodertest.Reciting(t, ">a", test.last, nil))
		got := record(g.Generate(t.Context(), ">", Sampling{MaxTokens: 5, Stop: test.stop}))
		if got.err != nil || strings.Join(got.pieces, "") != "a" || got.last.Finish != test.finish {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}

func TestGenerateRefusals(t *testing.T) {
	settings := decodertest.Settings{"max_position_embeddings": 64, "bos_token_id": -1}
	g := openGenerator(t, decodertest.Random(t, settings))
	ctx := t.Context()
	for want, tokens := range map[string]iter.Seq2[Token, error]{
		"has 100 tokens, but the model's context holds 64": g.Generate(ctx, strings.Repeat("a", 100), Sampling{}),
		"has 64 tokens":       g.Generate(ctx, strings.Repeat("a", 64), Sampling{}),
		"the prompt is empty": g.Generate(ctx, "", Sampling{}),
		"temperature of -1":   g.Generate(ctx, "a", Sampling{Temperature: -1}),
		"top-p of 2":          g.Generate(ctx, "a", Sampling{TopP: 2}),
		"stop string":         g.Generate(ctx, "a", Sampling{Stop: []string{""}}),
		"no messages":         g.Reply(ctx, nil, Sampling{}),
		"has no role":         g.Reply(ctx, []Message{{Content: "a"}}, Sampling{}),
		"unknown role":        g.Reply(ctx, []Message{{Role: "cat"}}, Sampling{}),
	} {
		got := record(tokens)
		if !errors.Is(got.err, skiff.ErrBadInput) || !strings.Contains(got.err.Error(), want) || got.ids != nil {
			t.Errorf("want %q, got %+v", want, got)
		}
	}
}

func TestNewGeneratorRefusals(t *testing.T) {
	type settings = decodertest.Settings
	for want, config := range map[string]settings{
		`"bert" is not one of those that generate`: {"model_type": "bert"},
		`rope_scaling has the rope_type "dynamic"`: {"rope_scaling": settings{"type": "dynamic", "factor": 4}},
		`has the rope_type "dynamic"`:              {"rope_parameters": settings{"rope_type": "dynamic"}},
		"use_sliding_window":                       {"use_sliding_window": true},
		"layer_types":                              {"layer_types": []string{"full_attention", "sliding_attention"}},
		"partial_rotary_factor":                    {"partial_rotary_factor": 0.5},
		"hidden_act":                               {"hidden_act": "relu2"},
		"LlamaForSequenceClassification":           {"architectures": []string{"LlamaForSequenceClassification"}},
	} {
		_, err := NewGenerator(t.Context(), decodertest.Random(t, config))
		if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	for want, model := range map[string]string{
		"needs a checkpoint":  t.TempDir(),
		"name its folder":     filepath.Join(decodertest.Random(t, nil), "tokenizer.json"),
		"do not divide among": decodertest.Random(t, settings{"num_key_value_heads": 3}),
		"head_dim is 7":       decodertest.Random(t, settings{"head_dim": 7}),
		"no weight":           decodertest.Random(t, settings{"attention_bias": true}),
	} {
		if _, err := NewGenerator(t.Context(), model); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestGenerationEndsWithinOneToken(t *testing.T) {
	g := openGenerator(t, decodertest.Random(t, nil))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, test := range []struct {
		ctx  context.Context
		end  func()
		want error
	}{{ctx, cancel, context.Canceled}, {t.Context(), func() { _ = g.Close() }, skiff.ErrClosed}} {
		var errs []error
		for _, err := range g.Generate(test.ctx, "a", Sampling{}) {
			errs = append(errs, err)
			if len(errs) == 3 {
				test.end()
			}
		}
		if len(errs) != 4 || !errors.Is(errs[3], test.want) {
			t.Errorf("got %v, want three tokens and %v", errs, test.want)
		}
	}
}

func TestGenerationsShareOneModel(t *testing.T) {
	g := openGenerator(t, decodertest.Random(t, nil))
	sample := func(seed *int64) []int64 {
		return record(g.Generate(t.Context(), "abc", Sampling{Temperature: 1, Seed: seed, MaxTokens: 40})).ids
	}
	var alone [6][]int64
	for seed := range alone {
		alone[seed] = sample(new(int64(seed)))
	}
	if len(alone[0]) != 40 || slices.Equal(alone[0], alone[1]) || slices.Equal(sample(nil), sample(nil)) {
		t.Errorf("other seeds, or none, give the same tokens: %v", alone[0])
	}
	var group sync.WaitGroup
	for seed, want := range alone {
		group.Go(func() {
			if got := sample(new(int64(seed))); !slices.Equal(got, want) {
				t.Errorf("seed %d gives %v beside others, and %v alone", seed, got, want)
			}
		})
	}
	group.Wait()
}

func TestChatKeepsItsCache(t *testing.T) {
	settings := decodertest.Settings{"max_position_embeddings": 100}
	g := openGenerator(t, decodertest.Reciting(t, ":Hi!", decodertest.Turn, settings))
	chat := g.NewChat(Message{Role: "system", Content: "s"})
	say := func(text string) transcript { return record(chat.Say(t.Context(), text, Sampling{})) }
	const first, second = len("system:s.user:a.assistant:"), len("Hi!.user:b.assistant:")
	if got := say("a").last; got.Usage != (Usage{Prompt: first, Generated: 4}) || got.Finish != FinishStop {
		t.Errorf("the first turn ends with %+v", got)
	}
	if got := say(strings.Repeat("x", 100)); !errors.Is(got.err, skiff.ErrBadInput) {
		t.Errorf("a long turn gives %+v", got)
	}
	if got := say("b").last.Usage; got != (Usage{Prompt: first + second, Cached: first + len("Hi!"), Generated: 4}) {
		t.Errorf("the second turn counts %+v", got)
	}
	for token, err := range chat.Say(t.Context(), "c", Sampling{}) {
		if err != nil || token.Text == "H" {
			break
		}
	}
	want := []Message{
		{Role: "system", Content: "s"},
		{Role: "user", Content: "a"}, {Role: "assistant", Content: "Hi!"},
		{Role: "user", Content: "b"}, {Role: "assistant", Content: "Hi!"},
		{Role: "user", Content: "c"}, {Role: "assistant", Content: "H"},
	}
	if !reflect.DeepEqual(chat.Messages, want) {
		t.Errorf("got %v", chat.Messages)
	}
}

func TestChatRepliesAsWithNoCache(t *testing.T) {
	g := openGenerator(t, decodertest.Random(t, nil))
	chat, sampling := g.NewChat(), Sampling{MaxTokens: 12}
	for i, text := range []string{"one", "two", "three"} {
		if i == 2 {
			chat.Messages[0].Content = "changed"
		}
		messages := append(slices.Clone(chat.Messages), Message{Role: "user", Content: text})
		want := record(g.Reply(t.Context(), messages, sampling))
		if got := record(chat.Say(t.Context(), text, sampling)); got.err != nil || !slices.Equal(got.ids, want.ids) {
			t.Errorf("turn %d: got %+v, want %v", i, got, want.ids)
		}
	}
}

func TestWhereTemplatesComeFrom(t *testing.T) {
	type settings = decodertest.Settings
	named := []settings{
		{"name": "tool_use", "template": "tools"},
		{"name": "default", "template": "{{ bos_token }}list"},
	}
	for _, test := range []struct {
		config     settings
		file, want string
	}{
		{settings{"chat_template": named, "bos_token": settings{"content": "<end>"}}, "", "<end>list"},
		{settings{"chat_template": "old"},
			"{% if true %}\r\n{{ messages[0].content }}\r\n{% endif %}!\r\n", "hello\n!"},
		{settings{"chat_template": "{% for %}"}, "", "cannot be read"},
		{settings{"chat_template": "{{ range(2)|join }} {{ range(1, 3)|join }} {{ range(5, -1, -2)|join }}"},
			"", "01 12 531"},
		{settings{"chat_template": "{% for i in range(1000000000000) %}{% endfor %}"}, "", "range"},
		{settings{}, "", "has no chat template"},
	} {
		dir := decodertest.Reciting(t, "", decodertest.End, nil)
		decodertest.WriteJSON(t, filepath.Join(dir, "tokenizer_config.json"), test.config)
		if err := os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(test.file), 0o666); err != nil {
			t.Fatal(err)
		}
		g, messages := openGenerator(t, dir), []Message{{Role: "user", Content: "hello"}}
		if err := record(g.Reply(t.Context(), messages, Sampling{})).err; err != nil {
			if !strings.Contains(err.Error(), test.want) {
				t.Errorf("want %q, got %v", test.want, err)
			}
		} else if got, _ := g.template.render(t.Context(), messages, nil, nil); got.String != test.want {
			t.Errorf("got %q, want %q", got.String, test.want)
		}
	}
}

func TestMemoryIsGivenBackBeforeTheLastToken(t *testing.T) {
	for _, model := range []string{decodertest.Random(t, nil), decodertest.RandomT5(t, nil)} {
		g := openGenerator(t, model)
		pool := memory.NewPool(64 << 20)
		ctx := memory.WithAccount(t.Context(), pool.Open())
		for range 200 {
			for token, err := range g.Generate(ctx, "abc", Sampling{MaxTokens: 2}) {
				if err != nil {
					t.Fatal(err)
				}
				if held := pool.Held(); token.Finish != "" && held > 0 {
					t.Fatalf("%d bytes are still held at the last token", held)
				}
			}
		}
	}
}
