package models

import (
	"math"

	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() { addDetector("detr", []string{objectDetector, noHead}, readDETR) }

func addDetector[V vision](modelType string, heads []string, configure func(settings) V) {
	build := func(s settings, h head, graph graphBuilder) *format.Model {
		v := configure(s)
		return graph(func(m module) { v.forward(m, h) })
	}
	add(modelType, architecture{base: "model", heads: heads, build: build})
}

// detr is Carion et al., "End-to-End Object Detection with Transformers" (2020).
type detr struct {
	Width         int       `setting:"d_model"`
	Queries       int       `setting:"num_queries"`
	EncoderLayers int       `setting:"encoder_layers,layers"`
	EncoderHeads  int       `setting:"encoder_attention_heads"`
	EncoderInner  int       `setting:"encoder_ffn_dim"`
	DecoderLayers int       `setting:"decoder_layers,layers"`
	DecoderHeads  int       `setting:"decoder_attention_heads"`
	DecoderInner  int       `setting:"decoder_ffn_dim"`
	Activation    ops.Unary `setting:"activation_function"`
	Positions     string    `setting:"position_embedding_type"`
	// NormsEachLayer has the decoder's last norm follow every layer. Transformers does that in inference too.
	NormsEachLayer bool `setting:"auxiliary_loss"`
	IsCausal       bool `setting:"is_causal,fixed"`

	backbone backbone
}

// torchEpsilon is the default of PyTorch's norms.
const torchEpsilon = 1e-5

func readDETR(s settings) detr {
	c := detr{
		Width: 256, Queries: 100, Activation: ops.Relu, Positions: "sine",
		EncoderLayers: 6, EncoderHeads: 8, EncoderInner: 2048, DecoderLayers: 6, DecoderHeads: 8, DecoderInner: 2048,
	}
	s.read(&c)
	if c.Positions != "sine" && c.Positions != "learned" {
		s.refuse("position_embedding_type")
	}
	requireQuarters("d_model", c.Width)
	c.backbone = readDETRBackbone(s)
	return c
}

// requireQuarters checks a width that holds sines and cosines of both a row and a column.
func requireQuarters(key string, width int) {
	if width%4 != 0 || width > 1<<16 {
		graph.Failf("%s is %d, want a multiple of 4 up to %d", key, width, 1<<16)
	}
}

func (c detr) forward(m module, h head) {
	features := c.backbone(spelled(m, holdsResNet, "backbone.conv_encoder.model", "backbone.model"))
	projection := m.In("input_projection")
	grid := projection.Conv2D(features[len(features)-1], c.Width, [2]int{1, 1}, ops.Window{})
	grid = projection.Add(grid, projection.Weight("bias", c.Width))

	seen := m.PixelMask(grid)
	positions := m.Tokens(c.positions(m, seen))
	cells := layers.Masked(m, m.Op(ops.Flatten{Axis: 1}, seen))
	memory := c.encode(m.In("encoder"), cells, m.Tokens(grid), positions)
	states := c.decode(m, cells, memory, positions)

	if h.class == noHead {
		m.Output("last_hidden_state", states)
		m.Output("encoder_last_hidden_state", memory)
		return
	}
	// The last class is that of no object.
	m.Output("logits", m.In("class_labels_classifier").Linear(states, h.labels+1))
	boxes := m.In("bbox_predictor")
	m.Output("pred_boxes", boxes.Apply(ops.Sigmoid, perceptron(boxes, states, c.Width, c.Width, 4)))
}

// positions embeds the row and the column of each cell. Seen is [batch, rows, columns], with 0 for padding.
func (c detr) positions(m module, seen value) value {
	if c.Positions == "sine" {
		m = m.In("position_embedding")
		return m.Concat(3, c.sines(m, seen, 1), c.sines(m, seen, 2))
	}
	const longestSide = 50
	m = spelled(m, hasWeight("row_embeddings.weight"), "backbone.position_embedding", "position_embedding")
	rows := m.In("row_embeddings").Embedding(m.UpTo(m.Dim(seen, 1)), longestSide, c.Width/2)
	columns := m.In("column_embeddings").Embedding(m.UpTo(m.Dim(seen, 2)), longestSide, c.Width/2)
	return m.Crossed(columns, m.Unsqueeze(rows, 1))
}

// sines gives each cell an angle from 0 to 2π along one axis of the image, at a range of frequencies.
func (c detr) sines(m module, seen value, axis int) value {
	const temperature, epsilon = 10000, 1e-6
	counts := m.Op(ops.CumSum{}, seen, ops.Int(axis))
	lengths := m.Add(m.Reduce(ops.Sum, seen, axis), ops.Like(seen, epsilon))
	turns := m.Scale(m.Div(counts, lengths), 2*math.Pi)
	angles := m.Mul(m.Unsqueeze(turns, 3), falling(temperature, c.Width/4))
	pairs := m.Concat(4, m.Unsqueeze(m.Apply(ops.Sin, angles), 4), m.Unsqueeze(m.Apply(ops.Cos, angles), 4))
	return m.JoinHeads(pairs)
}

// falling returns frequencies that fall by equal factors, from 1 towards 1/temperature.
func falling(temperature float64, count int) value {
	frequencies := make([]float64, count)
	for i := range frequencies {
		frequencies[i] = math.Pow(temperature, -float64(i)/float64(count))
	}
	return ops.Filled(tensor.Float32, frequencies, count)
}

func (c detr) encode(m module, cells layers.Padded, x, positions value) value {
	steps := detrSteps{c.EncoderHeads, c.EncoderInner, c.Activation, torchEpsilon}
	for i := range c.EncoderLayers {
		layer := m.In("layers", i)
		x = steps.addAndNorm(layer.In("self_attn_layer_norm"), x, steps.selfAttention(layer, cells, x, positions))
		x = steps.addAndNorm(layer.In("final_layer_norm"), x, steps.feedForward(layer, x))
	}
	return x
}

// decode starts each query from zeros, so that only its position tells it from the others.
func (c detr) decode(m module, cells layers.Padded, memory, memoryPositions value) value {
	steps := detrSteps{c.DecoderHeads, c.DecoderInner, c.Activation, torchEpsilon}
	positions := m.In("query_position_embeddings").Weight("weight", c.Queries, c.Width)
	m = m.In("decoder")
	x := m.Op(ops.Expand{}, ops.Like(memory, 0), m.Concat(0, m.Dim(memory, 0), ops.Ints(c.Queries, c.Width)))
	keys := m.Add(memory, memoryPositions)
	for i := range c.DecoderLayers {
		layer := m.In("layers", i)
		x = steps.addAndNorm(layer.In("self_attn_layer_norm"), x, steps.selfAttention(layer, patches, x, positions))
		found := steps.attention(layer.In("encoder_attn"), cells, layer.Add(x, positions), keys, memory)
		x = steps.addAndNorm(layer.In("encoder_attn_layer_norm"), x, found)
		x = steps.addAndNorm(layer.In("final_layer_norm"), x, steps.feedForward(layer, x))
		if c.NormsEachLayer {
			x = m.In("layernorm").LayerNorm(x, torchEpsilon)
		}
	}
	return m.In("layernorm").LayerNorm(x, torchEpsilon)
}
