package generate

import (
	"context"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// beamLists is how many inputs come before the pages, as [layers.Beams] describes.
const beamLists = 10

// searchPasses runs the two halves of an encoder-decoder. It reports faults with [graph.Failf].
type searchPasses struct {
	encoder, decoder *exec.Plan
	vocabulary       int
	hearing          Hearing
	logits           []float32
}

// dropIdle lets go of the frames that would keep the pool's old memory alive when it moves.
func (p *searchPasses) dropIdle() {
	if p.encoder != nil {
		p.encoder.DropIdle()
		p.decoder.DropIdle()
	}
}

func (p *searchPasses) close() {
	if p.encoder != nil {
		p.encoder.Close()
		p.decoder.Close()
	}
	*p = searchPasses{}
}

// encode writes the keys and values of some sources to their pages.
func (p *searchPasses) encode(ctx context.Context, batch []*search, parts []graph.Array) {
	lists := describeTexts
	if p.hearing.Positions > 0 {
		lists = p.describeSounds
	}
	f := p.encoder.Acquire()
	defer p.encoder.Release(f)
	copy(f.In, append(lists(batch), parts...))
	copy(f.Out, parts)
	graph.Check(f.Run(ctx))
}

// describeTexts returns the first inputs of [layers.Sources].
func describeTexts(batch []*search) []graph.Array {
	var tokens packedTokens
	for _, s := range batch {
		tokens.add(s.Source, 0, s.sourcePages)
	}
	return []graph.Array{listOf(tokens.ids), listOf(tokens.positions), offsetsOf(tokens.ends), listOf(tokens.slots)}
}

// describeSounds returns the first inputs of [layers.Sounds].
func (p *searchPasses) describeSounds(batch []*search) []graph.Array {
	features := slices.Clip(batch[0].Sound) // a window is usually alone in its pass, and then is not copied
	var slots []int64
	for i, s := range batch {
		if i > 0 {
			features = append(features, s.Sound...)
		}
		for position := range s.sourceLength {
			slots = append(slots, slotOf(position, s.sourcePages))
		}
	}
	return []graph.Array{
		*graph.ArrayOf(features, len(batch), p.hearing.Mels, p.hearing.Frames),
		*graph.ArrayOf(slots, len(batch), p.hearing.Positions),
	}
}

func slotOf(position int, pages []*page) int64 {
	return int64(positionsIn(pages[position/ops.PageLength].index) + position%ops.PageLength)
}

// decode writes the keys and values of the beams' pending tokens. The predictions last until the next pass.
func (p *searchPasses) decode(ctx context.Context, batch []*search, parts []graph.Array) [][]Prediction {
	f := p.decoder.Acquire()
	defer p.decoder.Release(f)
	lists, rows := describeBeams(batch)
	graph.Check(memory.AccountOf(ctx).Take(4 * rows * p.vocabulary))
	if len(p.logits) < rows*p.vocabulary {
		p.logits = memory.Make[float32](rows * p.vocabulary)
	}
	logits, normalisers := p.logits[:rows*p.vocabulary], make([]float32, rows)
	copy(f.In, lists)
	copy(f.In[beamLists:], parts)
	copy(f.Out, parts)
	f.Out[len(parts)] = *graph.ArrayOf(normalisers, rows, 1)
	f.Out[len(parts)+1] = *graph.ArrayOf(logits, rows, p.vocabulary)
	graph.Check(f.Run(ctx))

	predictions := make([][]Prediction, len(batch))
	for i, s := range batch {
		for range s.beams {
			predictions[i] = append(predictions[i], Prediction{logits[:p.vocabulary], normalisers[0]})
			logits, normalisers = logits[p.vocabulary:], normalisers[1:]
		}
	}
	return predictions
}

// describeBeams returns the inputs that say which tokens there are and where their pages are, and the rows of logits.
func describeBeams(batch []*search) (lists []graph.Array, rows int) {
	var tokens packedTokens
	var own, sources pageTable
	var wanted, sourceEnds []int64
	for _, s := range batch {
		for _, b := range s.beams {
			tokens.add(b.pending, b.length, b.pages)
			own.add(b.length+len(b.pending), b.pages)
			wanted = append(wanted, int64(len(tokens.ids)-1))
		}
		sources.add(s.sourceLength, s.sourcePages)
		sourceEnds = append(sourceEnds, int64(len(tokens.ids)))
	}
	return []graph.Array{
		listOf(tokens.ids), listOf(tokens.positions), offsetsOf(tokens.ends),
		listOf(wanted), listOf(tokens.slots), offsetsOf(own.ends), own.array(),
		offsetsOf(sourceEnds), offsetsOf(sources.ends), sources.array(),
	}, len(wanted)
}

// packedTokens are those of some texts, end to end.
type packedTokens struct{ ids, positions, slots, ends []int64 }

func (t *packedTokens) add(ids []int64, first int, pages []*page) {
	for position := first; position < first+len(ids); position++ {
		t.positions = append(t.positions, int64(position))
		t.slots = append(t.slots, slotOf(position, pages))
	}
	t.ids = append(t.ids, ids...)
	t.ends = append(t.ends, int64(len(t.ids)))
}

// pageTable has the pages of some texts, and the running sum of their lengths.
type pageTable struct {
	rows        [][]*page
	ends        []int64
	total, most int
}

func (t *pageTable) add(length int, pages []*page) {
	t.total += length
	t.most = max(t.most, len(pages))
	t.rows = append(t.rows, pages)
	t.ends = append(t.ends, int64(t.total))
}

func (t *pageTable) array() graph.Array {
	indices := make([]int64, len(t.rows)*t.most)
	for i, pages := range t.rows {
		for j, p := range pages {
			indices[i*t.most+j] = int64(p.index)
		}
	}
	return *graph.ArrayOf(indices, len(t.rows), t.most)
}

func listOf(values []int64) graph.Array { return *graph.ArrayOf(values, len(values)) }

func offsetsOf(ends []int64) graph.Array { return listOf(append([]int64{0}, ends...)) }
