package task

import (
	"cmp"
	"context"
	"fmt"
	"sync"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/generate"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

const defaultGenerator = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"

// Generator continues texts and answers messages with a language model. It is
// safe for any number of goroutines, whose generations share each pass over its
// weights, and the cache of any beginning that their prompts have in common.
type Generator struct {
	// model is the one of decoder and encoderDecoder that is set.
	model          languageModel
	decoder        *generate.Decoder
	encoderDecoder *generate.EncoderDecoder

	tokenizer *tokenizer.Tokenizer
	template  *chatTemplate // nil if the model has none
	config    generationConfig
	// spellings wait for their first use, since they take a tenth of a second.
	spellings func() (*spellings, error)
}

type languageModel interface {
	Context() int
	Vocabulary() int
	Close()
}

// NewGenerator loads a checkpoint or a GGUF file of a language model, or for ""
// SmolLM2-135M-Instruct from the hub. It also loads the encoder-decoders T5 and BART.
func NewGenerator(ctx context.Context, model string, options ...Option) (*Generator, error) {
	site, o, err := locate.With(ctx, cmp.Or(model, defaultGenerator), options)
	if err != nil {
		return nil, err
	}
	source, err := site.Decoder(ctx)
	if err != nil {
		return nil, err
	}
	g := &Generator{}
	g.spellings = sync.OnceValues(func() (*spellings, error) { return newSpellings(g.tokenizer, g.template.markers()) })
	if source.IsGGUF() {
		err = g.readGGUF(site, source)
	} else {
		err = g.readSettings(&settingsReader{ctx: ctx, site: site})
	}
	if err != nil {
		return nil, err
	}
	if err := g.load(source, o.Model); err != nil {
		return nil, fmt.Errorf("%s: %w", site, err)
	}
	return g, nil
}

func (g *Generator) load(source *engine.Source, options []skiff.Option) error {
	config, err := engine.Configure(options)
	if err != nil {
		return err
	}
	if g.config.hasEncoder {
		return g.loadEncoderDecoder(source, config)
	}
	g.decoder, err = generate.Load(source, config)
	g.model = g.decoder
	return err
}

func (g *Generator) readSettings(files *settingsReader) (err error) {
	g.tokenizer, err = loadTokenizer(files.ctx, files.site)
	if err != nil {
		return err
	}
	g.config = readGenerationConfig(files)
	g.template = readChatTemplate(files, g.tokenizer.NamedTokens())
	return files.err
}

// ContextLength returns the most tokens that a prompt and what follows it may have together.
// For an encoder-decoder, each of the two may have so many.
func (g *Generator) ContextLength() int { return g.model.Context() }

// Tokenizer returns the model's tokenizer.
func (g *Generator) Tokenizer() *tokenizer.Tokenizer { return g.tokenizer }

// CanChat reports whether the model has the chat template that [Generator.Reply] and a [Chat] need.
func (g *Generator) CanChat() bool { return g.template != nil }

// Close releases the model. Generations under way fail at their next token.
func (g *Generator) Close() error {
	g.model.Close()
	return nil
}
