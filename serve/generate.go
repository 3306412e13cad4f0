package serve

import (
	"context"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/task"
	"github.com/skiff/skiff/tokenizer"
)

const (
	// promptCost is the bytes that a byte of a request may take, until its prompt is written and tokenized.
	promptCost = 16 + tokenizingCost
	// promptTokenCost is the bytes that a prompt's token takes, beside its cache, while the text goes on.
	promptTokenCost = 48
	// startedAtOnce is how many of a request's prompts are being prepared at a time.
	startedAtOnce = 8
	// cachedStep is what a count of cached tokens is rounded down to. An exact one would let a client
	// find another's prompt by guessing a token at a time.
	cachedStep = 16
)

type tokens = iter.Seq2[task.Token, error]

// sequence is one of the texts that a request wants.
type sequence struct {
	begin func(context.Context) tokens
	// toPrepare is the bytes that it needs until its first token.
	toPrepare int
}

// writer makes a route's reply. A stream's headers go with the first thing that it sends.
type writer interface {
	// add takes the next token of one of the sequences.
	add(index int, token task.Token) error
	// finish follows the last token of all.
	finish(used usage) error
	// fail ends a stream that has begun.
	fail(status int, err error) error
}

// usage counts a request's tokens. A prompt counts once, however many choices it has.
type usage struct {
	task.Usage
	reasoning int // of those generated
}

// step is what a sequence has yielded.
type step struct {
	index int
	token task.Token
	err   error
}

// generation runs the sequences of one request side by side. Each has a goroutine that reads it, and only the
// request's own goroutine writes.
type generation struct {
	x         *exchange
	request   *generationRequest
	sequences []sequence

	readers sync.WaitGroup
	steps   chan step
	// started is closed once every sequence has had its first token.
	started chan struct{}
	used    []usage // by sequence
}

// generate hands the tokens of some sequences to a writer. If one fails, or the client leaves, they all end.
func (x *exchange) generate(request *generationRequest, sequences []sequence, w writer) error {
	g := &generation{
		x: x, request: request, sequences: sequences,
		steps: make(chan step), started: make(chan struct{}), used: make([]usage, len(sequences)),
	}
	if request.stream {
		x.writeBy(time.Time{}) // its first token may take longer than the timeout
	}
	err := g.run(w)
	if request.stream {
		x.writeBy(time.Now().Add(replyTime))
	}
	used := g.total()
	x.countTokens("prompt", used.Prompt)
	x.countTokens("generated", used.Generated)
	if err == nil {
		return w.finish(used)
	}
	if x.status != 0 {
		_ = w.fail(x.statusOf(err), err) // it fails only if the client has left
	}
	return err
}

func (g *generation) run(w writer) error {
	ctx, cancel := context.WithCancel(g.x.ctx)
	defer g.readers.Wait()
	defer cancel()
	firsts, err := g.start(ctx)
	if err != nil {
		return err
	}
	for unfinished := len(g.sequences); unfinished > 0; {
		var s step
		if len(firsts) > 0 {
			s, firsts = firsts[0], firsts[1:]
		} else {
			s = g.next()
		}
		if s.err != nil {
			return s.err
		}
		if err := w.add(s.index, s.token); err != nil {
			return err
		}
		if s.token.Finish != "" {
			unfinished--
		}
	}
	return nil
}

// start returns the first step of each sequence, in order. Nothing is written until
// then, so that a bad prompt gets its status wherever it stands.
//
// The first sequence starts alone. It waits for the request's turn, and leaves its prompt's cache to the others.
func (g *generation) start(ctx context.Context) ([]step, error) {
	firsts := make([]step, len(g.sequences))
	settings := generate.Settings{Hold: g.x.hold, Waiting: g.noteProgress}
	patient := generate.WithSettings(ctx, settings)
	settings.StartBy = time.Now().Add(g.x.patience())
	impatient := generate.WithSettings(ctx, settings)
	if err := g.startSome(impatient, firsts, 0, 1); err != nil {
		return nil, err
	}
	for from := 1; from < len(firsts); from += startedAtOnce {
		if err := g.startSome(patient, firsts, from, min(from+startedAtOnce, len(firsts))); err != nil {
			return nil, err
		}
	}
	close(g.started)
	return firsts, nil
}

func (g *generation) startSome(ctx context.Context, firsts []step, from, to int) error {
	account := g.x.account
	for i := from; i < to; i++ {
		if err := account.Take(g.sequences[i].toPrepare); err != nil {
			return err
		}
		g.readers.Go(func() { g.read(ctx, i) })
	}
	for range to - from {
		s := g.next()
		if s.err != nil {
			return s.err
		}
		firsts[s.index] = s
		account.Give(g.sequences[s.index].toPrepare)
		if err := g.x.hold(promptTokenCost * s.token.Usage.Prompt); err != nil {
			return err
		}
	}
	return nil
}

// next waits for a step of any sequence, and counts it.
func (g *generation) next() (s step) {
	select {
	case s = <-g.steps:
	case <-g.x.ctx.Done():
		s.err = g.x.ctx.Err()
	}
	if s.err != nil {
		return s
	}
	g.noteProgress()
	used := &g.used[s.index]
	used.Usage = s.token.Usage
	if s.token.Reasoning != "" { // reasoning comes first, so all before this was reasoning too
		used.reasoning = used.Generated
	}
	return s
}

// noteProgress starts a stream's timeout again, since that is only for a model which has stopped.
func (g *generation) noteProgress() {
	if g.request.stream {
		g.x.timer.Reset(g.x.config.Timeout)
	}
}

// read passes on one sequence. Its last step has an error or a reason to finish, unless ctx has ended.
func (g *generation) read(ctx context.Context, index int) {
	pass := func(token task.Token, err error) {
		select {
		case g.steps <- step{index, token, err}:
		case <-ctx.Done():
		}
	}
	var last task.Token
	panicked := graph.Try(func() {
		for token, err := range g.sequences[index].begin(ctx) {
			if token.Logprobs != nil && g.isEndMark(token) {
				token.Logprobs = nil // OpenAI lists only the tokens of the text
			}
			pass(token, err)
			if err != nil || token.Finish != "" || !g.awaitOthers(ctx) {
				return
			}
			last = token
		}
		pass(task.Token{Finish: task.FinishLength, Usage: last.Usage}, nil) // the cache had room for no more
	})
	if panicked != nil {
		pass(task.Token{}, panicked)
	}
}

// awaitOthers waits until all the sequences have started, and reports whether to go on.
func (g *generation) awaitOthers(ctx context.Context) bool {
	select {
	case <-g.started:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// isEndMark reports whether a token is the special one with which the model ended its text.
func (g *generation) isEndMark(token task.Token) bool {
	if token.Finish == "" || token.Finish == task.FinishLength {
		return false
	}
	text, _ := g.request.model.Generator.Tokenizer().Decode([]int64{token.ID}, tokenizer.DecodeOptions{})
	return text == ""
}

func (g *generation) total() (total usage) {
	for choices := range slices.Chunk(g.used, g.request.n) {
		cached := choices[0].Cached
		for _, used := range choices {
			cached = min(cached, used.Cached) // the others had it from this one
			total.Generated += used.Generated
			total.reasoning += used.reasoning
		}
		total.Prompt += choices[0].Prompt
		total.Cached += cached - cached%cachedStep
	}
	return total
}
