// Package generate runs a language model that continues texts.
//
// A [Decoder] owns the weights and one pool of pages. Each text has a [Cache], which lists the
// pages that hold its keys and values. One pass over the weights may serve several texts.
package generate

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// Decoder is a language model, which any number of caches and goroutines may share.
type Decoder struct {
	context, vocabulary int
	plan                atomic.Pointer[exec.Plan] // nil once it is closed
	pool                *pool
}

// firstCacheInput follows the tokens and the lists that [layers.Cached] describes.
const firstCacheInput = 6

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
	g := compiler.Optimize(model.Graph)
	plan, err := exec.NewPlan(g, config)
	graph.Check(err)

	logits := g.Outputs[len(g.Outputs)-1]
	d := &Decoder{context: imported.Context, vocabulary: layers.Width(logits.Value)}
	d.plan.Store(plan)
	d.pool = newPool(config, g.Inputs[firstCacheInput:], d.forgetPages)
	return d, nil
}

// forgetPages is told that the pool has moved, since idle frames would keep its old memory alive.
func (d *Decoder) forgetPages() {
	if plan := d.plan.Load(); plan != nil {
		plan.DropIdle()
	}
}

// Context returns the most tokens that a text may have.
func (d *Decoder) Context() int { return d.context }

// Close lets go of the weights and the pages, once the passes under way have ended.
func (d *Decoder) Close() {
	if plan := d.plan.Swap(nil); plan != nil {
		plan.Close()
		d.pool.close()
	}
}

// Feed is tokens that follow those in a cache.
type Feed struct {
	Cache *Cache
	IDs   []int64
}

// Pass adds the tokens of each feed to its cache, and writes the logits of the token after
// them to a row of logits. The caches must differ, and none may be at rest.
// After a failure they are as they were.
func (d *Decoder) Pass(ctx context.Context, feeds []Feed, logits []float32, observe func(exec.Event)) error {
	for _, feed := range feeds {
		if err := d.check(feed.IDs, len(feed.Cache.ids)); err != nil {
			return engine.BadInput(err)
		}
	}
	err := graph.Try(func() {
		for _, feed := range feeds {
			feed.Cache.reserve(memory.AccountOf(ctx), len(feed.Cache.ids)+len(feed.IDs))
		}
	})
	if err == nil {
		err = d.run(ctx, feeds, logits, observe)
	}
	if err != nil {
		return err
	}
	for _, feed := range feeds {
		feed.Cache.ids = append(feed.Cache.ids, feed.IDs...)
	}
	return nil
}

// check finds here what a kernel would, since on a GPU its failure would stay with the shared pages.
func (d *Decoder) check(ids []int64, cached int) error {
	if len(ids) == 0 {
		return errors.New("a text of no tokens cannot be continued")
	}
	if length := cached + len(ids); length > d.context {
		return fmt.Errorf("a text of %d tokens is longer than the model's context of %d", length, d.context)
	}
	for _, id := range ids {
		if id < 0 || id >= int64(d.vocabulary) {
			return errors.New(ops.UnknownID(id, int64(d.vocabulary)))
		}
	}
	return nil
}

func (d *Decoder) run(ctx context.Context, feeds []Feed, logits []float32, observe func(exec.Event)) error {
	d.pool.moving.RLock()
	defer d.pool.moving.RUnlock()
	plan := d.plan.Load()
	if plan == nil {
		return engine.ErrModelClosed
	}
	f := plan.Acquire()
	defer plan.Release(f)
	describe(f.In[:firstCacheInput], feeds)
	copy(f.In[firstCacheInput:], d.pool.parts)
	copy(f.Out, d.pool.parts)
	f.Out[len(f.Out)-1] = *graph.ArrayOf(logits, len(feeds), d.vocabulary)
	f.Observe = observe
	if err := f.Run(ctx); err != nil {
		return engine.BlameInputs(ctx, err, d.plan.Load() == nil)
	}
	return nil
}

// describe fills the inputs that say which tokens there are, and where their texts' pages are.
func describe(in []graph.Array, feeds []Feed) {
	most := 0
	for _, feed := range feeds {
		most = max(most, len(feed.Cache.lease.pages))
	}
	var ids, positions, slots []int64
	offsets, keyOffsets := []int64{0}, []int64{0}
	table := make([]int64, len(feeds)*most)
	for i, feed := range feeds {
		pages := table[i*most:]
		for j, p := range feed.Cache.lease.pages {
			pages[j] = int64(p.index)
		}
		cached := int64(len(feed.Cache.ids))
		length := cached + int64(len(feed.IDs))
		for position := cached; position < length; position++ {
			positions = append(positions, position)
			slots = append(slots, pages[position/ops.PageLength]*ops.PageLength+position%ops.PageLength)
		}
		ids = append(ids, feed.IDs...)
		offsets = append(offsets, int64(len(ids)))
		keyOffsets = append(keyOffsets, keyOffsets[i]+length)
	}
	for i, list := range [...][]int64{ids, positions, offsets, slots, keyOffsets} {
		in[i] = *graph.ArrayOf(list, len(list))
	}
	in[firstCacheInput-1] = *graph.ArrayOf(table, len(feeds), most)
}
