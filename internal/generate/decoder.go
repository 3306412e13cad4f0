// Package generate runs a language model that continues texts.
//
// A [Decoder] owns the weights, and one cache of pages for the keys and values of all its texts. Its
// scheduler joins the next token of each text, and a slice of any new prompt, into one pass over the
// weights. Kernels give a row the same bits in any pass, so a text does not depend on the others.
package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// Decoder is a language model, which any number of goroutines may share.
type Decoder struct {
	context, vocabulary int
	scheduler           *scheduler
}

// Load imports and compiles a checkpoint for generation.
func Load(source *engine.Source, config exec.Config) (_ *Decoder, err error) {
	imported, err := source.Import(config.Budget)
	if err != nil {
		return nil, err
	}
	model := imported.Variants[format.Decoder]
	if model == nil {
		return nil, fmt.Errorf("%w: the model does not generate text", errors.ErrUnsupported)
	}
	defer source.Rest()
	defer graph.Catch(&err)
	config.Resident = true // the pages stay where the kernels are
	compiler := compile.New(config)
	compiler.FewRows = true
	var shortlisting *graph.Graph
	if config.Backend.KeepsValues() {
		shortlisting = withShortlist(model.Graph)
	}
	g := compiler.Optimize(cmp.Or(shortlisting, model.Graph))
	plan, err := exec.NewPlan(g, config)
	graph.Check(err)

	logits := g.Outputs[len(g.Outputs)-1]
	d := &Decoder{context: imported.Context, vocabulary: layers.Width(logits.Value)}
	pageInputs, states := splitCache(g, config.Budget)
	// Idle frames would keep the pool's old memory alive when it moves.
	pages := newPool(config, pageInputs, plan.DropIdle)
	passes := &network{plan: plan, vocabulary: d.vocabulary, states: states, budget: config.Budget}
	passes.shortlists = shortlisting != nil
	d.scheduler = newScheduler(passes, pages, d.context)
	d.scheduler.shortContext = imported.ShortContext
	return d, nil
}

// Context returns the most tokens that a text may have.
func (d *Decoder) Context() int { return d.context }

// Vocabulary returns how many logits a token has.
func (d *Decoder) Vocabulary() int { return d.vocabulary }

// Close ends the texts under way with an error, and lets go of the weights and the pages.
func (d *Decoder) Close() { d.scheduler.close() }

// Conversation keeps the pages of a text between its turns, unless other texts need the room.
// They go back once it is collected.
type Conversation struct{ lease *lease }

// NewConversation returns one that has had no turn.
func (d *Decoder) NewConversation() *Conversation {
	c, s := &Conversation{&lease{}}, d.scheduler
	runtime.AddCleanup(c, func(l *lease) { s.post(func() { s.forget(l) }) }, c.lease)
	return c
}

// check finds here what a kernel would, since that would fail the whole pass.
func (d *Decoder) check(ctx context.Context, prompt []int64) error {
	if len(prompt) == 0 {
		return engine.BadInput(errors.New("a text of no tokens cannot be continued"))
	}
	if len(prompt) > d.context {
		return engine.BadInput(
			fmt.Errorf("a text of %d tokens is longer than the model's context of %d", len(prompt), d.context))
	}
	cache := d.scheduler.cache
	if most := cache.mostPages(memory.AccountOf(ctx).Pool()); (len(prompt)-1)/ops.PageLength >= most {
		return fmt.Errorf("%w: a cache for %d tokens would be over the memory limit, which leaves it %s",
			memory.ErrTooLarge, len(prompt), memory.Format(most*cache.pageBytes))
	}
	if err := checkIDs(prompt, d.vocabulary); err != nil {
		return engine.BadInput(err)
	}
	return nil
}

func checkIDs(ids []int64, vocabulary int) error {
	for _, id := range ids {
		if id < 0 || id >= int64(vocabulary) {
			return errors.New(ops.UnknownID(id, int64(vocabulary)))
		}
	}
	return nil
}
