package models

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/graph"
)

// harmlessKeys do not change the network: they repeat what the tensors show, are for tasks, or count only
// beside a key that is refused.
var harmlessKeys = []string{
	"vocab_size", "tensor_data_layout", "use_parallel_residual",
	"attention.layer_norm_epsilon", "attention.layer_norm_rms_epsilon", // each architecture has one kind of norm
	"pooling_type", "normalize_embeddings", "classifier.output_labels",
	"rope.scaling.finetuned",
}

// key returns the whole of one of the architecture's keys.
func (m *ggufModel) key(short string) string { return m.header.Metadata.Architecture() + "." + short }

// size returns a number that must be there. An array, with one for each layer, is unsupported.
func (m *ggufModel) size(short string) int {
	key := m.key(short)
	switch n := m.header.Metadata[key].(type) {
	case nil:
		graph.Failf("the file has no %s", key)
	case []int64:
		m.refuse(fmt.Sprintf("a %s for each layer is not supported", key))
	case int64:
		least, most := int64(1), int64(maxSize)
		if short == "block_count" {
			least, most = 0, maxLayers
		}
		if n < least || n > most {
			graph.Failf("%s is %d, want %d to %d", key, n, least, most)
		}
		return int(n)
	}
	graph.Failf("%s is %.60s, want a whole number", key, m.header.Metadata.Describe(key))
	return 0
}

// number returns a float that must be there.
func (m *ggufModel) number(short string) float64 {
	key := m.key(short)
	if m.header.Metadata[key] == nil {
		graph.Failf("the file has no %s", key)
	}
	x, isFloat := m.header.Metadata[key].(float64)
	if n, isWhole := m.header.Metadata[key].(int64); isWhole {
		x, isFloat = float64(n), true
	}
	if !isFloat || x < 0 || math.IsNaN(x) || math.IsInf(x, 0) {
		graph.Failf("%s is %.60s, want a number of at least 0", key, m.header.Metadata.Describe(key))
	}
	return x
}

func (m *ggufModel) states(short string) bool { return m.header.Metadata[m.key(short)] != nil }

// depth returns that of a head.
func (m *ggufModel) depth() int {
	if m.optionalKeys["attention.key_length"] != "" && m.states("attention.key_length") {
		return m.size("attention.key_length")
	}
	return m.size("embedding_length") / m.size("attention.head_count")
}

// unappliedKeys names the architecture's keys that are not applied, unless their values change nothing.
func (m *ggufModel) unappliedKeys() string {
	var names []string
	for key := range m.header.Metadata {
		short, isOwn := strings.CutPrefix(key, m.key(""))
		if isOwn && !m.allows(short) {
			names = append(names, fmt.Sprintf("%.80s = %.60s", key, m.header.Metadata.Describe(key)))
		}
	}
	return listUnsupported("metadata", names)
}

func (m *ggufModel) allows(short string) bool {
	isApplied := m.keys[short] != "" || m.optionalKeys[short] != "" || yarnKeys[short] != ""
	if isApplied || slices.Contains(slices.Concat(m.otherKeys, ropeFactorKeys, harmlessKeys), short) {
		return true
	}
	switch value := m.header.Metadata[m.key(short)]; short {
	case "attention.causal":
		return value == (architectures[m.modelType].generates && !m.bidirectional)
	case "attention.head_count_kv":
		return value == int64(m.size("attention.head_count"))
	case "attention.key_length", "attention.value_length", "rope.dimension_count":
		return value == int64(m.depth())
	case "attention.sliding_window":
		window, isWhole := value.(int64)
		return isWhole && (window == 0 || window >= int64(m.size("context_length")))
	case "expert_count", "expert_used_count", "expert_shared_feed_forward_length":
		return value == int64(0)
	case "rope.scaling.type":
		return value == "none" || value == "linear" || value == "yarn"
	}
	return false
}

// settings returns those of the config.json that the same model has as a checkpoint.
func (m *ggufModel) settings() (settings, head) {
	s := settings{}
	s.set("model_type", m.modelType)
	keys := maps.Clone(m.optionalKeys)
	maps.DeleteFunc(keys, func(short, _ string) bool { return !m.states(short) })
	for _, table := range []map[string]string{m.keys, keys} {
		for _, short := range slices.Sorted(maps.Keys(table)) {
			s.set(table[short], m.value(short))
		}
	}
	s.set("vocab_size", m.rows("token_embd.weight"))
	s.set("tie_word_embeddings", !m.has("output.weight"))
	if m.complete != nil {
		m.complete(m, s)
	}
	return s, m.head()
}

// value returns a number that must be there. By GGUF's custom, the keys of sizes speak of a count or a length.
func (m *ggufModel) value(short string) any {
	if strings.Contains(short, "_count") || strings.HasSuffix(short, "_length") {
		return m.size(short)
	}
	return m.number(short)
}

func (s settings) set(key string, value any) {
	var err error
	s[key], err = json.Marshal(value)
	graph.Check(err)
}

// pools reports whether the file says how to make one result of the states of a text's tokens.
func (m *ggufModel) pools() bool {
	return m.states("pooling_type") && m.header.Metadata[m.key("pooling_type")] != int64(0)
}

func (m *ggufModel) head() head {
	a := architectures[m.modelType]
	switch {
	case a.generates && m.has("cls.output.weight"):
	case a.generates && (m.pools() || m.bidirectional):
		return head{class: noHead, projections: m.denseProjections()}
	case !m.has("cls.output.weight"):
		return head{class: a.heads[0]}
	case !m.has("cls.weight"):
		m.refuse("the classifier cls.output lacks the pooler that it was trained with, " +
			"which llama.cpp's converter drops from a BERT: use the checkpoint")
	}
	return head{class: sequenceClassifier, labels: m.rows("cls.output.weight")}
}
