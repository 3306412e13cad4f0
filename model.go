package skiff

import (
	"context"
	"fmt"
	"maps"

	"github.com/skiff/skiff/internal/base/private"
	"github.com/skiff/skiff/internal/engine"
	"github.com/skiff/skiff/internal/format"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// Model is a compiled network. It never changes, and any number of goroutines
// may run it at once.
type Model struct{ compiled } //nolint:unused // package private reaches it

type compiled = private.Part[*engine.Model] //nolint:unused // package private reaches it

func (m *Model) engine() *engine.Model { return engine.Of(m) }

// Inputs describes the inputs, in the model's order.
func (m *Model) Inputs() []Port { return describe(m.engine().Inputs()) }

// Outputs describes the outputs, in the model's order.
func (m *Model) Outputs() []Port { return describe(m.engine().Outputs()) }

// Metadata returns a copy of the notes in the model's file, such as its labels.
func (m *Model) Metadata() map[string]string { return maps.Clone(m.engine().Metadata()) }

// Run computes all the outputs, which are the caller's to keep. It never writes
// to the inputs. Cancelling ctx stops it between two steps. An error that is the
// inputs' fault matches [ErrBadInput].
func (m *Model) Run(ctx context.Context, inputs map[string]*tensor.Tensor) (map[string]*tensor.Tensor, error) {
	outputs := make(map[string]*tensor.Tensor, len(m.engine().Outputs()))
	err := engine.Run(ctx, m.engine(), engine.Request[*tensor.Tensor]{
		Inputs: m.engine().WithOffsets(inputs), Convert: engine.FromTensor,
		Deliver: func(port *format.Port, result *graph.Array) error {
			if result.Kind != graph.Tensor {
				return fmt.Errorf("output %q is %v, not a tensor: use RunValues", port.Name, port.Type)
			}
			outputs[port.Name] = result.Tensor()
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

// RunInto is [Model.Run] into the caller's tensors, which must have the results'
// types and shapes. Outputs that are not given are dropped. An output may be
// exactly an input, but must not partly overlap one. After an error their
// contents are unspecified.
//
// Given every output, and the shapes of the run before, it allocates nothing,
// unless the model has shapes that depend on its data.
func (m *Model) RunInto(ctx context.Context, inputs, outputs map[string]*tensor.Tensor) error {
	return engine.Run(ctx, m.engine(), engine.Request[*tensor.Tensor]{
		Inputs: m.engine().WithOffsets(inputs), Convert: engine.FromTensor, Into: outputs,
	})
}

// RunValues is [Model.Run] for a model that takes or gives more than tensors.
func (m *Model) RunValues(ctx context.Context, inputs map[string]Value) (map[string]Value, error) {
	outputs := make(map[string]Value, len(m.engine().Outputs()))
	err := engine.Run(ctx, m.engine(), engine.Request[Value]{
		Inputs: inputs, Convert: fromValue,
		Deliver: func(port *format.Port, result *graph.Array) error {
			outputs[port.Name] = toValue(result, result.Kind != graph.Tensor)
			return nil
		},
	})
	if err != nil {
		return nil, err
	}
	return outputs, nil
}

// Close releases the weights and the working memory. Runs under way finish, and
// later ones fail with [ErrClosed].
func (m *Model) Close() error {
	m.engine().Close()
	return nil
}
