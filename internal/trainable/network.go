// Package trainable makes a checkpoint a network of expressions that can be trained,
// whole or through LoRA, and gives back its weights under transformers' and PEFT's names.
package trainable

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/nn"
	"github.com/skiff/skiff/tensor"
)

// Network is a checkpoint with parameters in place of the weights that are trained.
type Network struct {
	*Checkpoint
	job     format.Job
	forward func(map[string]*expr.Var) map[string]*expr.Var
	output  string
	inputs  map[string]*expr.Var
	// ports are the names of the inputs, in order.
	ports []string

	context, width int
}

// Open adds the parameters to m, which must be the outermost module of a lazy executor.
func Open(source *engine.Source, m *nn.Module, tuning format.Tuning) (_ *Network, err error) {
	if source.IsGGUF() && (tuning.LoRA == nil || tuning.Job != format.Answering) {
		return nil, fmt.Errorf("%w: a GGUF file can be tuned only as a chat model, with LoRA", errors.ErrUnsupported)
	}
	c, imported, err := read(source, tuning)
	if err != nil {
		return nil, err
	}
	ex := m.Executor()
	model := private.New[skiff.Model](engine.Uncompiled(imported, source))
	tunable, err := ex.Tune(model, func(w expr.Weight) bool { return c.trains(w.Name) })
	if err != nil {
		return nil, err
	}
	for _, param := range tunable.Params() {
		c.params[param.Name()] = param
	}
	n := &Network{Checkpoint: c, job: tuning.Job, output: imported.Outputs[0].Name, inputs: map[string]*expr.Var{}}
	n.context, n.width = imported.Context, imported.Graph.Outputs[0].Meta().Shape.At(-1)
	err = expr.Try(func() {
		n.forward = nn.Tuned(m, tunable)
		for _, port := range imported.Inputs {
			if port.Name != "token_type_ids" {
				n.addInput(ex, port.Name, port.Type.Rank())
			}
		}
		if tuning.Job == format.Embedding {
			n.addInput(ex, "rows", 2)
			n.addInput(ex, "shown", 2)
		} else {
			n.addInput(ex, "labels", 1)
		}
	})
	if err != nil {
		return nil, err
	}
	return n, n.openDimensions()
}

// openDimensions writes two batches whose lengths all differ. The first step is then
// compiled for any batch, and the frozen weights are packed only once.
func (n *Network) openDimensions() error {
	for _, count := range []int{2, 7} {
		text := Text{IDs: make([]int64, 3*count), Wanted: []int{0, 1}, Labels: []int64{0}}
		if n.job == format.Answering {
			text.Labels = []int64{0, 0}
		}
		longer := text
		longer.IDs = slices.Repeat(text.IDs, 2)
		if err := n.Set(append(slices.Repeat([]Text{text}, count), longer)); err != nil {
			return err
		}
	}
	return nil
}

func read(source *engine.Source, tuning format.Tuning) (*Checkpoint, *format.Model, error) {
	source.Use = format.Use{Tuning: &tuning}
	imported, err := source.Import(memory.DefaultBudget())
	if err != nil {
		return nil, nil, err
	}
	if imported.Contents == nil {
		return nil, nil, fmt.Errorf("%w: the model is %s, and not a checkpoint of transformers",
			errors.ErrUnsupported, imported.Format)
	}
	c := &Checkpoint{contents: imported.Contents, tuning: tuning, source: source, params: map[string]*expr.Var{}}
	return c, imported, nil
}

func (n *Network) addInput(ex *expr.Executor, name string, rank int) {
	n.inputs[name] = ex.Input(tensor.Int64, slices.Repeat([]int{-1}, rank)...).Named(name)
	n.ports = append(n.ports, name)
}

// Inputs returns those that [Network.Set] writes. Each has the name of its tensor in [Network.Pack].
func (n *Network) Inputs() []*expr.Var {
	var inputs []*expr.Var
	for _, name := range n.ports {
		inputs = append(inputs, n.inputs[name])
	}
	return inputs
}

// Output applies the network to its inputs, with dropout if the module is in training mode. By the job, it gives
//
//	Classifying  [texts, labels]: logits
//	Answering    [rows, vocabulary]: the logits that follow each text's wanted tokens, text after text
//	Embedding    [texts, longest, width]: states, with padding on the right that [Network.Shown] marks
func (n *Network) Output() *expr.Var {
	given := map[string]*expr.Var{}
	for name, v := range n.inputs {
		if name != "rows" && name != "shown" && name != "labels" {
			given[name] = v
		}
	}
	output := n.forward(given)[n.output]
	if n.job == format.Embedding && n.isPacked() {
		return expr.Gather(output, n.inputs["rows"], 0)
	}
	return output
}

// Shown returns int64 [texts, longest] for an embedder: 1 for a token that is pooled, and 0 for the rest.
func (n *Network) Shown() *expr.Var { return n.inputs["shown"] }

// Labels returns those of the texts, end to end, for a classifier or a chat model. There is one for each row of logits.
func (n *Network) Labels() *expr.Var { return n.inputs["labels"] }

func (n *Network) isPacked() bool { return n.inputs["offsets"] != nil }

// Text is one of a batch, with at least one token.
type Text struct {
	IDs []int64
	// Wanted are the positions whose logits a chat model is to give.
	Wanted []int
	// Labels are the right tokens for those, or a classified text's one class.
	Labels []int64
	// Unpooled is how many first tokens an embedder leaves out of [Network.Shown].
	Unpooled int
}

// Set writes a batch to the inputs.
func (n *Network) Set(texts []Text) error {
	for name, contents := range n.Pack(texts) {
		if err := n.inputs[name].Resize(contents.Shape().Dims()...); err != nil {
			return err
		}
		if err := n.inputs[name].Set(contents); err != nil {
			return err
		}
	}
	return nil
}

// Pack returns the contents of the inputs for a batch.
func (n *Network) Pack(texts []Text) map[string]*tensor.Tensor {
	longest := 0
	for _, text := range texts {
		longest = max(longest, len(text.IDs))
	}
	var ids, positions, wanted, labels, rows, shown, mask, padded []int64
	offsets := []int64{0}
	for _, text := range texts {
		start := len(ids)
		for _, position := range text.Wanted {
			wanted = append(wanted, int64(start+position))
		}
		for column := range longest {
			position := min(column, len(text.IDs)-1)
			rows, padded = append(rows, int64(start+position)), append(padded, text.IDs[position])
			isToken := column < len(text.IDs)
			mask = append(mask, generic.Pick[int64](isToken, 1, 0))
			shown = append(shown, generic.Pick[int64](isToken && column >= text.Unpooled, 1, 0))
		}
		for position := range text.IDs {
			positions = append(positions, int64(position))
		}
		ids, labels = append(ids, text.IDs...), append(labels, text.Labels...)
		offsets = append(offsets, int64(len(ids)))
	}
	shared := shareRows(texts, longest)

	list := func(values []int64) *tensor.Tensor { return tensor.Of(values, len(values)) }
	table := func(values []int64) *tensor.Tensor { return tensor.Of(values, len(values)/longest, longest) }
	all := map[string]*tensor.Tensor{
		"input_ids": list(ids), "position_ids": list(positions), "offsets": list(offsets),
		"wanted": list(wanted), "rows": table(rows), "shown": table(shown), "attention_mask": table(mask),
		"labels": list(labels), "row_tokens": table(shared.tokens), "row_texts": table(shared.texts),
		"places": list(shared.places),
	}
	if !n.isPacked() {
		all["input_ids"] = table(padded)
	}
	maps.DeleteFunc(all, func(name string, _ *tensor.Tensor) bool { return n.inputs[name] == nil })
	return all
}
