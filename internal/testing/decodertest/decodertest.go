// Package decodertest makes tiny language models for tests. Their tokens are the
// 256 bytes, and then the special tokens <end> and <turn>.
package decodertest

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

const (
	// End is the id of <end>, which starts and ends texts.
	End = 256
	// Turn is the id of <turn>, which ends a message.
	Turn = 257
	// Vocabulary has two ids that are no token, as padded vocabularies do.
	Vocabulary = 260

	// Template writes "role:content<turn>" for each message, and then "assistant:".
	Template = `{% for m in messages %}` +
		`{% if m.role not in ["system", "user", "assistant"] %}{{ raise_exception("unknown role") }}{% endif %}` +
		`{{ m.role }}:{{ m.content }}{{ eos_token }}{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}`
)

// Settings are added to a config.json, or replace its own. A "dtype" of
// "bfloat16" has the weights saved so.
type Settings = map[string]any

type model struct {
	config  Settings
	weights []tensorfile.Named
	// narrowing divides the seeded weights, so that the layers of a wide model do not magnify their inputs.
	narrowing float32
}

func (m *model) add(name string, values []float32, dims ...int) {
	m.weights = append(m.weights, tensorfile.Named{Name: name, Tensor: tensor.Of(values, dims...)})
}

// seed adds weights that are scattered about a mean.
func (m *model) seed(name string, mean float32, dims ...int) {
	r := rand.New(rand.NewPCG(5, uint64(len(m.weights))))
	values := make([]float32, tensor.ShapeOf(dims...).Size())
	for i := range values {
		values[i] = mean + float32(r.NormFloat64())/cmp.Or(m.narrowing, 4)
	}
	m.add(name, values, dims...)
}

// Random returns the folder of a Llama with two layers of seeded weights, which never ends a text.
// The settings may give its "hidden_size" and its "num_hidden_layers".
func Random(t testing.TB, settings Settings) string {
	const heads, groups = 4, 2
	width, given := settings["hidden_size"].(int)
	if !given {
		width = 32
	}
	inner, depth := width*3/2, width/2
	m := model{config: Settings{
		"hidden_size": width, "intermediate_size": inner, "num_hidden_layers": 2,
		"num_attention_heads": heads, "num_key_value_heads": groups, "head_dim": depth,
	}}
	if given {
		m.narrowing = float32(math.Sqrt(float64(width)))
	}
	add := func(name string, mean float32, dims ...int) { m.seed(name+".weight", mean, dims...) }
	add("model.embed_tokens", 0, Vocabulary, width)
	layers, _ := settings["num_hidden_layers"].(int)
	for i := range max(layers, 2) {
		layer := "model.layers." + strconv.Itoa(i) + "."
		add(layer+"input_layernorm", 1, width)
		add(layer+"self_attn.q_proj", 0, heads*depth, width)
		add(layer+"self_attn.k_proj", 0, groups*depth, width)
		add(layer+"self_attn.v_proj", 0, groups*depth, width)
		add(layer+"self_attn.o_proj", 0, width, heads*depth)
		add(layer+"post_attention_layernorm", 1, width)
		add(layer+"mlp.gate_proj", 0, inner, width)
		add(layer+"mlp.up_proj", 0, inner, width)
		add(layer+"mlp.down_proj", 0, width, inner)
	}
	add("model.norm", 1, width)
	if settings["tie_word_embeddings"] != true {
		add("lm_head", 0, Vocabulary, width)
	}
	return m.write(t, settings)
}

// RandomGPT2 is [Random] for a GPT-2 of one layer.
func RandomGPT2(t testing.TB, settings Settings) string {
	const width, positions = 32, 1024
	m := model{config: Settings{
		"model_type": "gpt2", "n_embd": width, "n_layer": 1, "n_head": 2, "n_positions": positions,
	}}
	add := func(name string, mean float32, dims ...int) {
		m.seed(name+".weight", mean, dims...)
		m.seed(name+".bias", 0, dims[len(dims)-1])
	}
	m.seed("wte.weight", 0, Vocabulary, width)
	m.seed("wpe.weight", 0, positions, width)
	add("h.0.ln_1", 1, width)
	add("h.0.attn.c_attn", 0, width, 3*width)
	add("h.0.attn.c_proj", 0, width, width)
	add("h.0.ln_2", 1, width)
	add("h.0.mlp.c_fc", 0, width, 4*width)
	add("h.0.mlp.c_proj", 0, 4*width, width)
	add("ln_f", 1, width)
	return m.write(t, settings)
}

// Reciting returns the folder of a Llama with no layers. After a byte of the
// script, which must have none twice, it writes the next; after any other, last.
func Reciting(t testing.TB, script string, last int, settings Settings) string {
	const n = Vocabulary
	m := model{config: Settings{
		"hidden_size": n, "num_hidden_layers": 0, "num_attention_heads": 1, "bos_token_id": End, "eos_token_id": End,
	}}
	table := make([]float32, n*n)
	head := make([]float32, n*n)
	ones := make([]float32, n)
	for id := range n {
		table[id*n+id], head[last*n+id], ones[id] = 1, 1, 1
	}
	for i := 1; i < len(script); i++ {
		head[int(script[i])*n+int(script[i-1])] = 2
	}
	m.add("model.embed_tokens.weight", table, n, n)
	m.add("model.norm.weight", ones, n)
	if settings["tie_word_embeddings"] != true {
		m.add("lm_head.weight", head, n, n)
	}
	return m.write(t, settings)
}

// Scripted returns the folder of a GPT-2 with no layers, which wants each token of a script at its place, and
// then <end>. Its template must write one byte. Up to two markers become special tokens.
func Scripted(t testing.TB, template, script string, markers ...string) string {
	const n, positions = Vocabulary, 512
	added := Settings{} // GPT-2's tokenizer has only those that its settings list
	for i, token := range append([]string{"<end>", "<turn>"}, markers...) {
		added[strconv.Itoa(End+i)] = Settings{"content": token, "special": true}
	}
	for i, marker := range markers {
		script = strings.ReplaceAll(script, marker, string([]byte{firstMarker + byte(i)}))
	}
	table := make([]float32, n*n)
	for id := range n {
		table[id*n+id] = 1
	}
	wishes := make([]float32, positions*n)
	for at := range positions {
		id := End
		if at < len(script) {
			id = int(script[at])
		}
		if firstMarker <= id && id < End {
			id += Turn + 1 - firstMarker
		}
		wishes[at*n+id] = 100
	}
	m := model{config: Settings{
		"model_type": "gpt2", "n_embd": n, "n_layer": 0, "n_head": 1, "n_positions": positions, "eos_token_id": End,
	}}
	m.add("wte.weight", table, n, n)
	m.add("wpe.weight", wishes, positions, n)
	m.add("ln_f.weight", slices.Repeat([]float32{1}, n), n)
	m.add("ln_f.bias", make([]float32, n), n)
	dir := m.write(t, nil)
	settings := Settings{"chat_template": template, "added_tokens_decoder": added}
	WriteJSON(t, filepath.Join(dir, "tokenizer_config.json"), settings)
	return dir
}

// firstMarker stands for one in a script, since UTF-8 has neither this byte nor the next.
const firstMarker = 0xfe

func (m *model) write(t testing.TB, settings Settings) string {
	t.Helper()
	dir := t.TempDir()
	config := Settings{"model_type": "llama", "vocab_size": Vocabulary, "max_position_embeddings": 2048}
	maps.Copy(config, m.config)
	maps.Copy(config, settings)
	for i := 0; config["dtype"] == "bfloat16" && i < len(m.weights); i++ {
		wide := graph.FromTensor(m.weights[i].Tensor)
		m.weights[i].Tensor = ops.Filled(tensor.BFloat16, graph.Values[float64](&wide), wide.Dims...).Data.Tensor()
	}
	WriteJSON(t, filepath.Join(dir, "config.json"), config)
	WriteTokenizer(t, dir)
	weights := &tensorfile.File{Tensors: m.weights}
	if err := tensorfile.Write(filepath.Join(dir, "model.safetensors"), weights); err != nil {
		t.Fatal(err)
	}
	return dir
}

// WriteTokenizer writes the tokenizer, and its settings with [Template].
func WriteTokenizer(t testing.TB, dir string) {
	t.Helper()
	writeByteTokenizer(t, dir, "<end>", "<turn>")
	chat := Settings{"chat_template": Template, "eos_token": "<turn>"}
	WriteJSON(t, filepath.Join(dir, "tokenizer_config.json"), chat)
}

// writeByteTokenizer writes one with a token for each byte, and then some special tokens.
func writeByteTokenizer(t testing.TB, dir string, specials ...string) {
	t.Helper()
	vocabulary := map[string]int{}
	substitute := rune(256) // GPT-2 spells the bytes that do not print with the characters from here on
	for b := range rune(256) {
		spelling := b
		if !unicode.IsPrint(b) || b == ' ' {
			spelling = substitute
			substitute++
		}
		vocabulary[string(spelling)] = int(b)
	}
	byteLevel := Settings{"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": false}
	var added []Settings
	for i, text := range specials {
		added = append(added, Settings{
			"id": End + i, "content": text, "special": true,
			"single_word": false, "lstrip": false, "rstrip": false, "normalized": false,
		})
	}
	WriteJSON(t, filepath.Join(dir, "tokenizer.json"), Settings{
		"model":         Settings{"type": "BPE", "vocab": vocabulary, "merges": []string{}},
		"added_tokens":  added,
		"pre_tokenizer": byteLevel,
		"decoder":       byteLevel,
	})
}

// WriteJSON writes a file of settings.
func WriteJSON(t testing.TB, path string, settings Settings) {
	t.Helper()
	data, err := json.Marshal(settings)
	if err == nil {
		err = os.WriteFile(path, data, 0o666)
	}
	if err != nil {
		t.Fatal(err)
	}
}
