package task

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/models"
)

const generationFile = "generation_config.json"

// Overrides are the settings that a user has given for one text. A nil field is left to the model.
// The fields mean what those of [Sampling] do, except that a TopP of 0 keeps one token.
type Overrides struct {
	RepetitionPenalty, Temperature, TopP, MinP *float64
	TopK, MinTokens, MaxTokens, Beams          *int
	Seed                                       *int64
	Stop                                       []string
}

// Validate reports a setting that is out of range.
func (o Overrides) Validate() error {
	return Sampling{
		RepetitionPenalty: first(o.RepetitionPenalty),
		Temperature:       first(o.Temperature),
		TopP:              first(o.TopP),
		MinP:              first(o.MinP),
		TopK:              first(o.TopK),
		MinTokens:         first(o.MinTokens),
		MaxTokens:         first(o.MaxTokens),
		Stop:              o.Stop,
		Beams:             first(o.Beams),
	}.Validate()
}

// Sampling returns what is given, and the rest as transformers would take it from the model's
// generation_config.json, or from a GGUF file's metadata. The text is greedy unless that file asks
// for sampling, or a temperature, top-k, top-p or min-p is given.
//
// A setting in the file that Skiff cannot apply is an error that matches [errors.ErrUnsupported].
func (g *Generator) Sampling(given Overrides) (Sampling, error) {
	if err := given.Validate(); err != nil {
		return Sampling{}, engine.BadInput(err)
	}
	c := &g.config
	s := Sampling{
		RepetitionPenalty: first(given.RepetitionPenalty, c.RepetitionPenalty),
		NoRepeatNgram:     c.NoRepeatNgram,
		Banned:            c.banned(),
		MinTokens:         first(given.MinTokens, c.MinTokens),
		TopK:              first(given.TopK, c.TopK, new(usualTopK)),
		TopP:              first(given.TopP, c.TopP, new(1.0)),
		MinP:              first(given.MinP, c.MinP),
		Seed:              given.Seed,
		MaxTokens:         first(given.MaxTokens, c.MaxTokens),
		Stop:              given.Stop,
		Beams:             first(given.Beams),
	}
	if c.Samples || cmp.Or(given.Temperature, given.TopP, given.MinP) != nil || given.TopK != nil {
		s.Temperature = first(given.Temperature, c.Temperature, new(1.0))
	}
	if s.TopP == 0 {
		s.TopK = 1 // one token reaches it, but Sampling reads 0 as unset
	}
	if given.MaxTokens == nil && c.MaxTokens == nil {
		s.MaxLength = c.MaxLength
	}
	if given.Stop == nil {
		s.Stop = slices.Clone(c.Stop)
	}
	if c.hasEncoder {
		c.applyToEncoderDecoder(&s, given)
	}
	if err := (Sampling{Beams: first(given.Beams), Temperature: s.Temperature}).validateBeams(); err != nil {
		return s, engine.BadInput(err)
	}
	if err := s.Validate(); err != nil {
		return s, fmt.Errorf("%s sets %w", c.file, err)
	}
	return s, c.checkSupported(s, given)
}

// usualTopK is transformers' where nothing states one.
const usualTopK = 50

// first returns the first setting that is stated, or zero.
func first[T any](settings ...*T) (value T) {
	if stated := cmp.Or(settings...); stated != nil {
		return *stated
	}
	return value
}

// generationConfig is transformers' GenerationConfig.
type generationConfig struct {
	Samples           bool              `json:"do_sample"`
	Temperature       *float64          `json:"temperature"`
	TopK              *int              `json:"top_k"`
	TopP              *float64          `json:"top_p"`
	MinP              *float64          `json:"min_p"`
	RepetitionPenalty *float64          `json:"repetition_penalty"`
	NoRepeatNgram     int               `json:"no_repeat_ngram_size"`
	BadWords          [][]int64         `json:"bad_words_ids"`
	Suppressed        []int64           `json:"suppress_tokens"`
	MinTokens         *int              `json:"min_new_tokens"`
	MaxTokens         *int              `json:"max_new_tokens"`
	MaxLength         int               `json:"max_length"`
	Stop              oneOrMore[string] `json:"stop_strings"`
	Start             oneOrMore[int64]  `json:"bos_token_id"`
	Ends              oneOrMore[int64]  `json:"eos_token_id"`

	// These apply only if the model has an encoder.
	framing
	MinLength     int           `json:"min_length"`
	Beams         int           `json:"num_beams"`
	LengthPenalty *float64      `json:"length_penalty"`
	EarlyStopping earlyStopping `json:"early_stopping"`
	hasEncoder    bool

	file string
	all  map[string]any
}

// oneOrMore is a list, which a file may write as its only element.
type oneOrMore[T any] []T

func (list *oneOrMore[T]) UnmarshalJSON(data []byte) error {
	if data[0] != '[' && data[0] != 'n' {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]T)(list))
}

// readGenerationConfig takes the settings from config.json if they have no file of their own,
// as transformers does, and the start and end tokens also if that file lacks them.
func readGenerationConfig(files *settingsReader) generationConfig {
	c := generationConfig{file: generationFile}
	files.read(generationFile, &c.all, false)
	if c.all == nil {
		c.file = checkpoint.Config
		files.read(c.file, &c.all, false)
	}
	files.read(c.file, &c, false)
	var network struct {
		Type  string           `json:"model_type"`
		Start oneOrMore[int64] `json:"bos_token_id"`
		Ends  oneOrMore[int64] `json:"eos_token_id"`
	}
	files.read(checkpoint.Config, &network, false)
	c.hasEncoder = models.IsEncoderDecoder(network.Type)
	if c.Start == nil {
		c.Start = network.Start
	}
	if c.Ends == nil {
		c.Ends = network.Ends
	}
	// Some configs write -1 for no start token, and for a top-k of all, as vLLM reads it.
	c.Start = slices.DeleteFunc(c.Start, func(id int64) bool { return id < 0 })
	if c.TopK != nil && *c.TopK == -1 {
		c.TopK = new(0)
	}
	return c
}

// banned leaves out a bad word that is an end token, as transformers does.
func (c *generationConfig) banned() (runs [][]int64) {
	for _, run := range c.BadWords {
		if len(run) != 1 || !slices.Contains(c.Ends, run[0]) {
			runs = append(runs, slices.Clone(run))
		}
	}
	for _, id := range c.Suppressed {
		runs = append(runs, []int64{id})
	}
	return runs
}

// These settings would change the text. Each is listed with the value that does not, or nil if only null does.
var (
	unappliedSettings = map[string]any{
		"num_beams": 1.0, "num_return_sequences": 1.0, "min_length": 0.0, "penalty_alpha": 0.0, "guidance_scale": 1.0,
		"encoder_repetition_penalty": 1.0, "encoder_no_repeat_ngram_size": 0.0, "token_healing": false,
		"forced_bos_token_id": nil, "forced_eos_token_id": nil, "begin_suppress_tokens": nil, "sequence_bias": nil,
		"exponential_decay_length_penalty": nil, "watermarking_config": nil, "dola_layers": nil,
		"constraints": nil, "force_words_ids": nil, "max_time": nil,
		penaltyWindowKey: -1.0,
	}
	unappliedInSampling = map[string]any{
		"typical_p": 1.0, "epsilon_cutoff": 0.0, "eta_cutoff": 0.0, "top_h": nil,
		"general.sampling.mirostat": 0.0, "general.sampling.xtc_probability": 0.0, "general.sampling.sequence": nil,
	}
)

func (c *generationConfig) checkSupported(s Sampling, given Overrides) error {
	unapplied := maps.Clone(unappliedSettings)
	if s.Temperature > 0 {
		maps.Copy(unapplied, unappliedInSampling)
	}
	if c.hasEncoder {
		c.adjustForEncoderDecoder(unapplied, s, given)
	}
	for _, name := range slices.Sorted(maps.Keys(unapplied)) {
		value := c.all[name]
		list, isList := value.([]any)
		unset := value == nil || isList && len(list) == 0
		if unset || value == unapplied[name] {
			continue
		}
		err := fmt.Errorf("%s sets %s to %.60s, which is not supported: remove it from a copy of the model",
			c.file, name, fmt.Sprint(value))
		return engine.Classify(err, errors.ErrUnsupported)
	}
	return nil
}
