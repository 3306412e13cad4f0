package task

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/sniff"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tokenizer"
)

const (
	maxSettingsBytes = 16 << 20
	// usualMaxTokens is the limit of a model whose files state none.
	usualMaxTokens = 512
	// A limit past noLimit is transformers' way to state none.
	noLimit = 1 << 30
)

// offsetPositions are the architectures that number positions from 2.
var offsetPositions = []string{"roberta", "xlm-roberta", "camembert", "mpnet"}

// recipe is what a model's files say to do before and after its network.
type recipe struct {
	prompt    string
	lowerCase bool
	maxTokens int
	pooling   []pooling // whose results are joined
	normalize bool
	kept      int // how many of a vector's first elements; 0 is all
}

// settingsReader reads a model's JSON files, and keeps the first error.
type settingsReader struct {
	ctx  context.Context
	site *locate.Site
	err  error
}

// readRecipe reads the files of sentence-transformers. With whole set they must
// exist, so that a cache that lacks some is not taken for a model that does.
func readRecipe(ctx context.Context, site *locate.Site, whole bool) (recipe, error) {
	files := &settingsReader{ctx: ctx, site: site}
	var transformer struct {
		MaxTokens float64 `json:"max_seq_length"`
		LowerCase bool    `json:"do_lower_case"`
	}
	var pipeline struct {
		Prompts map[string]string `json:"prompts"`
		Default string            `json:"default_prompt_name"`
		Kept    float64           `json:"truncate_dim"`
	}
	var modules []struct{ Path, Type string }
	files.read("modules.json", &modules, whole)
	files.read("sentence_bert_config.json", &transformer, whole)
	if modules != nil {
		files.read("config_sentence_transformers.json", &pipeline, false)
	}
	r := recipe{prompt: pipeline.Prompts[pipeline.Default], lowerCase: transformer.LowerCase, kept: limit(pipeline.Kept)}
	if r.maxTokens = limit(transformer.MaxTokens); r.maxTokens == 0 {
		r.maxTokens = files.architectureLimit()
	}
	for i, module := range modules {
		name := module.Type[strings.LastIndex(module.Type, ".")+1:]
		switch standard := strings.HasPrefix(module.Type, "sentence_transformers."); {
		case standard && name == "Transformer" && i == 0:
		case standard && name == "Pooling" && i == 1:
			r.pooling = files.pooling(path.Join(module.Path, "config.json"), r.prompt != "", true)
		case standard && name == "Normalize" && i > 1:
			r.normalize = true
		default:
			refusal := fmt.Errorf("the module %s is not supported: want Transformer, Pooling and perhaps Normalize", module.Type)
			files.failf("modules.json: %w", engine.Classify(refusal, errors.ErrUnsupported))
		}
	}
	if modules == nil {
		r.pooling = files.pooling("1_Pooling/config.json", false, false)
	}
	return r, files.err
}

// complete fills in what the files left unsaid, and what the network rules out.
func (r *recipe) complete(t *tokenizer.Tokenizer, e *encoder) {
	r.maxTokens = e.fit(cmp.Or(r.maxTokens, t.MaxLength(), usualMaxTokens))
	if len(r.pooling) == 0 || e.pooled {
		r.pooling = []pooling{poolMean}
	}
	if whole := e.width * len(r.pooling); r.kept == 0 || r.kept > whole {
		r.kept = whole
	}
}

func limit(stated float64) int {
	if stated < 1 || stated > noLimit {
		return 0
	}
	return int(stated)
}

// architectureLimit returns the most tokens that both the tokenizer's and the
// network's settings allow, or 0 if neither says.
func (s *settingsReader) architectureLimit() int {
	var tokens struct {
		Most float64 `json:"model_max_length"`
	}
	var network struct {
		Type      string  `json:"model_type"`
		Positions float64 `json:"max_position_embeddings"`
	}
	s.read("tokenizer_config.json", &tokens, false)
	s.read("config.json", &network, false)
	if slices.Contains(offsetPositions, network.Type) {
		network.Positions -= 2
	}
	a, b := limit(tokens.Most), limit(network.Positions)
	return cmp.Or(min(a, b), a, b)
}

// pooling reads both forms of a Pooling module's file: a list of modes, or the
// older flag for each.
func (s *settingsReader) pooling(file string, prompted, required bool) []pooling {
	var config map[string]any
	if s.read(file, &config, required); config == nil {
		return nil
	}
	if prompted && config["include_prompt"] == false {
		s.failf("%s: include_prompt set to false is not supported with a default prompt", file)
	}
	names, isList := config["pooling_mode"].([]any)
	if name := config["pooling_mode"]; name != nil && !isList {
		names = []any{name}
	}
	var chosen []pooling
	for _, name := range names {
		at := slices.IndexFunc(poolingModes, func(m poolingMode) bool { return name == m.name })
		if at < 0 {
			s.failf("%s: the pooling mode %v is not supported", file, name)
			return nil
		}
		chosen = append(chosen, poolingModes[at].pool)
	}
	for _, mode := range poolingModes {
		if names == nil && config[mode.flag] == true {
			chosen = append(chosen, mode.pool)
		}
	}
	if chosen == nil {
		return []pooling{poolMean}
	}
	return chosen
}

func (s *settingsReader) failf(format string, args ...any) {
	if s.err == nil {
		s.err = fmt.Errorf("%s: %w", s.site, fmt.Errorf(format, args...))
	}
}

func (s *settingsReader) read(file string, into any, required bool) {
	if s.err != nil {
		return
	}
	local, err := s.site.Companion(s.ctx, file)
	if errors.Is(err, fs.ErrNotExist) && !required {
		return
	}
	if s.err = err; err == nil {
		if err := readJSON(local, into); err != nil {
			s.failf("%s: %w", file, err)
		}
	}
}

func readJSON(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSettingsBytes+1))
	if err != nil {
		return err
	}
	if len(data) > maxSettingsBytes {
		return fmt.Errorf("it is over the limit of %d MiB", maxSettingsBytes>>20)
	}
	err = json.Unmarshal(data, into)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
		return cmp.Or(sniff.NotData(data[:min(len(data), 1024)]), fmt.Errorf("line %d: %w", line, err))
	}
	if misfit, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a JSON %s", cmp.Or(misfit.Field, "it"), misfit.Value)
	}
	return err
}
