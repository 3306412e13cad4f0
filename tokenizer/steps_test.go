package tokenizer

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
)

// Parts of tiny tokenizer files.
const (
	tinyWordPiece = `"model": {"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##",
		"max_input_chars_per_word": 9,
		"vocab": {"[UNK]": 0, "[CLS]": 1, "[SEP]": 2, "a": 3, "b": 4, "ab": 5, "##b": 6, "##c": 7, ".": 8, "中": 9}}`
	tinyBert = tinyWordPiece + `, "pre_tokenizer": {"type": "BertPreTokenizer"},
		"normalizer": {"type": "BertNormalizer", "clean_text": true, "handle_chinese_chars": true, "lowercase": true},
		"post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
		"decoder": {"type": "WordPiece", "prefix": "##", "cleanup": true}`
	llama3Pattern = `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\\r\\n\\p{L}\\p{N}]?\\p{L}+|\\p{N}{1,3}` +
		`| ?[^\\s\\p{L}\\p{N}]+[\\r\\n]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+`
)

// bpeModel numbers the tokens in order.
func bpeModel(settings, merges string, tokens ...string) string {
	var entries []string
	for id, token := range tokens {
		entries = append(entries, fmt.Sprintf("%q: %d", token, id))
	}
	return fmt.Sprintf(`"model": {"type": "BPE", %s, "merges": [%s], "vocab": {%s}}`,
		settings, merges, strings.Join(entries, ","))
}

func withBytes(format string, tokens ...string) []string {
	for b := range 256 {
		tokens = append(tokens, fmt.Sprintf(format, b))
	}
	return tokens
}

// spelling loses no text, so that Decode shows what the steps before the model did. "|" ends each word.
func spelling(steps string) string {
	return steps + `, "decoder": {"type": "Sequence", "decoders": [{"type": "ByteFallback"}]}, ` +
		bpeModel(`"byte_fallback": true, "end_of_word_suffix": "|"`, "", withBytes("<0x%02X>")...)
}

func normalizing(step string) string { return spelling(`"normalizer": ` + step) }
func splitting(step string) string   { return spelling(`"pre_tokenizer": ` + step) }

func splittingAtDots(behavior string, invert bool) string {
	return splitting(fmt.Sprintf(`{"type": "Split", "pattern": {"String": "."}, "behavior": %q, "invert": %t}`,
		behavior, invert))
}

func added(id int, content, flag string) string {
	flags := `"single_word": false, "lstrip": false, "rstrip": false, "normalized": false, "special": false`
	flags = strings.Replace(flags, flag+`": false`, flag+`": true`, 1)
	return fmt.Sprintf(`{"id": %d, "content": %q, %s}`, id, content, flags)
}

// tinyCharsmap has the one rule A → xy.
func tinyCharsmap() string { return charsmapOf("xy") }

// charsmapOf has one rule, which replaces A.
func charsmapOf(replacement string) string {
	units := make([]uint32, 512)
	units[0] = 256 << 10
	units[256^'A'] = 1<<10 | 1<<8 | 'A'
	units[256^'A'^1] = 1 << 31
	data, _ := binary.Append(binary.LittleEndian.AppendUint32(nil, 4*512), binary.LittleEndian, units)
	return base64.StdEncoding.EncodeToString(append(data, replacement+"\x00"...))
}

// Each test gives the ids or the decoded text, worked out from the step's
// definition. TestStepsMatchPeer runs the same files against the tokenizers package.
var stepTests = []struct{ name, file, text, ids, decoded string }{
	{"BERT", tinyBert, "ÁB\u00adc\u200b.\r\nb中 abx", "[1 5 7 8 4 9 0 2]", "[CLS] abc. b 中 [UNK] [SEP]"},
	{"long word", tinyBert, "abbbbbbbbb", "[1 0 2]", ""},
	{"left truncation", tinyBert + `, "truncation": {"direction": "Left", "max_length": 3,
		"strategy": "LongestFirst", "stride": 0}`, "a b", "[1 3 4 2]", ""},
	{"WordLevel", `"pre_tokenizer": {"type": "Whitespace"},
		"model": {"type": "WordLevel", "unk_token": "?", "vocab": {"?": 0, "a": 1, "b": 2}},
		"post_processor": {"type": "RobertaProcessing", "cls": ["a", 1], "sep": ["b", 2],
		"trim_offsets": true, "add_prefix_space": false}`, "b ab", "[1 2 0 2]", "a b ? b"},
	{"template", tinyWordPiece + `, "post_processor": {"type": "Sequence", "processors": [
		{"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": false}, {"type": "TemplateProcessing",
		"single": [{"Sequence": {"id": "A", "type_id": 2}}, {"SpecialToken": {"id": "end", "type_id": 3}}],
		"pair": [{"Sequence": {"id": "B", "type_id": 0}}, {"SpecialToken": {"id": "end", "type_id": 0}},
		{"Sequence": {"id": "A", "type_id": 1}}],
		"special_tokens": {"end": {"id": "end", "ids": [8, 2], "tokens": [".", "[SEP]"]}}}]}`, "a", "[3 8 2]", ""},
	{"merge order", bpeModel(`"unk_token": "?"`, `"b c", "a b", "a a"`, "?", "a", "b", "c", "bc", "ab", "aa"),
		"aaabcxx", "[6 1 4 0 0]", ""},
	{"whole words", bpeModel(`"ignore_merges": true`, "", "a", "b", "ab"), "ab", "[2]", ""},
	{"affixes", `"pre_tokenizer": {"type": "WhitespaceSplit"}, "decoder": {"type": "BPEDecoder", "suffix": "</w>"}, ` +
		bpeModel(`"continuing_subword_prefix": "+", "end_of_word_suffix": "</w>", "unk_token": "?", "fuse_unk": true`,
			`["a", "+b</w>"]`, "?", "a", "+b</w>", "ab</w>"), "ab xyz ab", "[3 0 3]", "ab ?ab"},
	{"GPT-2", `"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true},
		"decoder": {"type": "ByteLevel", "add_prefix_space": true, "trim_offsets": true}, ` +
		bpeModel(`"dropout": null`, `"Ġ a"`, "Ġ", "a", "Ġa", "Ã", "©", "Ċ"), "a  aé\n", "[2 0 2 3 4 5]", " a  aé\n"},
	{"Llama 2", `"normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"},
		{"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]},
		"added_tokens": [` + added(259, "<s>", "special") + "," + added(260, "<n>", "normalized") + `],
		"decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
			{"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]}, ` +
		bpeModel(`"byte_fallback": true`, `["▁", "a"]`, withBytes("<0x%02X>", "▁", "a", "▁a")...),
		"a é", "[2 0 198 172]", "a é"},
	{"Unigram", `"pre_tokenizer": {"type": "Metaspace", "replacement": "▁"},
		"decoder": {"type": "Metaspace", "replacement": "▁"},
		"model": {"type": "Unigram", "unk_id": 0, "byte_fallback": true,
		"vocab": [["<unk>", 0], ["▁", -1], ["a", -2], ["b", -2], ["c", -9], ["ab", -1], ["bc", -3], ["<0x7A>", 0]]}`,
		"abc xyab zz", "[1 2 6 1 0 5 1 7 7]", "abc <unk>ab <0x7A><0x7A>"},
	{"added tokens", normalizing(`{"type": "Lowercase"}`) + `, "added_tokens": [` + strings.Join([]string{
		added(256, "<l>", "lstrip"), added(257, "<r>", "rstrip"), added(258, "ab", "single_word"),
		added(259, "<N>", "normalized"), added(260, "<s>", "special"), added(261, "<s> a", "special"),
	}, ",") + "]",
		"x <l> <r> ab cab<n><s> a<S>", "", "x|<l> |<r>ab cab|<n><s> a<s>|"},

	{"cased BERT", normalizing(`{"type": "BertNormalizer", "clean_text": false, "handle_chinese_chars": false,
		"strip_accents": true, "lowercase": false}`), "É中\t", "", "E中\t|"},
	{"NFC", normalizing(`{"type": "NFC"}`), "e\u0301ﬁ", "", "éﬁ|"},
	{"NFD", normalizing(`{"type": "NFD"}`), "éﬁ", "", "e\u0301ﬁ|"},
	{"NFKC", normalizing(`{"type": "NFKC"}`), "e\u0301ﬁ", "", "éfi|"},
	{"StripAccents", normalizing(`{"type": "Sequence", "normalizers": [{"type": "NFKD"}, {"type": "StripAccents"}]}`),
		"éﬁ", "", "efi|"},
	{"Lowercase", normalizing(`{"type": "Lowercase"}`), "İΟΣ", "", "i\u0307οσ|"},
	{"Strip", normalizing(`{"type": "Strip", "strip_left": true, "strip_right": true}`), "\u00a0 a b\n", "", "a b|"},
	{"Replace", normalizing(`{"type": "Replace", "pattern": {"Regex": " {2,}"}, "content": "$0"}`),
		"é   b c", "", "é$0b c|"},
	{"Precompiled", normalizing(`{"type": "Precompiled", "precompiled_charsmap": "` + tinyCharsmap() + `"}`),
		"AbA\u0301", "", "xybxy|"},
	{"invalid UTF-8", normalizing("null"), "a\xe2\x82b\xff\xff", "", "a\ufffdb\ufffd\ufffd|"},

	{"Whitespace", splitting(`{"type": "Whitespace"}`), "a_1, b?!", "", "a_1|,|b|?!|"},
	{"Digits", splitting(`{"type": "Digits", "individual_digits": false}`), "a12b", "", "a|12|b|"},
	{"each digit", splitting(`{"type": "Digits", "individual_digits": true}`), "a12b", "", "a|1|2|b|"},
	{"Punctuation", splitting(`{"type": "Punctuation"}`), "a$…b", "", "a|$|…|b|"},
	{"delimiter", splitting(`{"type": "CharDelimiterSplit", "delimiter": "a"}`), "baac", "", "b|c|"},
	{"ByteLevel", splitting(`{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true}`),
		"it's  12?! ", "", "it|'s|Ġ|Ġ12|?!|Ġ|"},
	{"Llama 3", splitting(`{"type": "Sequence", "pretokenizers": [
		{"type": "Split", "pattern": {"Regex": "` + llama3Pattern + `"},
		"behavior": "Isolated", "invert": false},
		{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true, "use_regex": false}]}`),
		"IT'S 1234\n", "", "IT|'S|Ġ|123|4|Ċ|"},
	{"first piece", splitting(`{"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first", "split": false}`) +
		`, "normalizer": {"type": "Strip", "strip_left": true, "strip_right": false},
		"added_tokens": [` + added(256, "<s>", "special") + "]", "a b<s>c", "", "▁a▁b|<s>c|"},
	{"Removed", splittingAtDots("Removed", false), "a..b", "", "a|b|"},
	{"inverted", splittingAtDots("Removed", true), "a..b", "", ".|.|"},
	{"Contiguous", splittingAtDots("Contiguous", false), "a..b", "", "a|..|b|"},
	{"MergedWithPrevious", splittingAtDots("MergedWithPrevious", false), "a..b", "", "a.|.|b|"},
	{"MergedWithNext", splittingAtDots("MergedWithNext", false), "a..b", "", "a|.|.b|"},
}

func TestSteps(t *testing.T) {
	for _, test := range stepTests {
		t.Run(test.name, func(t *testing.T) {
			tokenizer := mustParse(t, test.file)
			got, err := tokenizer.Encode(test.text, EncodeOptions{})
			if err != nil || test.ids != "" && fmt.Sprint(got.IDs) != test.ids {
				t.Errorf("got %v, %v, want %s", got.IDs, err, test.ids)
			}
			text, err := tokenizer.Decode(got.IDs, DecodeOptions{KeepSpecialTokens: true})
			if err != nil || test.decoded != "" && text != test.decoded {
				t.Errorf("got %q, %v, want %q", text, err, test.decoded)
			}
		})
	}
}
