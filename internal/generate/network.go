package generate

import (
	"context"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// firstCacheInput follows the tokens and the lists that [layers.Cached] describes.
const firstCacheInput = 8

// A feed is what one text has in a pass: some of its pending tokens, and after the last of those perhaps a draft.
type feed struct {
	*text
	tokens, draft []int64

	// logits are what the pass gave, and the rest is what was chosen from them.
	logits []float32
	// shortlist, unless it is nil, has the token of each logit.
	shortlist []int64
	right     int // of the draft
	ends      bool
	err       error
}

// wanted returns how many of the feed's last positions need logits.
func (f *feed) wanted() int {
	if len(f.tokens) < len(f.pending()) {
		return 0
	}
	return 1 + len(f.draft)
}

// network runs the passes.
type network struct {
	plan       *exec.Plan
	vocabulary int
	logits     []float32
	states     *states
	budget     memory.Budget
	// shortlists says that the graph is one of [withShortlist].
	shortlists bool
}

// run writes the keys and values of some feeds to their pages, and gives them their logits until the next pass.
func (n *network) run(ctx context.Context, feeds []feed, pages []graph.Array) (err error) {
	defer graph.Catch(&err)
	f := n.plan.Acquire()
	defer n.plan.Release(f)
	rows := describe(f.In[:firstCacheInput], feeds)
	var states []byte
	if n.states.exist() {
		states = n.states.gather(ctx, feeds, n.budget)
	}
	n.states.place(f.In[firstCacheInput:], pages, states, len(feeds))
	n.states.place(f.Out, pages, n.states.after, len(feeds))
	n.placeLogits(ctx, f.Out, feeds, rows)
	for _, feed := range feeds {
		if feed.Observe != nil {
			f.Observe = feed.Observe
		}
	}
	graph.Check(f.Run(ctx))
	if all := f.Out[len(f.Out)-1]; all.Remote != nil {
		release(all)
	}
	n.states.scatter(feeds)
	return nil
}

// placeLogits gives memory to the last outputs, and each feed its part of that.
func (n *network) placeLogits(ctx context.Context, out []graph.Array, feeds []feed, rows int) {
	last := len(out) - 1
	var logits []float32
	var tokens []int64
	if n.shortlists {
		logits, tokens = make([]float32, rows*shortlisted), make([]int64, rows*shortlisted)
		out[last-2], out[last-1] = *graph.ArrayOf(logits, rows, shortlisted), *graph.ArrayOf(tokens, rows, shortlisted)
		out[last] = graph.Array{} // which leaves them on the device
	}
	width := shortlisted
	if !n.shortlists || slices.ContainsFunc(feeds, needsAllLogits) {
		graph.Check(memory.AccountOf(ctx).Take(4 * rows * n.vocabulary))
		if len(n.logits) < rows*n.vocabulary {
			n.logits = memory.Make[float32](rows * n.vocabulary)
		}
		logits, tokens, width = n.logits[:rows*n.vocabulary], nil, n.vocabulary
		out[last] = *graph.ArrayOf(logits, rows, width)
	}
	for i := range feeds {
		size := feeds[i].wanted() * width
		feeds[i].logits, logits = logits[:size], logits[size:]
		feeds[i].shortlist = nil
		if tokens != nil {
			feeds[i].shortlist, tokens = tokens[:size], tokens[size:]
		}
	}
}

// describe fills the inputs that say which tokens there are and where their pages are. It returns the rows of logits.
func describe(in []graph.Array, feeds []feed) int {
	most := 0
	for _, f := range feeds {
		most = max(most, len(f.lease.pages))
	}
	var ids, positions, slots, long, wanted []int64
	offsets, keyOffsets := []int64{0}, []int64{0}
	table := make([]int64, len(feeds)*most)
	for i, f := range feeds {
		pages := table[i*most:]
		for j, p := range f.lease.pages {
			pages[j] = int64(p.index)
		}
		position := int64(f.lease.length)
		for _, id := range slices.Concat(f.tokens, f.draft) {
			ids = append(ids, unmarked(id))
			long = append(long, f.longFlag())
			positions = append(positions, position)
			slots = append(slots, pages[position/ops.PageLength]*ops.PageLength+position%ops.PageLength)
			position++
		}
		for row := len(ids) - f.wanted(); row < len(ids); row++ {
			wanted = append(wanted, int64(row))
		}
		offsets = append(offsets, int64(len(ids)))
		keyOffsets = append(keyOffsets, keyOffsets[i]+position)
	}
	for i, list := range [...][]int64{ids, positions, offsets, wanted, slots, keyOffsets, long} {
		in[i] = *graph.ArrayOf(list, len(list))
	}
	in[firstCacheInput-1] = *graph.ArrayOf(table, len(feeds), most)
	return len(wanted)
}
