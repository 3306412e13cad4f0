package task

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

const (
	// usualMaxLength is the limit of a model whose files state none.
	usualMaxLength = 512
	// A limit past noLimit is transformers' way to state none.
	noLimit = 1 << 30
)

// textSettings are how sentence-transformers prepares a text for the network.
type textSettings struct {
	prompt    string
	lowerCase bool
	maxTokens int     // 0 if unstated
	overrides members // of tokenizer_config.json

	// These take the place of maxTokens for embedding queries and documents, unless they are 0.
	queryTokens, documentTokens int
	expandsQueries              bool
	noSpecialTokens             bool

	// For a reranker: whether its texts go through a chat template, with which variables, and its [judge]'s answers.
	wrapsTexts        bool
	templateVariables map[string]any
	answers           []int64
}

// transformerFiles are the names that a Transformer module's settings have had. The first that has any counts.
var transformerFiles = []string{
	"sentence_bert_config.json", "sentence_roberta_config.json", "sentence_distilbert_config.json",
	"sentence_camembert_config.json", "sentence_albert_config.json", "sentence_xlm-roberta_config.json",
	"sentence_xlnet_config.json",
}

// transformerTask is a use of the network, with the output that it takes and the name that it gives that.
type transformerTask struct{ name, output, feature string }

var (
	featureExtraction      = transformerTask{"feature-extraction", "last_hidden_state", "token_embeddings"}
	sequenceClassification = transformerTask{"sequence-classification", "logits", "scores"}
	textGeneration         = transformerTask{"text-generation", "logits", "causal_logits"}
)

// transformerConfig is a Transformer module's settings. Each group of arguments has an older name, which wins.
type transformerConfig struct {
	MaxTokens  float64 `json:"max_seq_length"`
	LowerCase  bool    `json:"do_lower_case"`
	Task       string  `json:"transformer_task"`
	Feature    string  `json:"module_output_name"`
	Modalities map[string]struct {
		Method, Format string
		Output         any `json:"method_output_name"`
	} `json:"modality_config"`
	Processing struct {
		Common, Text map[string]any
		Template     map[string]any `json:"chat_template"`
	} `json:"processing_kwargs"`

	QueryTokens    float64 `json:"query_length"`
	DocumentTokens float64 `json:"document_length"`
	QueryExpansion any     `json:"query_expansion"`

	Tokenizer    members `json:"processor_kwargs"`
	OldTokenizer members `json:"tokenizer_args"`
	Model        members `json:"model_kwargs"`
	OldModel     members `json:"model_args"`
	Config       members `json:"config_kwargs"`
	OldConfig    members `json:"config_args"`
}

// These list the settings that are applied, or that leave the results as they are. Any other is refused.
var (
	transformerKeys = []string{
		"max_seq_length", "do_lower_case", "transformer_task", "module_output_name", "modality_config",
		"processing_kwargs", "processor_kwargs", "tokenizer_args", "model_kwargs", "model_args", "config_kwargs",
		"config_args", "backend", "cache_dir", "unpad_inputs",
		"query_length", "document_length", "query_expansion", // only for queries and documents
	}
	loadingArguments   = []string{"trust_remote_code", "token", "cache_dir", "revision", "local_files_only"}
	tokenizerArguments = []string{
		"model_max_length", "do_lower_case", "strip_accents", "keep_accents", "tokenize_chinese_chars",
		"split_by_punct", "add_prefix_space", "legacy", "truncation_side", "padding_side", "model_input_names",
		"split_special_tokens", "clean_up_tokenization_spaces", "use_fast",
	}
	modelArguments = []string{
		"dtype", "torch_dtype", "attn_implementation", "device_map", "low_cpu_mem_usage", "use_safetensors",
		"add_pooling_layer",
	}
	configArguments = []string{"use_cache", "attn_implementation"}
)

// textSettings reads the settings of a saved model's Transformer module.
func (s *settingsReader) textSettings(saved savedModel, task transformerTask) textSettings {
	names := transformerFiles[:1]
	if saved.modules != nil {
		s.checkTransformer(saved.modules)
		names = transformerFiles
	}
	var text textSettings
	for _, file := range names {
		var stated members
		s.read(file, &stated, false)
		if len(stated) > 0 {
			s.refuseOthers(file, stated, transformerKeys)
			text = s.transformerSettings(file, task)
			break
		}
	}
	text.prompt = s.defaultPrompt(saved)
	return text
}

func (s *settingsReader) transformerSettings(file string, task transformerTask) textSettings {
	var c transformerConfig
	s.read(file, &c, true)
	s.checkTask(file, c, task)
	arguments := func(name string, stated members, oldName string, old members, known []string) members {
		if old != nil {
			name, stated = oldName, old
		}
		s.refuseOthers(file+": "+name, stated, slices.Concat(known, loadingArguments))
		return stated
	}
	arguments("model_kwargs", c.Model, "model_args", c.OldModel, modelArguments)
	arguments("config_kwargs", c.Config, "config_args", c.OldConfig, configArguments)
	overrides := arguments("processor_kwargs", c.Tokenizer, "tokenizer_args", c.OldTokenizer, tokenizerArguments)

	var tokenizerLimit float64
	if stated := overrides["model_max_length"]; stated != nil && json.Unmarshal(stated, &tokenizerLimit) != nil {
		s.failf("%s: model_max_length is %.60s, want a number", file, stated)
	}
	_, wrapsTexts := c.Modalities["message"]
	always := s.processingLimit(file, c)
	return textSettings{
		lowerCase: c.LowerCase, overrides: overrides, expandsQueries: c.QueryExpansion != nil,
		maxTokens:      cmp.Or(always, limit(tokenizerLimit), limit(c.MaxTokens)),
		queryTokens:    cmp.Or(always, limit(c.QueryTokens)),
		documentTokens: cmp.Or(always, limit(c.DocumentTokens)),
		wrapsTexts:     wrapsTexts, templateVariables: c.Processing.Template,
	}
}

func (s *settingsReader) refuseOthers(where string, stated members, known []string) {
	for _, key := range slices.Sorted(maps.Keys(stated)) {
		if !slices.Contains(known, key) && string(stated[key]) != "null" {
			s.refusef("%s: the setting %.60s is not supported", where, key)
		}
	}
}

func (s *settingsReader) checkTask(file string, c transformerConfig, task transformerTask) {
	if c.Task != "" && c.Task != task.name {
		s.refusef("%s: the transformer_task %.60q is not supported: want %s", file, c.Task, task.name)
	}
	if c.Feature != "" && c.Feature != task.feature {
		s.refusef("%s: the module_output_name %.60q is not supported: want %s", file, c.Feature, task.feature)
	}
	text := c.Modalities["text"]
	message, wrapsTexts := c.Modalities["message"]
	wrapsPairs := task.output == "logits" && cmp.Or(message.Format, "flat") == "flat"
	for _, key := range []string{"restore_suffix", "truncation", "max_length"} {
		if wrapsTexts && c.Processing.Template[key] != nil {
			s.refusef("%s: processing_kwargs: the setting %s of chat_template is not supported", file, key)
		}
	}
	if c.Modalities != nil && (wrapsTexts && !wrapsPairs || text.Method != "forward" || text.Output != task.output) {
		s.refusef("%s: this modality_config is not supported: want plain text, and the output %s", file, task.output)
	}
}

// processingLimit returns the length limit among the arguments of each call to the tokenizer, or 0.
func (s *settingsReader) processingLimit(file string, c transformerConfig) (most int) {
	for _, arguments := range []map[string]any{c.Processing.Text, c.Processing.Common} {
		for _, key := range slices.Sorted(maps.Keys(arguments)) {
			value := arguments[key]
			length, isNumber := value.(float64)
			switch {
			case key == "max_length" && isNumber:
				most = limit(length)
			case value == nil, key == "padding", key == "pad_to_multiple_of", key == "return_tensors":
			case key == "truncation" && (value == true || value == "longest_first"):
			case key == "add_special_tokens" && value == true:
			default:
				s.refusef("%s: processing_kwargs: the setting %.60s = %.60v is not supported", file, key, value)
			}
		}
	}
	return most
}

func limit(stated float64) int {
	if stated < 1 || stated > noLimit {
		return 0
	}
	return int(stated)
}

// offsetPositions are the architectures that number positions from 2.
var offsetPositions = []string{"roberta", "xlm-roberta", "camembert", "mpnet"}

// limit returns the stated limit on tokens, or else the most that both the
// tokenizer's and the network's settings allow, or 0 if none of them says.
func (t textSettings) limit(files *settingsReader) int {
	if t.maxTokens > 0 {
		return t.maxTokens
	}
	var tokens struct {
		Most    float64 `json:"model_max_length"`
		OldMost float64 `json:"max_len"`
	}
	var network struct {
		Type         string  `json:"model_type"`
		Positions    float64 `json:"max_position_embeddings"`
		GPTPositions float64 `json:"n_positions"`
	}
	files.read("tokenizer_config.json", &tokens, false)
	files.read("config.json", &network, false)
	if slices.Contains(offsetPositions, network.Type) {
		network.Positions -= 2
	}
	a := limit(cmp.Or(tokens.Most, tokens.OldMost))
	b := cmp.Or(limit(network.Positions), limit(network.GPTPositions))
	return cmp.Or(min(a, b), a, b)
}
