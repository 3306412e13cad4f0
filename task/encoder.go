package task

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/locate"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tokenizer"
)

// tokenInputs give the value of each input that a text network may have, for one
// token. Padding is 0 in all of them.
var tokenInputs = map[string]func(text tokenizer.Encoding, i int) int64{
	"input_ids":      func(text tokenizer.Encoding, i int) int64 { return text.IDs[i] },
	"token_type_ids": func(text tokenizer.Encoding, i int) int64 { return text.TypeIDs[i] },
	"attention_mask": func(tokenizer.Encoding, int) int64 { return 1 },
	"position_ids":   func(_ tokenizer.Encoding, i int) int64 { return int64(i) },
}

// encoder is a network from tokens to their states.
type encoder struct {
	batching
	model *skiff.Model
	// packed, if the model has one, is its variant that takes texts end to end.
	packed  *engine.Model
	threads int
	inputs  []skiff.Port
	output  string
	width   int  // of a state
	pooled  bool // the output has a state for each text, and not for each token
	// secondOutput, if set, is like output. Both then have one number for each token, and a state is the two.
	secondOutput string
}

// loadEncoder takes the site's model from source, if that has been opened already.
func loadEncoder(
	ctx context.Context, site *locate.Site, source *engine.Source, options []skiff.Option,
	findOutput func(*encoder) error,
) (_ *encoder, err error) {
	if source == nil {
		source, err = site.Source(ctx)
		if err != nil {
			return nil, err
		}
	}
	loaded, err := loadWithPacked(source, options)
	if err != nil {
		return nil, err
	}
	model := private.New[skiff.Model](loaded)
	e := &encoder{model: model, packed: loaded.Variant(format.Packed), threads: loaded.Config().Threads}
	err = e.findInputs()
	if err == nil {
		err = findOutput(e)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", site, engine.Classify(err, errors.ErrUnsupported))
		return nil, errors.Join(err, model.Close())
	}
	return e, nil
}

func (e *encoder) findInputs() error {
	for _, port := range e.model.Inputs() {
		known := tokenInputs[port.Name] != nil && graph.IsReal(port.DType) && (port.AnyRank || port.Shape.Rank() == 2)
		if !known && port.Optional {
			continue
		}
		if !known {
			const wanted = "input_ids, attention_mask, token_type_ids or position_ids"
			return fmt.Errorf("it is not a text encoder: its input %v is not %s of rank 2", port, wanted)
		}
		e.inputs = append(e.inputs, port)
		e.masked = e.masked || port.Name == "attention_mask"
		if !port.AnyRank {
			e.rows = max(e.rows, port.Shape.At(0))
			e.length = max(e.length, port.Shape.At(1))
		}
	}
	switch {
	case !slices.ContainsFunc(e.inputs, func(p skiff.Port) bool { return p.Name == "input_ids" }):
		return errors.New("it is not a text encoder: it has no input_ids")
	case e.length > 0 && !e.masked:
		return fmt.Errorf("it takes exactly %d tokens, and has no attention_mask to hide padding", e.length)
	}
	return nil
}

// maxWidth bounds a vector, which a text with no tokens gets without a run to check its size.
const maxWidth = 1 << 18

// findStates takes the network's own pooled output if it has one, unless the
// caller will pool and there are token states.
func (e *encoder) findStates(ctx context.Context, willPool bool) error {
	names := []string{"sentence_embedding", "last_hidden_state", "token_embeddings"}
	if willPool {
		names = append(names[1:], names[0])
	}
	return e.findOutput(ctx, names...)
}

// findOutput takes the first of some outputs that the network has, or else its own first.
func (e *encoder) findOutput(ctx context.Context, names ...string) error {
	ports := e.model.Outputs()
	port := ports[0]
	for _, name := range slices.Backward(names) {
		if at := slices.IndexFunc(ports, func(p skiff.Port) bool { return p.Name == name }); at >= 0 {
			port = ports[at]
		}
	}
	e.output = port.Name
	shape, err := e.outputShape(ctx, port)
	if err != nil {
		return err
	}
	isFloat := port.DType.IsFloat() && graph.IsReal(port.DType)
	isHead := slices.Contains([]string{"logits", "start_logits", "end_logits"}, port.Name)
	if !isFloat || isHead || shape.Rank() < 2 || shape.Rank() > 3 || shape.At(-1) == 0 {
		return fmt.Errorf("it is not a text encoder: want an output such as last_hidden_state, got %v", port)
	}
	if shape.At(-1) > maxWidth {
		return fmt.Errorf("its output %v is wider than the limit of %d", port, maxWidth)
	}
	e.width = shape.At(-1)
	e.pooled = shape.Rank() == 2
	return nil
}

// outputShape runs the network on one token if its file leaves the width of the chosen output open.
func (e *encoder) outputShape(ctx context.Context, port skiff.Port) (tensor.Shape, error) {
	if !port.AnyRank && (port.Shape.Rank() == 0 || port.Shape.At(-1) >= 0) {
		return port.Shape, nil
	}
	probe, err := e.forward(ctx, []tokenizer.Encoding{{IDs: []int64{0}, TypeIDs: []int64{0}}}, max(e.length, 1))
	if err != nil {
		return tensor.Shape{}, err
	}
	return probe.Shape(), nil
}

// concurrentRuns returns how many batches to run at once. A run takes helpers
// while any core is free, so several could exceed a limit on threads.
func (e *encoder) concurrentRuns() int {
	if cores := runtime.GOMAXPROCS(0); e.threads >= cores {
		return cores
	}
	return 1
}

// fit returns a limit on tokens that the network can take.
func (e *encoder) fit(most int) int {
	if e.length > 0 {
		return min(most, e.length)
	}
	return most
}

// runAll encodes n texts and runs them in batches. It calls take, on several
// goroutines, with the states of each, or with nil if that has no tokens.
func (e *encoder) runAll(
	ctx context.Context, n int,
	encode func(i int) (tokenizer.Encoding, error), take func(i int, states []float32) error,
) error {
	encodings := make([]tokenizer.Encoding, n)
	lengths := make([]int, n)
	err := forEach(ctx, n, e.threads, func(_ context.Context, i int) (err error) {
		encodings[i], err = encode(i)
		lengths[i] = len(encodings[i].IDs)
		if err == nil && lengths[i] == 0 {
			err = take(i, nil)
		}
		if err != nil {
			return fmt.Errorf("text %d: %w", i, err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	batches, run := e.plan(lengths)
	return forEach(ctx, len(batches), e.concurrentRuns(), func(ctx context.Context, i int) error {
		batch := make([]tokenizer.Encoding, len(batches[i]))
		for row, text := range batches[i] {
			batch[row] = encodings[text]
		}
		states, err := run(ctx, batch)
		for row := range states {
			if err := take(batches[i][row], states[row]); err != nil {
				return fmt.Errorf("text %d: %w", batches[i][row], err)
			}
		}
		return err
	})
}

// A batchRun returns the states of each text's own tokens, or its one pooled state.
type batchRun func(ctx context.Context, batch []tokenizer.Encoding) ([][]float32, error)

// plan returns batches of the texts that have some lengths, and how to run one.
func (e *encoder) plan(lengths []int) ([][]int, batchRun) {
	if e.packed != nil {
		return pack(lengths), e.runPacked
	}
	return group(lengths, e.batching), e.runPadded
}

// runPadded takes the longest text first.
func (e *encoder) runPadded(ctx context.Context, batch []tokenizer.Encoding) ([][]float32, error) {
	length := max(e.length, len(batch[0].IDs))
	output, err := e.forward(ctx, batch, length)
	if err != nil {
		return nil, err
	}
	want := tensor.ShapeOf(max(e.rows, len(batch)), length, e.width)
	if e.pooled {
		want = tensor.ShapeOf(want.At(0), e.width)
		length = 1
	}
	if output.Shape() != want {
		return nil, fmt.Errorf("output %q: want the shape [%v], got %v", e.output, want, output.Meta())
	}
	data, states := floats(output), make([][]float32, len(batch))
	for row, text := range batch {
		states[row] = data[row*length*e.width:][:min(len(text.IDs), length)*e.width]
	}
	return states, nil
}

func (e *encoder) forward(ctx context.Context, batch []tokenizer.Encoding, length int) (*tensor.Tensor, error) {
	rows := max(e.rows, len(batch))
	inputs := map[string]*tensor.Tensor{}
	for _, port := range e.inputs {
		meta := tensor.Meta{DType: port.DType, Shape: tensor.ShapeOf(rows, length)}
		t, err := tensor.Alloc(tensor.DefaultAllocator(), meta)
		if err != nil {
			return nil, fmt.Errorf("input %q: %w", port.Name, err)
		}
		value, values := tokenInputs[port.Name], make([]int64, length)
		for row, text := range batch {
			for i := range text.IDs {
				values[i] = value(text, i)
			}
			graph.Narrow(t.Bytes()[row*length*(port.DType.Bits()/8):], port.DType, values[:len(text.IDs)])
		}
		inputs[port.Name] = t
	}
	outputs, err := e.model.Run(ctx, inputs)
	if err == nil && e.secondOutput != "" {
		return e.stackOutputs(outputs)
	}
	return outputs[e.output], err
}

func floats(t *tensor.Tensor) []float32 {
	if t.DType() == tensor.Float32 {
		return tensor.Data[float32](t)
	}
	array := graph.FromTensor(t)
	single := tensor.Zeros(tensor.Float32, t.Shape().Size())
	graph.Narrow(single.Bytes(), tensor.Float32, graph.Values[float64](&array))
	return tensor.Data[float32](single)
}

// sourceFor returns the site's model, which source is if it has been opened, set to be imported for some use.
func sourceFor(
	ctx context.Context, site *locate.Site, source *engine.Source, use format.Use,
) (_ *engine.Source, err error) {
	if source == nil {
		source, err = site.Source(ctx)
		if err != nil {
			return nil, err
		}
	}
	source.Use = use
	return source, nil
}
