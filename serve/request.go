package serve

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"

	"github.com/skiff/skiff/task"
)

const (
	// maxPromptBytes is more than the longest context holds.
	maxPromptBytes = 4 << 20
	// maxChoices bounds n, and n times the prompts. It is OpenAI's limit, as is maxTopLogprobs.
	maxChoices     = 128
	maxTopLogprobs = 20
	maxBiases      = 4096
)

// generationRequest is what the routes that generate text have in common.
type generationRequest struct {
	size                 int // of the body
	model                *served
	stream, streamsUsage bool
	// n is how many choices each prompt gets.
	n int

	// These are as the request gives them, and sampling is what they come to with the model's own settings.
	given                             task.Overrides
	frequencyPenalty, presencePenalty float64
	biases                            map[int64]float64
	logprobs                          bool
	topLogprobs                       int
	format                            format
	sampling                          task.Sampling
}

func newGenerationRequest() *generationRequest {
	return &generationRequest{n: 1, biases: map[int64]float64{}}
}

// choiceFields are those of both routes for completions.
func (r *generationRequest) choiceFields() fields {
	return fields{
		"n":               between(&r.n, 1, maxChoices),
		"stream_options":  fields{"include_usage": &r.streamsUsage, "include_obfuscation": ignored},
		"response_format": r.format.openAI(nested),
	}
}

func (x *exchange) checkPromptSize() error {
	if len(x.body) > maxPromptBytes {
		return refusal(http.StatusRequestEntityTooLarge,
			"the body is over the limit of %d bytes for this route", maxPromptBytes)
	}
	return nil
}

// readGeneration takes the fields that only the route has, and the name under which it limits the new tokens.
func (x *exchange) readGeneration(r *generationRequest, limitName string, own fields) error {
	if err := x.checkPromptSize(); err != nil {
		return err
	}
	r.size = len(x.body)
	var model string
	var limit *int
	given := &r.given
	all := fields{
		"model": &model, "stream": &r.stream, limitName: &limit, "max_tokens": &given.MaxTokens,

		"temperature": &given.Temperature, "top_p": &given.TopP, "top_k": &given.TopK, "min_p": &given.MinP,
		"repetition_penalty": &given.RepetitionPenalty, "seed": &given.Seed, "stop": x.texts(&given.Stop),
		"min_tokens": &given.MinTokens, "logit_bias": member(r.readBiases),
		"frequency_penalty": between(&r.frequencyPenalty, -2, 2),
		"presence_penalty":  between(&r.presencePenalty, -2, 2),

		"ignore_eos": only("false"), "skip_special_tokens": only("true"),

		"user": ignored, "metadata": ignored, "store": ignored, "service_tier": ignored, "safety_identifier": ignored,
		"prompt_cache_key": ignored, "prompt_cache_retention": ignored, "prompt_cache_options": ignored,
		"cache_prompt": ignored, "keep_alive": ignored,
	}
	err := x.decode(all.with(r.format.vLLMFields()).with(own))
	if err != nil {
		return err
	}
	r.model, err = x.model(model, generates)
	if err != nil {
		return err
	}
	if limit == nil {
		limitName = "max_tokens"
	} else {
		given.MaxTokens = limit
	}
	if given.MaxTokens != nil && *given.MaxTokens < 1 {
		return badRequest("%s: want at least 1, got %d", limitName, *given.MaxTokens)
	}
	if err := r.settleSampling(); err != nil {
		return err
	}
	r.sampling.Constraint, err = r.format.compile(x)
	return err
}

func (r *generationRequest) settleSampling() (err error) {
	given := &r.given
	if given.TopK != nil && *given.TopK == -1 { // vLLM's way to keep all
		given.TopK = new(0)
	}
	given.Stop = slices.DeleteFunc(given.Stop, func(stop string) bool { return stop == "" })
	switch {
	case r.topLogprobs > 0 && !r.logprobs:
		return badRequest("top_logprobs needs logprobs to be true")
	case r.format.isSet() && len(given.Stop) > 0:
		return badRequest("stop is not supported with %s, which says where the answer ends", r.format.path)
	case r.format.isSet() && given.MinTokens != nil && *given.MinTokens > 0:
		return badRequest("min_tokens is not supported with %s, which says where the answer ends", r.format.path)
	}
	r.sampling, err = r.model.Generator.Sampling(*given)
	if err != nil {
		return badRequest("%w", err)
	}
	r.sampling.FrequencyPenalty = r.frequencyPenalty
	r.sampling.PresencePenalty = r.presencePenalty
	r.sampling.LogitBias = r.biases
	r.sampling.Logprobs = r.logprobs
	r.sampling.TopLogprobs = r.topLogprobs
	return nil
}

func (r *generationRequest) readBiases(path string, value json.RawMessage) error {
	return eachMember(path, value, func(name, biasPath string, value json.RawMessage) error {
		id, err := strconv.ParseUint(name, 10, 31)
		if err != nil {
			return badRequest("%s: want token ids as keys, got %.40q", path, name)
		}
		var bias float64
		if err := between(&bias, -100, 100)(biasPath, value); err != nil {
			return err
		}
		r.biases[int64(id)] = bias
		if len(r.biases) > maxBiases {
			return tooMany(path, maxBiases, "tokens")
		}
		return nil
	})
}

// seedStride sets the seeds of a request's texts so far apart that those of seed 1 are not those of seed 2.
// It is odd, so no two of them are equal.
const seedStride = 0x4f1bbcdcbfa53e0b

// samplingOf returns that of one of the request's texts. The first has the request's own seed.
func (r *generationRequest) samplingOf(index int) task.Sampling {
	sampling := r.sampling
	if sampling.Seed != nil {
		sampling.Seed = new(*sampling.Seed + int64(index)*seedStride)
	}
	return sampling
}

// A spelling says where an object that has a type keeps its other fields.
type spelling func(kind string, others fields) fields

// nested is the spelling of completions: {"type": "function", "function": {"name": "f"}}.
func nested(kind string, others fields) fields { return fields{kind: others} }

// flat is the spelling of responses: {"type": "function", "name": "f"}.
func flat(_ string, others fields) fields { return others }
