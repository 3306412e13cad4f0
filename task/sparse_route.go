package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

// sparseRoute is one way from a text to a weight for each token of the vocabulary: through a masked
// language model, or through a table, as some models do for queries.
type sparseRoute struct {
	textSettings
	site      *locate.Site
	tokenizer *tokenizer.Tokenizer
	width     int

	loaded  *engine.Model // which owns the encoder's models
	encoder *encoder
	pooling spladePooling

	tableFile *locate.File
	table     []float32
}

// load does nothing the second time, since a route may have two names.
func (r *sparseRoute) load(ctx context.Context, options []skiff.Option) (err error) {
	if r.tokenizer != nil {
		return nil
	}
	r.tokenizer, err = r.loadTokenizer(ctx, r.site)
	if err != nil {
		return err
	}
	if r.tableFile != nil {
		r.table, err = readTable(*r.tableFile)
		r.width = len(r.table)
		return err
	}
	return r.loadNetwork(ctx, options)
}

func readTable(file locate.File) ([]float32, error) {
	const name = "weight"
	folder, err := file.Folder()
	if err != nil {
		return nil, err
	}
	table, err := checkpoint.ReadVector(folder, name, maxWidth)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return table, nil
}

func (r *sparseRoute) loadNetwork(ctx context.Context, options []skiff.Option) error {
	source, err := r.site.Source(ctx)
	if err != nil {
		return err
	}
	config, _ := engine.Configure(options) // checked already
	variants := []string{format.MaskedLM}
	if config.Backend.Place.IsHost() { // a device's attention is tuned for padded batches
		variants = append(variants, format.PackedMaskedLM)
	}
	r.loaded, err = engine.Load(source, config, variants...)
	if err != nil {
		return err
	}
	padded := cmp.Or(r.loaded.Variant(format.MaskedLM), r.loaded) // an export has the head already
	r.encoder = &encoder{
		model: private.New[skiff.Model](padded), packed: r.loaded.Variant(format.PackedMaskedLM),
		threads: config.Threads,
	}
	err = r.encoder.findInputs()
	if err == nil {
		err = r.encoder.findVocabularyLogits(ctx)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.site, engine.Classify(err, errors.ErrUnsupported))
	}
	r.width = r.encoder.width
	r.fitLimits(r.tokenizer, r.encoder)
	return nil
}

func (e *encoder) findVocabularyLogits(ctx context.Context) error {
	ports := e.model.Outputs()
	at := slices.IndexFunc(ports, func(p skiff.Port) bool { return p.Name == "logits" && p.DType.IsFloat() })
	if at < 0 {
		return fmt.Errorf("it has no masked-LM head: want the output logits, got %v", ports)
	}
	e.output = "logits"
	shape, err := e.outputShape(ctx, ports[at])
	if err != nil {
		return err
	}
	if shape.Rank() != 3 || shape.At(2) < 1 || shape.At(2) > maxWidth {
		return fmt.Errorf("want logits for each token and a vocabulary of up to %d, got %v", maxWidth, ports[at])
	}
	e.width = shape.At(2)
	return nil
}

// weighAll calls take, perhaps on several goroutines, with the weights of each of n texts.
func (r *sparseRoute) weighAll(
	ctx context.Context, n int,
	encode func(i int) (tokenizer.Encoding, error), take func(i int, weights []float32) error,
) error {
	if r.encoder != nil {
		return r.encoder.runAll(ctx, n, encode, func(i int, logits []float32) error {
			return take(i, r.pooling.pool(logits, r.width))
		})
	}
	return forEach(ctx, n, 1, func(_ context.Context, i int) error {
		encoding, err := encode(i)
		if err != nil {
			return fmt.Errorf("text %d: %w", i, err)
		}
		weights := make([]float32, r.width)
		for _, id := range encoding.IDs {
			if id >= int64(r.width) {
				return fmt.Errorf("text %d: it has the token %d, but the model has weights for %d", i, id, r.width)
			}
			weights[id] = r.table[id]
		}
		return take(i, weights)
	})
}

// spladePooling is from "SPLADE v2" (Formal et al., 2021): a token's weight is the maximum, or the sum,
// of log(1 + relu(logit)) over a text's positions.
type spladePooling struct {
	sums      bool
	logsTwice bool
}

// pool takes a row of logits for each position.
func (p spladePooling) pool(logits []float32, width int) []float32 {
	weights := make([]float32, width)
	if p.sums {
		for row := range slices.Chunk(logits, width) {
			for id, logit := range row {
				weights[id] += p.saturate(logit)
			}
		}
		return weights
	}
	// The largest logit has the largest weight, so one logarithm serves the whole text.
	poolMax.apply(weights, logits, 0)
	for id, logit := range weights {
		weights[id] = p.saturate(logit)
	}
	return weights
}

func (p spladePooling) saturate(logit float32) float32 {
	if logit <= 0 {
		return 0
	}
	weight := math.Log1p(float64(logit))
	if p.logsTwice {
		weight = math.Log1p(weight)
	}
	return float32(weight)
}
