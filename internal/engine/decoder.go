package engine

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

const (
	// maxSteps are run at a time, which bounds the working memory of a long prompt.
	maxSteps = 512
	// leastRoom is the positions that a new cache has room for.
	leastRoom = 256
)

// Decoder is a language model, which any number of caches may share.
type Decoder struct {
	model   *Model
	context int
}

// LoadDecoder imports and compiles a checkpoint for generation.
func LoadDecoder(source *Source, config exec.Config) (*Decoder, error) {
	defer source.folder.Rest()
	imported, err := checkpoint.ImportDecoder(source.base, source.folder, config.Precision == device.Low)
	if err != nil {
		return nil, err
	}
	m, err := build(imported.Model, source.folder, config)
	if err != nil {
		return nil, err
	}
	return &Decoder{model: m, context: imported.Context}, nil
}

// Context returns the most tokens that a text may have.
func (d *Decoder) Context() int { return d.context }

// Close lets go of the weights.
func (d *Decoder) Close() { d.model.Close() }

// Cache holds the keys and values of one text. It serves one goroutine at a time.
type Cache struct {
	// Observe, if set, is told of each step.
	Observe func(exec.Event)

	decoder *Decoder
	ids     []int64
	states  []graph.Array
	logits  graph.Array
}

// NewCache returns an empty cache.
func (d *Decoder) NewCache() *Cache { return &Cache{decoder: d} }

// Reusable returns how many of a text's first tokens Next would not compute again.
func (c *Cache) Reusable(ids []int64) (n int) {
	for n < min(len(c.ids), len(ids)-1) && c.ids[n] == ids[n] {
		n++
	}
	return n
}

// Next returns the logits of the token that follows a text, in memory that the
// next call reuses. The cache forgets whatever it held that the text does not
// begin with. A failure leaves it sound.
func (c *Cache) Next(ctx context.Context, ids []int64) (logits []float32, err error) {
	defer graph.Catch(&err)
	open := c.decoder.model.open.Load()
	switch {
	case open == nil:
		return nil, errModelClosed
	case len(ids) == 0:
		return nil, BadInput(errors.New("a text of no tokens cannot be continued"))
	case len(ids) > c.decoder.context:
		return nil, BadInput(fmt.Errorf("a text of %d tokens is longer than the model's context of %d", len(ids), c.decoder.context))
	}
	c.ids = c.ids[:c.Reusable(ids)]
	c.reserve(memory.AccountOf(ctx), open.usual.graph.States, len(ids))
	for steps := range slices.Chunk(ids[len(c.ids):], maxSteps) {
		if err := c.run(ctx, open.usual.plan, steps); err != nil {
			return nil, c.decoder.model.blameInputs(ctx, err)
		}
		c.ids = append(c.ids, steps...)
	}
	return c.logits.Floats(), nil
}

// reserve cuts the states to the tokens that are kept, and gives them room for
// some positions in all. Room comes in powers of two, so growing costs a constant.
func (c *Cache) reserve(account *memory.Account, states []graph.State, positions int) {
	if c.states == nil {
		c.states = make([]graph.Array, len(states))
	}
	room, budget := min(max(1<<bits.Len(uint(positions-1)), leastRoom), c.decoder.context), c.decoder.model.config.Budget
	for i, state := range states {
		a, dims := &c.states[i], []int{len(c.ids)}
		for _, d := range state.Current.Dims[1:] {
			dims = append(dims, d.Int())
		}
		if ops.Accelerated(c.decoder.model.config.Place) { // the run makes room there
			*a = graph.Array{DType: state.Current.DType, Dims: dims, Remote: a.Remote}
			continue
		}
		size := graph.ByteSize(state.Current.DType, dims[1:], budget)
		*a = graph.Array{DType: state.Current.DType, Dims: dims, Bytes: a.Bytes[:len(c.ids)*size]}
		if cap(a.Bytes)/size >= positions {
			continue
		}
		if int(budget)/len(states)/size < room {
			graph.Failf("a cache for %d tokens would take over the memory limit of %d bytes", room, budget)
		}
		graph.Check(account.Take(room * size))
		outgrown := a.Bytes
		a.Bytes = append(memory.Raw(room * size)[:0], outgrown...)
		account.Give(cap(outgrown))
	}
}

func (c *Cache) run(ctx context.Context, plan *exec.Plan, ids []int64) error {
	places := make([]int64, len(ids))
	for i := range places {
		places[i] = int64(len(c.ids) + i)
	}
	f := plan.Acquire()
	defer plan.Release(f)
	defer clear(f.States)
	f.In[0], f.In[1] = *graph.ArrayOf(ids, 1, len(ids)), *graph.ArrayOf(places, 1, len(ids))
	f.Out[0], f.Observe = c.logits, c.Observe
	for i := range c.states {
		f.States[i] = &c.states[i]
	}
	if err := f.Run(ctx); err != nil {
		return err
	}
	c.logits = f.Out[0]
	return nil
}
