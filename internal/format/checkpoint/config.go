package checkpoint

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/skiff/skiff/internal/graph"
)

const (
	maxSize   = 1 << 24 // of any dimension; the weights bound their products
	maxLayers = 1 << 10
)

// config is the settings in config.json. Each is read with the default that
// transformers has for it, which stands for null too.
type config map[string]json.RawMessage

// aliases are, by model_type, the common names that override an architecture's own.
var aliases = map[string]map[string]string{
	"distilbert": {"hidden_size": "dim", "num_attention_heads": "n_heads", "num_hidden_layers": "n_layers"},
	"gpt2":       {"hidden_size": "n_embd", "num_attention_heads": "n_head", "num_hidden_layers": "n_layer"},
}

func parseConfig(data []byte) config {
	var c config
	if err := json.Unmarshal(data, &c); err != nil {
		graph.Failf("%s is not a JSON object: %w", Config, err)
	}
	for alias, key := range aliases[c.text("model_type", "")] {
		if c.has(alias) {
			c[key] = c[alias]
		}
	}
	return c
}

func (c config) has(key string) bool { return c[key] != nil && string(c[key]) != "null" }

func setting[T any](c config, key string, otherwise T) T {
	if !c.has(key) {
		return otherwise
	}
	var v T
	if json.Unmarshal(c[key], &v) != nil {
		graph.Failf("%s is %.60s, want %T", key, c[key], v)
	}
	return v
}

func (c config) text(key, otherwise string) string    { return setting(c, key, otherwise) }
func (c config) flag(key string, otherwise bool) bool { return setting(c, key, otherwise) }

// number returns a setting that is not negative.
func (c config) number(key string, otherwise float64) float64 {
	x := setting(c, key, otherwise)
	if x < 0 {
		graph.Failf("%s is %v, want at least 0", key, x)
	}
	return x
}

// size returns the length of an axis.
func (c config) size(key string, otherwise int) int {
	return within(key, setting(c, key, otherwise), 1, maxSize)
}

// sizes returns a list of lengths.
func (c config) sizes(key string, otherwise ...int) []int {
	list := setting(c, key, otherwise)
	for _, n := range list {
		within("an element of "+key, n, 1, maxSize)
	}
	return list
}

// sides returns a height and a width, which one number may stand for.
func (c config) sides(key string, otherwise int) []int {
	if !bytes.HasPrefix(c[key], []byte("[")) {
		return []int{c.size(key, otherwise), c.size(key, otherwise)}
	}
	both := c.sizes(key)
	if len(both) != 2 {
		graph.Failf("%s has %d elements, want a height and a width", key, len(both))
	}
	return both
}

// layers returns a number of layers.
func (c config) layers(key string, otherwise int) int {
	return within(key, setting(c, key, otherwise), 0, maxLayers)
}

func within(key string, n, least, most int) int {
	if n < least || n > most {
		graph.Failf("%s is %d, want %d to %d", key, n, least, most)
	}
	return n
}

// only returns a setting, and refuses any value but those given, of which the
// first is the default.
func only[T comparable](c config, key string, supported ...T) T {
	v := setting(c, key, supported[0])
	if !slices.Contains(supported, v) {
		c.refuse(key)
	}
	return v
}

// labels returns how many classes a head tells apart.
func (c config) labels() int {
	if names := setting[map[int]string](c, "id2label", nil); len(names) > 0 {
		return len(names)
	}
	return c.size("num_labels", 2)
}
