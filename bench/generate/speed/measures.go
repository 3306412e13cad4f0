package main

import (
	"context"
	"iter"
	"log"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/task"
)

// measures give tokens a second, unless they say otherwise.
var measures = map[string]func(*task.Generator) any{
	"prompt":     promptRate,
	"generation": generationRate,
	"streams":    streamsRate,
	"wait":       waitBesideStreams,
	"drafts":     draftGains,
}

// words returns a text of so many tokens in an English vocabulary, which no other begins with.
func words(n int) string {
	common := strings.Fields("the of and to in is that it was for on are as with they at be this from have or by")
	var text strings.Builder
	for range n {
		text.WriteString(" " + common[rand.IntN(len(common))])
	}
	return text.String()
}

// sampled has llama.cpp's default settings, and exactly some tokens.
func sampled(tokens int) task.Sampling {
	return task.Sampling{Temperature: 0.8, TopK: 40, TopP: 0.95, MinP: 0.05, MinTokens: tokens, MaxTokens: tokens}
}

// timing is the seconds up to a generation's first token, and from there to its last.
type timing struct {
	first, rest float64
	task.Usage
	text string
}

func timed(tokens iter.Seq2[task.Token, error]) (t timing) {
	start := time.Now()
	for token, err := range tokens {
		check(err)
		t.Usage = token.Usage
		t.text += token.Text
		if t.Generated == 1 {
			t.first = time.Since(start).Seconds()
		}
	}
	t.rest = time.Since(start).Seconds() - t.first
	return t
}

func (t timing) generationRate() float64 { return float64(t.Generated-1) / t.rest }

// withoutDrafts leaves out what would flatter a model that repeats itself.
func withoutDrafts(observed tally) context.Context {
	settings := generate.Settings{NoDrafts: true}
	if *steps && observed != nil {
		settings.Observe = observed.add
	}
	return generate.WithSettings(context.Background(), settings)
}

func warmUp(g *task.Generator) { timed(g.Generate(withoutDrafts(nil), words(64), sampled(4))) }

func promptRate(g *task.Generator) any {
	warmUp(g)
	observed := tally{}
	defer observed.print("a prompt", 1)
	t := timed(g.Generate(withoutDrafts(observed), words(*prompt), sampled(1)))
	return float64(t.Prompt-t.Cached) / t.first
}

func generationRate(g *task.Generator) any {
	before := words(max(*depth, 1))
	warmUp(g)
	timed(g.Generate(withoutDrafts(nil), before, sampled(1)))
	observed := tally{}
	defer observed.print("a token", *generated)
	return timed(g.Generate(withoutDrafts(observed), before, sampled(*generated))).generationRate()
}

const passage = `The harbour lies at the mouth of a slow river, and for three hundred years its people have lived by ` +
	`the tide. In winter the boats stay in, and the nets are mended in long sheds behind the quay. In spring the ` +
	`first herring come, and with them the buyers from the city, who stand in the cold at five in the morning and ` +
	`argue about prices. The lighthouse was built in 1823, after a storm took eleven ships in one night. Its keeper ` +
	`wrote down the weather every four hours for forty years, and scientists still use his notebooks.`

// draftGains returns the speed with drafts over that without, for a passage that is repeated with edits and
// for other texts. It needs a model that is trained.
func draftGains(g *task.Generator) any {
	gain := func(tokens func(context.Context) iter.Seq2[task.Token, error]) (with, without float64) {
		for range 3 {
			drafted, plain := timed(tokens(context.Background())), timed(tokens(withoutDrafts(nil)))
			if drafted.text != plain.text {
				log.Fatalf("with drafts the text is %q, and without %q", drafted.text, plain.text)
			}
			with += drafted.rest
			without += plain.rest
		}
		return with, without
	}
	// A limit on repeated runs makes the model edit the passage as it copies.
	copying := task.Sampling{MaxTokens: 110, NoRepeatNgram: 24}
	with, without := gain(func(ctx context.Context) iter.Seq2[task.Token, error] {
		return g.Generate(ctx, "Draft:\n"+passage+"\n\nCorrected:\nThe harbor lies at the", copying)
	})
	gains := map[string]float64{"repeating": without / with}

	with, without = 0, 0
	for _, question := range []string{"Why is the sky blue?", "Tell me a story about a fox.", "How do I make bread?"} {
		settings := sampled(*generated)
		settings.Seed = new(int64(1))
		a, b := gain(func(ctx context.Context) iter.Seq2[task.Token, error] {
			return g.Reply(ctx, []task.Message{{Role: "user", Content: question}}, settings)
		})
		with, without = with+a, without+b
	}
	gains["other"] = without / with
	return gains
}
