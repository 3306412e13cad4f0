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
	// findOutput, if set, chooses other logits than those of the whole text.
	findOutput func(*encoder) error

	prompt    string // before the first text
	types     int    // of token that the network tells apart, or 0 if unstated
	tokenizer *tokenizer.Tokenizer
	cut       tokenizer.EncodeOptions
	encoder   *encoder
	// judge is set for a reranker, and filled in as it loads.
	judge *judge
}

// loadScorer takes the function that says how the job prepares its texts.
func loadScorer(
	ctx context.Context, model string, options []Option, readText func(*settingsReader) textSettings,
) (*scorer, error) {
	return new(scorer).load(ctx, model, options, readText)
}

func (s *scorer) load(
	ctx context.Context, model string, options []Option, readText func(*settingsReader) textSettings,
) (*scorer, error) {
	site, o, err := locate.With(ctx, model, options)
	if err != nil {
		return nil, err
	}
	source, err := site.GGUF(ctx)
	if err != nil {
		return nil, err
	}
	if source != nil {
		err = s.readGGUF(site, source)
	} else {
		err = s.readSettings(&settingsReader{ctx: ctx, site: site}, readText)
	}
	if err == nil && s.judge != nil {
		source, err = s.judge.open(ctx, site, source, s.tokenizer)
	}
	if err != nil {
		return nil, err
	}
	if s.findOutput == nil {
		s.findOutput = (*encoder).findLogits
	}
	s.encoder, err = loadEncoder(ctx, site, source, o.Model, s.findOutput)
	if err != nil {
		return nil, err
	}
	s.cut.MaxLength = s.encoder.fit(cmp.Or(s.cut.MaxLength, s.tokenizer.MaxLength(), usualMaxLength))
	// Such a network has no embedding for a second text, whatever its tokenizer numbers it.
	if s.types == 1 {
		isTypes := func(p skiff.Port) bool { return p.Optional && p.Name == "token_type_ids" }
		s.encoder.inputs = slices.DeleteFunc(s.encoder.inputs, isTypes)
	}
	return s, nil
}

func (s *scorer) readSettings(files *settingsReader, readText func(*settingsReader) textSettings) (err error) {
	text := readText(files)
	s.classes = files.classes()
	s.prompt = text.prompt
	var network struct {
		Types int `json:"type_vocab_size"`
	}
	files.read("config.json", &network, false)
	s.types = network.Types
	s.cut.MaxLength = text.limit(files)
	if files.err != nil {
		return files.err
	}
	s.tokenizer, err = text.loadTokenizer(files.ctx, files.site)
	if err == nil && s.judge != nil {
		*s.judge, err = readJudge(files, s.tokenizer, text)
	}
	return err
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
