package models

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/models/layers"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	addDetector("rt_detr_v2", []string{objectDetector}, readRTDETR)
	addDetector("rt_detr", []string{objectDetector}, func(s settings) rtDETR {
		// Version 2 differs only in having these settings.
		return readRTDETR(s.without("decoder_n_levels", "decoder_offset_scale", "decoder_method"))
	})
}

// rtDETR is Zhao et al., "DETRs Beat YOLOs on Real-time Object Detection" (2023), and Lv et al., "RT-DETRv2" (2024).
type rtDETR struct {
	Width        int       `setting:"d_model"`
	Queries      int       `setting:"num_queries"`
	Layers       int       `setting:"decoder_layers,layers"`
	Heads        int       `setting:"decoder_attention_heads"`
	Inner        int       `setting:"decoder_ffn_dim"`
	Activation   ops.Unary `setting:"decoder_activation_function"`
	Levels       int       `setting:"num_feature_levels,layers"`
	Points       int       `setting:"decoder_n_points,layers"` // that a head samples on each level
	OffsetScale  float64   `setting:"decoder_offset_scale"`
	Sampling     string    `setting:"decoder_method"`
	LearnsStart  bool      `setting:"learn_initial_query,fixed"` // which transformers cannot run
	Epsilon      float64   `setting:"layer_norm_eps"`
	BatchEpsilon float64   `setting:"batch_norm_eps"`
	// Image, if set, is the one height and width that it takes.
	Image [2]int `setting:"anchor_image_size"`

	backbone backbone
	encoder  hybridEncoder
}

func readRTDETR(s settings) rtDETR {
	c := rtDETR{
		Width: 256, Queries: 300, Layers: 6, Heads: 8, Inner: 1024, Activation: ops.Relu, Levels: 3, Points: 4,
		OffsetScale: 0.5, Sampling: "default", Epsilon: torchEpsilon, BatchEpsilon: torchEpsilon,
	}
	s.read(&c)
	within("decoder_layers", c.Layers, 1, maxLayers)
	within("decoder_n_points", c.Points, 1, maxLayers)
	if c.Sampling != "default" && c.Sampling != "discrete" {
		s.refuse("decoder_method")
	}
	if lookUp(s, "decoder_n_levels", c.Levels) != c.Levels {
		s.refuse("decoder_n_levels")
	}
	c.backbone = readRTDETRBackbone(s, c.Image)
	c.encoder = readHybridEncoder(s)
	return c
}

func (c rtDETR) forward(m module, h head) {
	features := c.backbone(m.In("backbone.model"))
	for i, x := range features {
		features[i] = projectGrid(m.In("encoder_input_proj", i), x, c.encoder.Width, 1, 1, torchEpsilon)
	}
	levels := c.levels(m.In("decoder_input_proj"), c.encoder.forward(m.In("encoder"), features))
	memory := m.Concat(1, generic.Map(levels, m.Tokens)...)
	x, boxes := c.propose(m, levels, memory, h.labels)

	decoder := m.In("decoder")
	// The heads of the layers are saved under one or both of two names.
	heads := spelled(m, hasWeight("bbox_embed.0.layers.0.weight"), "decoder", "")
	for i := range c.Layers {
		x = c.decoderLayer(decoder, i, x, boxes, memory, levels)
		refiner := heads.In("bbox_embed", i)
		change := perceptron(refiner, x, c.Width, c.Width, 4)
		boxes = refiner.Apply(ops.Sigmoid, refiner.Add(change, logOdds(refiner, boxes)))
	}
	m.Output("logits", heads.In("class_embed", c.Layers-1).Linear(x, h.labels))
	m.Output("pred_boxes", boxes)
}

// projectGrid is a convolution and a batch norm, which are numbered 0 and 1.
func projectGrid(m module, x value, width, kernel, stride int, epsilon float64) value {
	x = m.In(0).Conv2D(x, width, [2]int{kernel, kernel}, layers.Centred(kernel, stride))
	return m.In(1).BatchNorm(x, epsilon)
}

// levels gives the encoder's grids the decoder's width. Any further ones are made by halving the last.
func (c rtDETR) levels(m module, grids []value) (levels []value) {
	within("num_feature_levels", c.Levels, len(grids), maxLayers)
	for i := range c.Levels {
		if i < len(grids) {
			levels = append(levels, projectGrid(m.In(i), grids[i], c.Width, 1, 1, c.BatchEpsilon))
		} else {
			levels = append(levels, projectGrid(m.In(i), grids[len(grids)-1], c.Width, 3, 2, c.BatchEpsilon))
		}
	}
	return levels
}

// propose starts the queries from the cells that look most like objects.
// A box is its centre's x and y, its width and its height, as shares of the image's.
func (c rtDETR) propose(m module, levels []value, memory value, labels int) (states, boxes value) {
	anchors := anchorsOf(m.In("anchors"), levels)
	output := m.In("enc_output")
	usable := isWellInside(output, anchors)
	states = output.In(0).Linear(output.Mul(memory, output.Cast(usable, tensor.Float32)), c.Width)
	states = output.In(1).LayerNorm(states, c.Epsilon)

	scorer := m.In("enc_score_head")
	scores := scorer.Squeeze(scorer.Reduce(ops.Maximum, scorer.Linear(states, labels), 2), 2)
	best := scorer.Node(ops.TopK{Axis: 1}, scores, ops.Ints(c.Queries))[1]
	states = scorer.Op(ops.GatherND{Batch: 1}, states, scorer.Unsqueeze(best, 2))

	boxer := m.In("enc_bbox_head")
	odds := boxer.Where(usable, logOdds(boxer, anchors), ops.Like(anchors, math.MaxFloat32))
	change := perceptron(boxer, states, c.Width, c.Width, 4)
	boxes = boxer.Apply(ops.Sigmoid, boxer.Add(change, boxer.Op(ops.Gather{}, odds, best)))
	return states, boxes
}

// anchorsOf returns [cells, 4]: a box about each cell, which is twice as large on each level as on the one before.
func anchorsOf(m module, levels []value) value {
	const firstSide = 0.05
	centres := func(grid value, axis int) value {
		count := m.Dim(grid, axis)
		middles := m.Add(m.Cast(m.UpTo(count), tensor.Float32), ops.Like(grid, 0.5))
		return m.Unsqueeze(m.Div(middles, m.Cast(count, tensor.Float32)), 1)
	}
	var anchors []value
	for level, grid := range levels {
		side := math.Ldexp(firstSide, level)
		points := m.Crossed(centres(grid, 2), m.Unsqueeze(centres(grid, 1), 1))
		boxes := m.Op(ops.Pad{}, points, ops.Ints(0, 2), ops.Like(points, side), ops.Ints(3))
		anchors = append(anchors, m.Reshape(boxes, -1, 4))
	}
	return m.Concat(0, anchors...)
}

// isWellInside returns [cells, 1]: whether all of an anchor's numbers are clear of 0 and of 1.
func isWellInside(m module, anchors value) value {
	const margin = 0.01
	clearOfZero := m.Op(ops.Less, ops.Like(anchors, margin), m.Reduce(ops.Minimum, anchors, 1))
	clearOfOne := m.Op(ops.Less, m.Reduce(ops.Maximum, anchors, 1), ops.Like(anchors, 1-margin))
	return m.Where(clearOfZero, clearOfOne, clearOfZero)
}

// logOdds undoes a sigmoid, and stays finite at 0 and 1.
func logOdds(m module, p value) value {
	least := ops.Like(p, 1e-5)
	against := m.Sub(ops.Like(p, 1), p)
	return m.Apply(ops.Log, m.Div(m.Op(ops.Max, p, least), m.Op(ops.Max, against, least)))
}

func (c rtDETR) decoderLayer(decoder module, i int, x, boxes, memory value, levels []value) value {
	steps := detrSteps{c.Heads, c.Inner, c.Activation, c.Epsilon}
	positions := perceptron(decoder.In("query_pos_head"), boxes, 2*c.Width, c.Width)
	layer := decoder.In("layers", i)
	x = steps.addAndNorm(layer.In("self_attn_layer_norm"), x, steps.selfAttention(layer, patches, x, positions))
	found := c.deformableAttention(layer.In("encoder_attn"), layer.Add(x, positions), boxes, memory, levels)
	x = steps.addAndNorm(layer.In("encoder_attn_layer_norm"), x, found)
	return steps.addAndNorm(layer.In("final_layer_norm"), x, steps.feedForward(layer, x))
}

// deformableAttention has each head of a query choose a few points about its box, and weigh what is there.
func (c rtDETR) deformableAttention(m module, queries, boxes, memory value, levels []value) value {
	points := c.Levels * c.Points
	offsets := m.In("sampling_offsets").Linear(queries, c.Heads*points*2)
	offsets = m.SplitHeads(m.SplitHeads(offsets, c.Heads), points)
	along := func(axis int) value {
		centre := m.Unsqueeze(m.At(boxes, 2, axis), 2, 3)
		side := m.Unsqueeze(m.At(boxes, 2, 2+axis), 2, 3)
		return m.Add(centre, m.Mul(m.At(offsets, 4, axis), m.Scale(side, c.OffsetScale/float64(c.Points))))
	}
	scores := m.SplitHeads(m.In("attention_weights").Linear(queries, c.Heads*points), c.Heads)
	samples := layers.Samples{
		X: along(0), Y: along(1), Weights: m.Op(ops.Softmax{Axis: -1}, scores), Nearest: c.Sampling == "discrete",
	}
	values := m.SplitHeads(m.In("value_proj").Linear(memory, c.Width), c.Heads)
	return m.In("output_proj").Linear(m.SumSamples(values, levels, samples), c.Width)
}
