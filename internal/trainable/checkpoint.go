package trainable

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/skiff/skiff/expr"
	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/format/checkpoint"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

// Checkpoint is what can be saved of a model, with its parameters as they are when it is asked.
type Checkpoint struct {
	contents *format.Contents
	tuning   format.Tuning
	source   *engine.Source
	params   map[string]*expr.Var
}

// Read returns the checkpoint of a model that is not to be trained, such as one whose adapter is to be merged.
func Read(source *engine.Source) (*Checkpoint, error) {
	c, _, err := read(source, format.Tuning{Job: format.AsItIs})
	return c, err
}

// Close lets go of the model's files.
func (c *Checkpoint) Close() { c.source.Rest() }

func (c *Checkpoint) trains(name string) bool {
	isWeight := func(w format.SavedWeight) bool { return w.IsTrained && w.Name == name }
	isFactor := func(change format.LowRank) bool { return change.A.Name == name || change.B.Name == name }
	return slices.ContainsFunc(c.contents.Weights, isWeight) || slices.ContainsFunc(c.contents.Changes, isFactor)
}

// Config returns the config.json that goes with [Checkpoint.Weights], or nil for a GGUF file.
func (c *Checkpoint) Config() []byte { return c.contents.Config }

// HasAdapter reports whether one changes the weights.
func (c *Checkpoint) HasAdapter() bool { return len(c.contents.Changes) > 0 }

// pyTorchFormat is the note without which older versions of transformers refuse a file.
func pyTorchFormat() map[string]string { return map[string]string{"format": "pt"} }

// Weights returns the contents of model.safetensors, with any adapter merged. What has changed is
// float32, since 16 bits would lose much of a small change. The rest keeps its type.
func (c *Checkpoint) Weights(ctx context.Context) (*tensorfile.File, error) {
	if c.contents.Config == nil {
		return nil, fmt.Errorf("%w: a GGUF file cannot be saved as a checkpoint, so its adapter stays apart",
			errors.ErrUnsupported)
	}
	changes := map[string]format.LowRank{}
	for _, change := range c.contents.Changes {
		changes[change.Module+".weight"] = change
	}
	file := &tensorfile.File{Metadata: pyTorchFormat()}
	for _, weight := range c.contents.Weights {
		contents, err := c.present(ctx, weight.Value)
		if change, isChanged := changes[weight.Name]; isChanged && err == nil {
			contents, err = c.merge(ctx, contents, change)
			delete(changes, weight.Name)
		}
		if err != nil {
			return nil, fmt.Errorf("the weight %q: %w", weight.Name, err)
		}
		file.Tensors = append(file.Tensors, tensorfile.Named{Name: weight.Name, Tensor: contents})
	}
	for name := range changes {
		return nil, fmt.Errorf("%w: the adapter changes %q, which is tied to another weight and cannot be merged",
			errors.ErrUnsupported, name)
	}
	return file, nil
}

// present returns a weight as it is now.
func (c *Checkpoint) present(ctx context.Context, weight *graph.Value) (contents *tensor.Tensor, err error) {
	if param := c.params[weight.Name]; param != nil {
		return param.Eval(ctx)
	}
	defer graph.Catch(&err)
	return weight.Constant.Load(memory.DefaultBudget()).Tensor(), ctx.Err()
}

func (c *Checkpoint) merge(ctx context.Context, weight *tensor.Tensor, change format.LowRank) (*tensor.Tensor, error) {
	a, errA := c.present(ctx, change.A)
	b, errB := c.present(ctx, change.B)
	if err := errors.Join(errA, errB); err != nil {
		return nil, err
	}
	wide := func(t *tensor.Tensor) *expr.Var { return expr.Cast(expr.Const(t), tensor.Float32) }
	difference := expr.MatMul(expr.Mul(wide(b), change.Scale), wide(a))
	if change.InputsFirst {
		difference = expr.Transpose(difference, 1, 0)
	}
	return expr.Add(wide(weight), difference).Eval(ctx)
}

var peftTasks = map[format.Job]string{
	format.Embedding: "FEATURE_EXTRACTION", format.Classifying: "SEQ_CLS", format.Answering: "CAUSAL_LM",
}

// Adapter returns the contents of adapter_config.json and adapter_model.safetensors, for a network that is
// tuned with LoRA. The model that it changes has some name on the hub or some path, and perhaps a revision.
func (n *Network) Adapter(ctx context.Context, base, revision string) ([]byte, *tensorfile.File, error) {
	lora := n.tuning.LoRA
	config := checkpoint.AdapterConfig{
		Kind: "LORA", Task: peftTasks[n.job], Base: base, Revision: revision,
		Rank: lora.Rank, Alpha: lora.Alpha, Dropout: lora.Dropout,
	}
	var targets, names []string
	var weights []*graph.Value
	for _, change := range n.contents.Changes {
		targets = append(targets, change.Module)
		config.InputsFirst = change.InputsFirst
		names, weights = append(names, change.A.Name, change.B.Name), append(weights, change.A, change.B)
	}
	for _, weight := range n.contents.Weights {
		if weight.IsTrained {
			config.Whole = append(config.Whole, headOf(weight.Name))
			names, weights = append(names, checkpoint.AdapterPrefix+"."+weight.Name), append(weights, weight.Value)
		}
	}
	config.Targets = targets
	config.Whole = slices.Compact(slices.Sorted(slices.Values(config.Whole)))

	file := &tensorfile.File{Metadata: pyTorchFormat()}
	for i, weight := range weights {
		contents, err := n.present(ctx, weight)
		if err != nil {
			return nil, nil, err
		}
		file.Tensors = append(file.Tensors, tensorfile.Named{Name: names[i], Tensor: contents})
	}
	text, err := json.MarshalIndent(config, "", "  ")
	return text, file, err
}

// headOf returns the part of a classifier that a weight is in, which PEFT saves whole.
func headOf(weight string) string {
	if strings.Contains(weight, "pooler.") {
		return "pooler"
	}
	head, _, _ := strings.Cut(weight, ".")
	return head
}
