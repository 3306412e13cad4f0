package generate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/compile"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/tensor"
)

// EncoderDecoder is a model such as T5 or Whisper, which reads a text or a sound and writes a text. Any number
// of goroutines may share it: the next tokens of all their beams go through its weights in one pass.
type EncoderDecoder struct {
	context, vocabulary int
	hearing             Hearing
	searcher            *searcher
}

// Hearing describes the spectrograms of a model that takes sound. It is zero for one that takes text.
type Hearing struct {
	Mels, Frames int
	// Positions are those that the encoder makes of the frames, and CacheBytes what their keys and values take.
	Positions, CacheBytes int
}

// hearingOf reads an encoder's inputs, which are those of [layers.Sounds] or of [layers.Sources].
func hearingOf(encoder *graph.Graph) Hearing {
	features, slots := encoder.Inputs[0], encoder.Inputs[1]
	if features.DType != tensor.Float32 {
		return Hearing{}
	}
	return Hearing{Mels: features.Dims[1].Int(), Frames: layers.Width(features), Positions: layers.Width(slots)}
}

// LoadEncoderDecoder imports and compiles a checkpoint for generation.
func LoadEncoderDecoder(source *engine.Source, config exec.Config) (_ *EncoderDecoder, err error) {
	imported, err := source.Import(config.Budget)
	if err != nil {
		return nil, err
	}
	if imported.Variants[format.BeamDecoder] == nil {
		return nil, fmt.Errorf("%w: the model does not generate text", errors.ErrUnsupported)
	}
	defer source.Rest()
	defer graph.Catch(&err)
	config.Resident = true // the pages stay where the kernels are
	compiler := compile.New(config)
	encoder := compiler.Optimize(imported.Variants[format.SourceEncoder].Graph)
	compiler.FewRows = true
	decoder := compiler.Optimize(imported.Variants[format.BeamDecoder].Graph)
	// The compiler chooses the type of the pages for each graph by itself.
	pageType := decoder.Inputs[beamLists].DType
	plans, err := exec.NewPlans([]*graph.Graph{withPagesOf(encoder, pageType), decoder}, config)
	graph.Check(err)

	logits := decoder.Outputs[len(decoder.Outputs)-1]
	m := &EncoderDecoder{context: imported.Context, vocabulary: layers.Width(logits.Value)}
	m.hearing = hearingOf(encoder)
	passes := &searchPasses{encoder: plans[0], decoder: plans[1], vocabulary: m.vocabulary, hearing: m.hearing}
	m.searcher = newSearcher(passes, newPool(config, decoder.Inputs[beamLists:], passes.dropIdle))
	m.hearing.CacheBytes = pagesFor(m.hearing.Positions) * m.searcher.pageBytes
	return m, nil
}

func withPagesOf(encoder *graph.Graph, dtype tensor.DType) *graph.Graph {
	var w graph.Rewriter
	for _, pages := range encoder.Inputs[len(encoder.Inputs)-len(encoder.Outputs):] {
		w.Replace(pages, &graph.Value{Name: pages.Name, Type: graph.TensorType(dtype, pages.Dims...)})
	}
	w.Walk(encoder, func(*graph.Node) []*graph.Value { return nil })
	return w.Graph(encoder)
}

// Context returns the most tokens that a source may have, and the most that may be written for it.
func (m *EncoderDecoder) Context() int { return m.context }

// Hearing returns what sound the model takes.
func (m *EncoderDecoder) Hearing() Hearing { return m.hearing }

// Vocabulary returns how many logits a token has.
func (m *EncoderDecoder) Vocabulary() int { return m.vocabulary }

// Close ends the searches under way with an error, and lets go of the weights and the pages.
func (m *EncoderDecoder) Close() { m.searcher.close() }

// newSearch checks here what a kernel would, since that would fail the whole pass.
func (m *EncoderDecoder) newSearch(ctx context.Context, task Task) (*search, error) {
	if want := m.hearing.Mels * m.hearing.Frames; len(task.Sound) != want {
		return nil, fmt.Errorf("the source has a spectrogram of %d numbers, want %d", len(task.Sound), want)
	}
	if task.Sound == nil && (len(task.Source) == 0 || len(task.Source) > m.context) {
		return nil, engine.BadInput(fmt.Errorf("the source has %d tokens, want 1 to %d", len(task.Source), m.context))
	}
	if len(task.Start) == 0 || task.Beams < 1 || task.Beams > MaxBeams {
		return nil, errors.New("a search needs a token to start with, and a number of beams within the limit")
	}
	if err := checkIDs(slices.Concat(task.Source, task.Start), m.vocabulary); err != nil {
		return nil, engine.BadInput(err)
	}
	s := &search{Task: task, shared: memory.AccountOf(ctx).Pool()}
	s.Source = slices.Clone(task.Source)
	s.sourceLength = cmp.Or(m.hearing.Positions, len(task.Source))
	s.beams = []*beam{{pending: slices.Clone(task.Start)}}

	room := m.searcher.room(s.shared)
	pagesOfBeam := min((room-pagesFor(s.sourceLength))/s.Beams, pagesFor(m.context))
	if pagesOfBeam < 1 {
		return nil, fmt.Errorf("%w: a cache for %d tokens and %d beams would be over the memory limit, "+
			"which leaves it %s", memory.ErrTooLarge, s.sourceLength, s.Beams, memory.Format(room*m.searcher.pageBytes))
	}
	s.Longest = min(s.Longest, m.context, positionsIn(pagesOfBeam)+1) // the last token needs no position
	if s.Longest <= len(s.Start) {
		return nil, engine.BadInput(fmt.Errorf("a length of %d leaves no room after the decoder's start", s.Longest))
	}
	return s, nil
}
