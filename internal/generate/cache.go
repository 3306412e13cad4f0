package generate

import (
	"context"
	"runtime"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// maxSteps tokens of a text go in one pass, which bounds the working memory of a long prompt.
const maxSteps = 512

// Cache holds the keys and values of one text. It serves one goroutine at a time.
type Cache struct {
	// Observe, if set, is told of each step.
	Observe func(exec.Event)

	decoder *Decoder
	ids     []int64
	lease   *lease
	logits  []float32
}

// NewCache returns an empty cache. Its pages go back at Release, or else once it is collected.
func (d *Decoder) NewCache() *Cache {
	c := &Cache{decoder: d, lease: &lease{pool: d.pool}}
	// Giving back may wait for passes, which a clean-up must not.
	runtime.AddCleanup(c, func(l *lease) { go l.end() }, c.lease)
	return c
}

// Release empties the cache, which may then be used again.
func (c *Cache) Release() {
	c.ids = c.ids[:0]
	c.lease.end()
}

// Rest lets other texts take the cache's pages, if they need them before it is next used.
func (c *Cache) Rest() { c.lease.pool.rest(c.lease) }

// wake ends a rest.
func (c *Cache) wake() {
	if !c.lease.pool.wake(c.lease) {
		c.ids = c.ids[:0]
	}
}

// Reusable returns how many of a text's first tokens Next would not compute again.
func (c *Cache) Reusable(ids []int64) (n int) {
	c.wake()
	for n < min(len(c.ids), len(ids)-1) && c.ids[n] == ids[n] {
		n++
	}
	return n
}

// Next returns the logits of the token that follows a text, in memory that the
// next call reuses. The cache forgets whatever it held that the text does not
// begin with. A failure leaves it sound.
func (c *Cache) Next(ctx context.Context, ids []int64) (_ []float32, err error) {
	defer graph.Catch(&err)
	d := c.decoder
	if d.plan.Load() == nil {
		return nil, engine.ErrModelClosed
	}
	kept := c.Reusable(ids)
	if err := d.check(ids[kept:], kept); err != nil {
		return nil, engine.BadInput(err)
	}
	c.ids = c.ids[:kept]
	c.reserve(memory.AccountOf(ctx), len(ids)) // all at once, so that a prompt too large fails before any work
	if c.logits == nil {
		c.logits = make([]float32, d.vocabulary)
	}
	for steps := range slices.Chunk(ids[kept:], maxSteps) {
		if err := d.Pass(ctx, []Feed{{c, steps}}, c.logits, c.Observe); err != nil {
			return nil, err
		}
	}
	return c.logits, nil
}

func (c *Cache) reserve(account *memory.Account, positions int) {
	c.lease.extend(account, generic.CeilDiv(positions, ops.PageLength))
}

// lease is the pages that a cache holds, in the order of their positions.
type lease struct {
	pool  *pool
	pages []*page
	// account is that of the job that pays for them, if any does, and charged is in bytes.
	account *memory.Account
	charged int
}

// extend makes sure of some pages in all.
func (l *lease) extend(account *memory.Account, pages int) {
	more := pages - len(l.pages)
	if more <= 0 {
		return
	}
	if pages > l.pool.most {
		graph.Failf("a cache for %d tokens would take over the memory limit of %d bytes",
			pages*ops.PageLength, l.pool.config.Budget)
	}
	cost := more * l.pool.chargePerPage()
	graph.Check(account.Take(cost))
	err := graph.Try(func() { l.pages = append(l.pages, l.pool.take(more)...) })
	if err != nil {
		account.Give(cost)
		graph.Check(err)
	}
	if account != nil {
		l.account = account
		l.charged += cost
	}
}

func (l *lease) end() {
	l.pool.give(l)
	l.account.Give(l.charged)
	l.account, l.charged = nil, 0
}
