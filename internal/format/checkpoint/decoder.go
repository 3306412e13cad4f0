package checkpoint

import (
	"math"
	"slices"
	"strings"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// decoder builds a module of a language model. The same formulas give the model
// that scores whole texts, and the one that continues a text from a cache.
type decoder struct {
	net
	*language
}

// language is what a decoder's modules share.
type language struct {
	// caches says that keys and values are states, and that only the last
	// position's logits are wanted.
	caches bool
	// quantizes says that products will hold their weights as bytes.
	quantizes bool

	ids, places value // [batch, steps], and [1, steps]
	mask        []value
	table       value // the embeddings of the tokens
	tied        bool
	context     int
}

// decoders are the architectures that generate text, by model_type.
var decoders = map[string]func(decoder){}

func addDecoder(modelType, base, head string, build func(decoder)) {
	decoders[modelType] = build
	architectures[modelType] = architecture{base: base, heads: []string{head}, build: func(n net, _ string) {
		l := &language{ids: n.input("input_ids", tensor.Int64, batch, sequence)}
		l.places = n.Unsqueeze(n.positions(l.ids), 0)
		l.mask = []value{n.Unsqueeze(n.padding(n.optional("attention_mask", 1)), 1)}
		build(decoder{n, l})
	}}
}

func (d decoder) in(path ...any) decoder { return decoder{d.net.in(path...), d.language} }

// shaped is reshapeRows with a constant target, which is cheaper to bind for each token.
func (d decoder) shaped(x value, dims ...int) value {
	return d.Op(ops.Reshape{ZeroCopies: true}, x, ops.Ints(append([]int{0, 0}, dims...)...))
}

// split cuts one axis into parts of the given lengths.
func (d decoder) split(x value, axis int, lengths ...int) []value {
	return d.Node(ops.Split{Axis: axis, Parts: len(lengths)}, x, ops.Ints(lengths...))
}

// multiply keeps weights of 16 bits so whatever their size: each token reads them all.
// It also keeps the input from being quantised, which its outliers would not survive.
func (d decoder) multiply(op ops.MatMul, x, weights value) value {
	if ops.IsHalf(weights.DType) || d.quantizes {
		return d.Op(ops.Coded{MatMul: op}, x, weights)
	}
	return d.Op(op, x, weights)
}

// module is a Linear module's name and number of outputs.
type module struct {
	name    string
	outputs int
}

// linears applies Linear modules to one input, as one product.
func (d decoder) linears(x value, biased bool, modules ...module) []value {
	var weights, biases []value
	var lengths []int
	for _, m := range modules {
		weights, lengths = append(weights, d.in(m.name).stored("weight", m.outputs, widthOf(x))), append(lengths, m.outputs)
		if biased {
			biases = append(biases, d.in(m.name).weight("bias", m.outputs))
		}
	}
	if slices.ContainsFunc(weights, func(w value) bool { return w.DType != weights[0].DType }) {
		for i, w := range weights {
			weights[i] = d.Cast(w, tensor.Float32)
		}
	}
	d = d.in(modules[0].name)
	join := func(parts []value) value {
		if len(parts) == 1 {
			return parts[0]
		}
		return d.Concat(0, parts...)
	}
	y := d.multiply(ops.MatMul{TransposeB: true}, x, join(weights))
	if biased {
		y = d.Add(y, join(biases))
	}
	if len(modules) == 1 {
		return []value{y}
	}
	return d.split(y, -1, lengths...)
}

// attendsToAll refuses the settings with which a token sees more or less than all
// that came before it. Transformers' cache keeps to a window in any architecture.
func (d decoder) attendsToAll() {
	only(d.config, "is_causal", true)
	for _, kind := range setting[[]string](d.config, "layer_types", nil) {
		if kind != "full_attention" {
			d.refuse("layer_types")
		}
	}
	if d.has("layer_types") {
		return
	}
	windows := []string{"attention_chunk_size", "sliding_window"}
	if strings.HasPrefix(d.text("model_type", ""), "qwen") {
		windows = windows[:1] // use_sliding_window turns the other on
	}
	for _, key := range windows {
		if d.size(key, d.context) < d.context {
			d.refuse(key)
		}
	}
}

// embed looks the tokens up. If tied, the same table will give the logits. As in
// transformers, either of a tied pair may be the one that was saved, and two that
// differ are not tied.
func (d decoder) embed(name string, vocabulary, width int, tied bool) value {
	const head = "lm_head.weight"
	d = d.in(name)
	table := d.in("weight").Origin
	switch {
	case tied && !d.weights.has(table) && d.weights.has(head):
		table = head
	case tied && d.weights.has(head):
		tied = d.weights.equal(table, head)
	}
	d.table, d.tied = d.weights.get(table, []int{vocabulary, width}), tied
	if tied && d.caches && !d.quantizes && d.table.DType == tensor.Float32 {
		// A product packs a copy of a matrix, but reads a batch of one where it lies.
		d.table = d.Unsqueeze(d.table, 0)
		return d.Squeeze(d.Op(ops.Gather{Axis: 1, IDs: true}, d.table, d.ids), 0)
	}
	return d.Cast(d.Op(ops.Gather{IDs: true}, d.table, d.ids), tensor.Float32)
}

// predict gives the logits of the tokens that could follow.
func (d decoder) predict(x value) {
	head, weights := d.in("lm_head"), d.table
	if !d.tied {
		weights = head.stored("weight", ops.MustBeKnown(d.table.Type)...)
	}
	d.output("logits", head.multiply(ops.MatMul{TransposeB: true}, x, weights))
}

// wanted drops the steps whose logits are not wanted, once no layer is left to attend to them.
func (d decoder) wanted(x value, layersLeft int) value {
	if d.caches && layersLeft == 0 {
		return d.Slice(x, 1, -1, math.MaxInt32)
	}
	return x
}

// attendBack is causal attention, in which each of some groups of query heads
// shares one head of keys and values.
func (d decoder) attendBack(q, k, v value, groups, depth int, scale float64) value {
	heads := graph.Product(q.Dims[2:]).Int() / depth
	q = d.Transpose(d.shaped(q, groups, heads/groups, depth), 0, 2, 3, 1, 4)
	in := append([]value{q, d.recall(k, groups, depth), d.recall(v, groups, depth)}, d.mask...)
	y := d.Op(ops.Attention{Scale: scale, Causal: true}, in...)
	return d.shaped(d.Transpose(y, 0, 3, 1, 2, 4), heads*depth)
}

// recall returns the keys or the values of all positions so far, as a view of
// [..., groups, 1, positions, depth]. A cache has positions first, so that it
// grows at its end and in place.
func (d decoder) recall(x value, groups, depth int) value {
	if !d.caches {
		return d.Transpose(d.shaped(x, groups, 1, depth), 0, 2, 3, 1, 4)
	}
	past := d.scope.Input(d.Origin, graph.TensorType(tensor.Float32, graph.Named("past"), graph.Int(groups), graph.Int(1), graph.Int(depth)))
	all := d.Concat(0, past, d.Reshape(x, -1, groups, 1, depth))
	d.states = append(d.states, graph.State{Current: past, Next: all})
	return d.Transpose(all, 1, 2, 0, 3)
}
