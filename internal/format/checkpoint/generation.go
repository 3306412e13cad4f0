package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Decoder is a language model that continues a text.
//
// Its inputs are the next tokens and their positions, each int64[1, steps]. Its
// states are the keys and values of the tokens before, with positions as the
// first axis. Its output is the last token's logits, float32[1, 1, vocabulary].
type Decoder struct {
	*format.Model
	// Context is the most positions that the model takes.
	Context int
}

// ImportDecoder is [Import] for generation. With quantizes set, the graph suits
// a plan that turns the weights of its products into bytes.
func ImportDecoder(name string, folder *format.Folder, quantizes bool) (_ *Decoder, err error) {
	defer graph.Catch(&err)
	refuseAdapter(folder)
	config, err := ReadJSON(folder, Config)
	graph.Check(err)
	c := parseConfig(config)
	graph.Check(c.generates())
	a, head := c.architecture()
	l := &language{caches: true, quantizes: quantizes}
	a.build = func(n net, _ string) {
		l.ids = n.input("input_ids", tensor.Int64, graph.Int(1), sequence)
		l.places = n.input("position_ids", tensor.Int64, graph.Int(1), sequence)
		decoders[c.text("model_type", "")](decoder{n, l})
	}
	m := newNet(c, openWeights(folder, name, a.base)).build(a, head)
	return &Decoder{Model: m, Context: l.context}, nil
}

// CheckDecoder is [Check] for [ImportDecoder].
func CheckDecoder(config []byte) (err error) {
	defer graph.Catch(&err)
	graph.Check(parseConfig(config).generates())
	return Check(config)
}

func (c config) generates() error {
	if modelType := c.text("model_type", ""); modelType != "" && decoders[modelType] == nil {
		return fmt.Errorf("%w: the architecture %.60q is not one of those that generate text here: %s",
			errors.ErrUnsupported, modelType, strings.Join(slices.Sorted(maps.Keys(decoders)), ", "))
	}
	return nil
}
