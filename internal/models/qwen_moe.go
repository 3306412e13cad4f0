package models

import (
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/models/layers"
)

func init() { addDecoder("qwen3_moe", "model", "ForCausalLM", readQwenMoE) }

// maxExperts bounds those of all layers together, since each is a graph of its own.
const maxExperts = 1 << 15

// qwenMoE is Qwen3 with a mixture of experts in place of the MLP.
type qwenMoE struct {
	llama
	Experts     int  `setting:"num_local_experts|num_experts,id"`
	Chosen      int  `setting:"num_experts_per_tok"`
	ExpertInner int  `setting:"moe_intermediate_size"`
	Normalizes  bool `setting:"norm_topk_prob"`
	SparseStep  int  `setting:"decoder_sparse_step"`

	denseLayers []int
}

func readQwenMoE(s settings) qwenMoE {
	c := qwenMoE{llama: llamaDefaults, Experts: 128, Chosen: 8, ExpertInner: 768, SparseStep: 1}
	c.Vocabulary, c.Context = 151936, 32768
	c.Width, c.Inner, c.Layers, c.Groups = 2048, 6144, 24, 4
	c.llama = c.read(s)
	s.read(&c)
	c.MLPBias = false
	c.normsHeads = true
	c.windows = s.layerWindows(c.Layers, qwenWindow(s), everyLayer)
	c.denseLayers = lookUp[[]int](s, "mlp_only_layers", nil)
	if c.Experts > 0 && c.Chosen > c.Experts {
		graph.Failf("num_experts_per_tok is %d, but there are %d experts", c.Chosen, c.Experts)
	}
	within("the number of experts in all layers", c.Experts*c.Layers, 0, maxExperts)
	return c
}

func (c qwenMoE) forward(m module, b layers.Batch) value {
	return c.vocabulary(m).Logits(c.states(m, b))
}

func (c qwenMoE) states(m module, b layers.Batch) value {
	x := c.vocabulary(m).Embed(b.IDs())
	layer := qwenMoELayer{llamaLayer: c.layer(m, b), mixture: c, isSparse: map[string]bool{}}
	for i := range c.Layers {
		isDense := c.Experts == 0 || (i+1)%c.SparseStep != 0 || slices.Contains(c.denseLayers, i)
		layer.isSparse[m.In("layers", i).Origin] = !isDense
	}
	x = decoderLayers(m.In("layers"), b, x, c.Layers, layer)
	return c.norm(m.In("norm"), x)
}

type qwenMoELayer struct {
	llamaLayer
	mixture  qwenMoE
	isSparse map[string]bool // by the layer's path
}

func (c qwenMoELayer) feedForward(layer module, x value) value {
	if !c.isSparse[layer.Origin] {
		return c.llamaLayer.feedForward(layer, x)
	}
	mixture := c.mixture
	m := layer.In("mlp")
	x = c.norm(layer.In("post_attention_layernorm"), x)
	scores := m.In("gate").Project(x, mixture.Experts, false)
	expert := c.llamaLayer
	expert.Inner = mixture.ExpertInner
	routing := layers.Routing{Experts: mixture.Experts, Chosen: mixture.Chosen, Normalizes: mixture.Normalizes}
	return m.Mix(x, scores, routing, func(i int, rows value) value { return expert.gatedMLP(m.In("experts", i), rows) })
}
