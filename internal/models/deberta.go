package models

import (
	"cmp"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
)

// DeBERTa has no packed graph, since what it adds to the scores is a matrix for each text.
func init() {
	build := func(s settings, h head, graph graphBuilder) *format.Model {
		c := readDeberta(s)
		model := graph(func(m module) { c.forward(m, layers.NewPadded(m), h) })
		states := func(m module) value { return c.states(m, layers.NewPadded(m)) }
		offerMaskedLM(model, format.MaskedLM, maskedLM{states, c.predictor}, s, h, graph)
		return model
	}
	add("deberta-v2", architecture{base: "deberta", heads: textHeads, build: build})
}

// deberta is He et al., "DeBERTa: Decoding-enhanced BERT with Disentangled Attention" (2021), in its second and
// third versions. It is BERT, except that queries and keys also meet embeddings of the distance between them.
type deberta struct {
	// BERT is the steps that the two share, with their settings.
	BERT bert

	Types            int  `setting:"type_vocab_size,id"`
	EmbeddingWidth   int  `setting:"embedding_size"`
	LearnedPositions bool `setting:"position_biased_input"`

	Relative   bool `setting:"relative_attention"`
	SharesKeys bool `setting:"share_att_key"`
	distances  layers.Distances
	normsTable bool
	ofKeys     bool // "content to position": each query meets the keys of distances
	ofQueries  bool // "position to content": each key meets the queries of distances

	Kernel         int       `setting:"conv_kernel_size,id"`
	Groups         int       `setting:"conv_groups"`
	ConvActivation ops.Unary `setting:"conv_act"`

	PoolerActivation ops.Unary `setting:"pooler_hidden_act"`
	PoolerDropout    float64   `setting:"pooler_dropout"`
	Legacy           bool      `setting:"legacy"`
}

func readDeberta(s settings) deberta {
	c := deberta{
		BERT: bertDefaults, LearnedPositions: true, Groups: 1, ConvActivation: activations["tanh"],
		PoolerActivation: activations["gelu"], Legacy: true,
	}
	c.BERT.Vocabulary, c.BERT.Width, c.BERT.Inner = 128100, 1536, 6144
	c.BERT.Layers, c.BERT.Heads, c.BERT.Epsilon = 24, 24, 1e-7
	s.without("type_vocab_size", "position_embedding_type").read(&c.BERT)
	s.read(&c)
	c.BERT.HeadDropout = new(lookUp(s, "cls_dropout", c.BERT.Dropout))
	c.EmbeddingWidth = cmp.Or(c.EmbeddingWidth, c.BERT.Width)
	if depth := c.BERT.Width / c.BERT.Heads; lookUp(s, "attention_head_size", depth) != depth {
		s.refuse("attention_head_size")
	}
	if c.Kernel > 0 && c.Kernel%2 == 0 {
		s.refuse("conv_kernel_size")
	}
	if c.BERT.Width%c.Groups != 0 {
		s.refuse("conv_groups")
	}
	terms := s.options("pos_att_type")
	c.ofKeys, c.ofQueries = slices.Contains(terms, "c2p"), slices.Contains(terms, "p2c")
	c.normsTable = slices.Contains(s.options("norm_rel_ebd"), "layer_norm")
	if c.Relative {
		c.distances = readDebertaDistances(s, c.BERT.Positions)
	}
	return c
}

// options returns a setting that is a list of words, or one string with bars between them.
func (s settings) options(key string) []string {
	if !strings.HasPrefix(string(s[key]), `"`) {
		return lookUp[[]string](s, key, nil)
	}
	return strings.Fields(strings.ReplaceAll(strings.ToLower(lookUp(s, key, "")), "|", " "))
}

func (c deberta) forward(m module, b layers.Padded, h head) {
	states := c.states(m, b)
	switch h.class {
	case sequenceClassifier:
		pooler := m.In("pooler")
		first := pooler.Dropout(b.First(pooler, states), c.PoolerDropout)
		pooled := pooler.Op(c.PoolerActivation, pooler.In("dense").Linear(first, c.BERT.Width))
		m.Output("logits", m.In("classifier").Linear(m.Dropout(pooled, c.BERT.headDropout()), h.labels))
	case tokenClassifier, answerFinder:
		h.addTokenOutputs(m, b, states)
	default:
		m.Output("last_hidden_state", states)
	}
}

func (c deberta) predictor(m module) predictor {
	p := c.BERT.predictor(m)
	p.width = c.EmbeddingWidth
	if !c.Legacy {
		const head = "lm_predictions.lm_head"
		p.dense, p.norm, p.decoder, p.biasOwner = head+".dense", head+".LayerNorm", head, ""
		p.alwaysTied = true
	}
	return p
}

func (c deberta) states(m module, b layers.Padded) value {
	embedded := c.embed(m.In("embeddings"), b)
	table := c.distanceTable(m.In("encoder"))
	x := embedded
	for i := range c.BERT.Layers {
		layer := m.In("encoder.layer", i)
		attended := c.attention(layer.In("attention.self"), b, table, x)
		x = c.BERT.addAndNorm(layer.In("attention.output"), attended, x)
		x = c.BERT.feedForward(layer, x)
		if i == 0 && c.Kernel > 0 {
			x = c.addConvolution(m.In("encoder.conv"), b, embedded, x)
		}
	}
	return x
}

func (c deberta) embed(m module, b layers.Padded) value {
	x := m.In("word_embeddings").Embedding(b.IDs(), c.BERT.Vocabulary, c.EmbeddingWidth)
	if c.LearnedPositions {
		x = m.Add(x, m.In("position_embeddings").Embedding(b.Positions(), c.BERT.Positions, c.EmbeddingWidth))
	}
	types := b.TypeIDs() // its tokenizer gives them, even for a model that ignores them
	if c.Types > 0 {
		x = m.Add(x, m.In("token_type_embeddings").Embedding(types, c.Types, c.EmbeddingWidth))
	}
	if c.EmbeddingWidth != c.BERT.Width {
		x = m.In("embed_proj").Project(x, c.BERT.Width, false)
	}
	return m.Dropout(b.ClearPadding(m, m.In("LayerNorm").LayerNorm(x, c.BERT.Epsilon)), c.BERT.Dropout)
}

// distanceTable returns the embeddings of distances, which all layers share, or nil if there are none.
func (c deberta) distanceTable(m module) value {
	if !c.Relative {
		return nil
	}
	table := m.In("rel_embeddings").Weight("weight", 2*c.distances.Span, c.BERT.Width)
	if c.normsTable {
		return m.In("LayerNorm").LayerNorm(table, c.BERT.Epsilon)
	}
	return table
}

func (c deberta) attention(m module, b layers.Padded, table, x value) value {
	heads := func(name string, x value) value {
		return m.SplitHeads(m.In(name).Linear(x, c.BERT.Width), c.BERT.Heads)
	}
	if table != nil {
		table = m.Dropout(table, c.BERT.Dropout)
	}
	ofDistances := func(name string) value {
		switch {
		case table == nil:
			return nil
		case c.SharesKeys:
			return heads(name, table)
		}
		return heads("pos_"+name, table)
	}
	a, terms := layers.Disentangled{Distances: c.distances, Dropout: c.BERT.AttentionDropout}, 1
	if c.ofKeys {
		a.Keys = ofDistances("key_proj")
		terms++
	}
	if c.ofQueries {
		a.Queries = ofDistances("query_proj")
		terms++
	}
	a.Scale = layers.UsualScale(terms * (c.BERT.Width / c.BERT.Heads))
	return b.AttendDisentangled(m, a, heads("query_proj", x), heads("key_proj", x), heads("value_proj", x))
}

// addConvolution gives the first layer's output what a convolution finds in its input.
func (c deberta) addConvolution(m module, b layers.Padded, input, output value) value {
	conv, width := m.In("conv"), c.BERT.Width
	window := ops.Window{Strides: []int{1}, Pads: []int{c.Kernel / 2, c.Kernel / 2}}
	filters := conv.Weight("weight", width, width/c.Groups, c.Kernel)
	found := conv.Add(conv.Op(ops.Conv{Window: window, Groups: c.Groups}, input, filters), conv.Weight("bias", width))
	sum := m.Add(output, conv.Op(c.ConvActivation, conv.Dropout(found, c.BERT.Dropout)))
	return b.ClearPadding(m, m.In("LayerNorm").LayerNorm(sum, c.BERT.Epsilon))
}
