package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

// scorer is a network from a text, or a pair, to a row of logits.
type scorer struct {
	classes
	prompt    string // before the first text
	tokenizer *tokenizer.Tokenizer
	cut       tokenizer.EncodeOptions
	encoder   *encoder
}

// loadScorer takes the function that says how the job prepares its texts.
func loadScorer(
	ctx context.Context, model string, options []Option, readText func(*settingsReader) textSettings,
) (*scorer, error) {
	site, o, err := locate.With(model, options)
	if err != nil {
		return nil, err
	}
	files := &settingsReader{ctx: ctx, site: site}
	text := readText(files)
	s := &scorer{classes: files.classes(), prompt: text.prompt}
	var network struct {
		Types int `json:"type_vocab_size"`
	}
	files.read("config.json", &network, false)
	most := text.limit(files)
	if files.err != nil {
		return nil, files.err
	}
	s.tokenizer, err = text.loadTokenizer(ctx, site)
	if err != nil {
		return nil, err
	}
	s.encoder, err = loadEncoder(ctx, site, o.Model, (*encoder).findLogits)
	if err != nil {
		return nil, err
	}
	s.cut.MaxLength = s.encoder.fit(cmp.Or(most, s.tokenizer.MaxLength(), usualMaxTokens))
	// Such a network has no embedding for a second text, whatever its tokenizer numbers it.
	if network.Types == 1 {
		isTypes := func(p skiff.Port) bool { return p.Optional && p.Name == "token_type_ids" }
		s.encoder.inputs = slices.DeleteFunc(s.encoder.inputs, isTypes)
	}
	return s, nil
}

func (e *encoder) findLogits() error {
	port, err := logitsOf(e.model)
	if err != nil {
		return fmt.Errorf("it does not score whole texts: %w", err)
	}
	e.output = port.Name
	e.width = port.Shape.At(1)
	e.pooled = true
	return nil
}

func logitsOf(model *skiff.Model) (skiff.Port, error) {
	ports := model.Outputs()
	for _, p := range ports {
		if p.Name == "logits" && p.DType.IsFloat() && p.Shape.Rank() == 2 && p.Shape.At(1) > 0 {
			return p, nil
		}
	}
	return skiff.Port{}, fmt.Errorf("want the output logits [batch, classes], got %v", ports)
}

// score calls take, on several goroutines, with the logits of each of n inputs.
func (s *scorer) score(
	ctx context.Context, n int,
	encode func(i int) (tokenizer.Encoding, error), take func(i int, logits []float32) error,
) error {
	return s.encoder.runAll(ctx, n, encode, func(i int, logits []float32) error {
		if logits == nil {
			return errors.New("it has no tokens")
		}
		return take(i, logits)
	})
}
