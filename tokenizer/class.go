package tokenizer

import (
	"cmp"
	"fmt"
	"strings"
)

// A class is one of transformers' tokenizers. Most keep only the vocabulary of a
// tokenizer.json, and build their own steps from tokenizer_config.json.
type class struct {
	// model is the type of model that the class is for.
	model string
	// tokens are the special tokens of a config that names none, by their keys.
	tokens map[string]string
	// rebuild replaces a file's steps. It is nil for a class that keeps them.
	rebuild func(file *fileSpec, c config, special specialTokens)
	// frame, unless nil, replaces the post-processor. It takes the ids of the tokens under the keys start and end.
	frame      func(start, end int64) [2]template
	start, end string
	// trims, unless nil, gives the frame's trimming of offsets.
	trims func(c config) []trim
	// sentencePiece marks a BPE that is not byte-level.
	sentencePiece bool
	// typed says that the network is given type ids.
	typed bool
	// resetsSpecial says that special tokens lose the flags that the files give them.
	resetsSpecial bool
	// foreign is the name of a class whose steps are not known here.
	foreign string
}

var (
	bertTokens = map[string]string{
		"unk_token": "[UNK]", "sep_token": "[SEP]", "pad_token": "[PAD]", "cls_token": "[CLS]", "mask_token": "[MASK]",
	}
	albertTokens = map[string]string{
		"bos_token": "[CLS]", "eos_token": "[SEP]", "unk_token": "<unk>", "sep_token": "[SEP]", "pad_token": "<pad>",
		"cls_token": "[CLS]", "mask_token": "[MASK]",
	}
	robertaTokens = map[string]string{
		"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>", "sep_token": "</s>", "pad_token": "<pad>",
		"cls_token": "<s>", "mask_token": "<mask>",
	}
	mpnetTokens = map[string]string{
		"bos_token": "<s>", "eos_token": "</s>", "unk_token": "[UNK]", "sep_token": "</s>", "pad_token": "<pad>",
		"cls_token": "<s>", "mask_token": "<mask>",
	}
	gpt2Tokens  = map[string]string{"bos_token": endOfText, "eos_token": endOfText, "unk_token": endOfText}
	qwenTokens  = map[string]string{"eos_token": endOfText, "unk_token": endOfText, "pad_token": endOfText}
	gemmaTokens = map[string]string{
		"bos_token": "<bos>", "eos_token": "<eos>", "unk_token": "<unk>", "pad_token": "<pad>", "mask_token": "<mask>",
	}
	siglipTokens = map[string]string{"eos_token": "</s>", "unk_token": "<unk>", "pad_token": "</s>"}
	llamaTokens  = map[string]string{"bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
)

const endOfText = "<|endoftext|>"

// classes are keyed by their names, without "Tokenizer" or "TokenizerFast".
var classes = map[string]class{
	"Bert": {
		model: "WordPiece", tokens: bertTokens, rebuild: rebuildBert, typed: true,
		frame: bertTemplates, start: "cls_token", end: "sep_token",
	},
	"DistilBert": {
		model: "WordPiece", tokens: bertTokens, rebuild: rebuildBert,
		frame: bertTemplates, start: "cls_token", end: "sep_token",
	},
	"MPNet": {
		model: "WordPiece", tokens: mpnetTokens, rebuild: rebuildBert, trims: mpnetTrims,
		frame: robertaTemplates, start: "cls_token", end: "sep_token",
	},
	"Roberta": {
		model: "BPE", tokens: robertaTokens, rebuild: rebuildGPT2, trims: robertaTrims,
		frame: robertaTemplates, start: "cls_token", end: "sep_token",
	},
	"Deberta": {
		model: "BPE", tokens: bertTokens, rebuild: rebuildGPT2, typed: true,
		frame: robertaTemplates, start: "cls_token", end: "sep_token",
	},
	"DebertaV2": {
		model: "Unigram", tokens: bertTokens, rebuild: rebuildDebertaV2, typed: true,
		frame: bertTemplates, start: "cls_token", end: "sep_token",
	},
	"XLMRoberta": {
		model: "Unigram", tokens: robertaTokens, rebuild: rebuildXLMRoberta,
		frame: robertaTemplates, start: "bos_token", end: "eos_token",
	},
	"Siglip":  {model: "Unigram", tokens: siglipTokens, rebuild: rebuildSiglip},
	"Albert":  {model: "Unigram", tokens: albertTokens, rebuild: rebuildAlbert},
	"GPT2":    {model: "BPE", tokens: gpt2Tokens, rebuild: rebuildGPT2},
	"Qwen2":   {model: "BPE", tokens: qwenTokens, rebuild: rebuildQwen2, resetsSpecial: true},
	"Llama":   {model: "BPE", tokens: llamaTokens, rebuild: rebuildLlama, sentencePiece: true},
	"Gemma":   {model: "BPE", tokens: gemmaTokens, rebuild: rebuildGemma, sentencePiece: true},
	"Qwen3_5": {model: "BPE", tokens: qwenTokens, rebuild: rebuildQwen35},
	// These two are the file as it stands.
	"PreTrained":        {},
	"TokenizersBackend": {},
}

// classAliases are other names for the same steps.
var classAliases = map[string]string{
	"ConvBert": "Bert", "Electra": "Bert", "MobileBert": "Bert", "SqueezeBert": "Bert",
	"Bart": "Roberta", "Longformer": "Roberta", "Camembert": "XLMRoberta",
}

// impliedClasses are by model_type.
var impliedClasses = map[string]string{
	"bert": "Bert", "convbert": "Bert", "distilbert": "Bert", "electra": "Bert", "ernie": "Bert",
	"megatron-bert": "Bert", "mobilebert": "Bert", "nomic_bert": "Bert", "squeezebert": "Bert",
	"bart": "Roberta", "longformer": "Roberta", "roberta": "Roberta",
	"camembert": "XLMRoberta", "xlm-roberta": "XLMRoberta",
	"albert": "Albert", "deberta": "Deberta", "deberta-v2": "DebertaV2", "mpnet": "MPNet",
	"gpt2": "GPT2", "llama": "PreTrained", "qwen3": "Qwen2", "qwen3_moe": "Qwen2",
	"gemma3_text": "Gemma", "qwen3_5_text": "Qwen3_5",
}

// imposedClasses hold whatever the config names, since many of these models name the wrong one.
var imposedClasses = map[string]string{
	"granite": "PreTrained", "mistral": "PreTrained", "modernbert": "PreTrained", "phi3": "PreTrained",
	"qwen2": "Qwen2", "qwen3_5": "Qwen3_5",
}

func chooseClass(stated, modelType string, file *fileSpec) class {
	short := strings.TrimSuffix(strings.TrimSuffix(stated, "Fast"), "Tokenizer")
	name := cmp.Or(classAliases[short], short, impliedClasses[modelType])
	if imposed, ok := imposedClasses[modelType]; ok && file.Model.kind() == "BPE" {
		name = imposed
	}
	chosen, known := classes[name]
	switch {
	case name == "Llama" && cmp.Or(file.PreTokenizer.find("ByteLevel"), file.Decoder.find("ByteLevel")) != nil:
		return classes["PreTrained"] // as in Llama 3, whose name for its class is wrong
	case !known, chosen.model != "" && chosen.model != file.Model.kind():
		return class{typed: true, foreign: stated}
	}
	return chosen
}

// check refuses a setting that contradicts the file, where it is not known which of them the class heeds.
func (k class) check(file *fileSpec, c config) error {
	if k.foreign == "" {
		return nil
	}
	bert := file.Normalizer.find("BertNormalizer")
	lowercase := file.Normalizer.find("Lowercase") != nil || bert != nil && orTrue(bert.Lowercase)
	spacer := cmp.Or(file.PreTokenizer.find("ByteLevel"), file.PreTokenizer.find("Metaspace"))
	differs := func(stated *bool, actual bool) bool { return stated != nil && *stated != actual }
	addsSpace := spacer != nil && orTrue(spacer.AddPrefixSpace) && spacer.PrependScheme != "never"
	var key string
	switch {
	case differs(c.Lowercase, lowercase):
		key = "do_lower_case"
	case bert != nil && differs(c.StripAccents, *cmp.Or(bert.StripAccents, &lowercase)):
		key = "strip_accents"
	case bert != nil && differs(c.SplitHan, orTrue(bert.HandleChineseChars)):
		key = "tokenize_chinese_chars"
	case spacer != nil && differs(c.AddPrefixSpace, addsSpace):
		key = "add_prefix_space"
	default:
		return nil
	}
	return fmt.Errorf("%w for a %.60s whose tokenizer.json says otherwise", refuseSetting(key), k.foreign)
}

func (k class) setTemplates(t *Tokenizer, special specialTokens) error {
	if k.frame == nil {
		return nil
	}
	var ids [2]int64
	for i, key := range []string{k.start, k.end} {
		id, ok := t.ID(special.named[key].Content)
		if !ok {
			return fmt.Errorf("tokenizer_config.json: its class needs a %s", key)
		}
		ids[i] = id
	}
	templates := k.frame(ids[0], ids[1])
	t.single, t.pair = templates[0], templates[1]
	return nil
}
