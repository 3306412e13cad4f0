package generate

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// shortlisted is how many of the likeliest tokens a device picks out. It is past transformers' usual top-k of 50.
const shortlisted = 64

// withShortlist gives a decoder two more outputs before its last: the greatest logits of each row, and their tokens.
// On a device, a pass can then keep the rest to itself. It returns nil if the vocabulary is no longer than that.
func withShortlist(g *graph.Graph) *graph.Graph {
	last := len(g.Outputs) - 1
	logits := g.Outputs[last].Value
	if layers.Width(logits) <= shortlisted {
		return nil
	}
	b := ops.Builder{Origin: "sampling"}
	best := b.Node(ops.TopK{Axis: -1}, logits, ops.Ints(shortlisted))
	added := []graph.Output{{Name: "likeliest logits", Value: best[0]}, {Name: "likeliest tokens", Value: best[1]}}
	return graph.New(g.Inputs, slices.Insert(slices.Clone(g.Outputs), last, added...))
}

// needsAllLogits reports whether a feed's choice might look past the shortlist.
func needsAllLogits(f feed) bool {
	return f.wanted() > 0 && (f.likeliest < 1 || f.likeliest >= shortlisted)
}
