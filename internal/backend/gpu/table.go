package gpu

import (
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// newBackend leaves to the CPU's kernels what the device has none for.
func (u *unit) newBackend(place device.Place) *backend.Backend {
	host := cpu.Backend()
	return &backend.Backend{
		Place:     place,
		Optimizes: true,
		Host:      host.Host,
		NewCopier: host.NewCopier,
		Device:    kernels(place.Kind),
		NewQueue:  func() backend.Queue { return &queue{unit: u} },
		Products:  products(),
	}
}

func kernels(kind device.Kind) *backend.Table {
	const float, anyType = tensor.Float32, backend.AnyType
	t := table{&backend.Table{}, kind}

	add(t, newProduct[ops.MatMul], float)
	add(t, newProduct[ops.Conv], float)
	add(t, newProduct[ops.ConvTranspose], float)
	add(t, newProduct[ops.EncodedProduct], float)
	add(t, newProduct[ops.Fused], float)
	add(t, newPrologued, float)
	add(t, newChosenProduct, float)
	add(t, newTiedRows, float)
	add(t, newFilterGradient, float)
	add(t, newPool, float)
	add(t, newUnpool, float)

	add(t, newAttention, float)
	add(t, newSequenceAttention, float)
	add(t, newWritePages, float, tensor.Float16)
	add(t, newWriteRotated, float)
	add(t, newSequenceConv, float)
	add(t, newDeltaRule, float)
	add(t, newRotary, float)

	add(t, newElementwise[ops.Unary], anyType)
	add(t, newElementwise[ops.Binary], anyType)
	add(t, newElementwise[ops.Compare], anyType)
	add(t, newElementwise[ops.Where], anyType)
	add(t, newElementwise[ops.Cast], anyType)
	add(t, newElementwise[ops.Quantize], anyType)
	add(t, newElementwise[ops.Dequantize], anyType)
	add(t, newElementwise[ops.Chain], anyType)

	add(t, newSoftmax, float)
	add(t, newNorm, float)
	add(t, newReduce, anyType)
	add(t, newArgMax, tensor.Int64)
	add(t, newTopK, float)
	add(t, newCumSum, anyType)

	add(t, newGather, anyType)
	add(t, newGatherElements, anyType)
	add(t, newGatherND, anyType)
	add(t, newScatterElements, anyType)
	add(t, newScatterND, anyType)
	add(t, newPad, anyType)
	add(t, newResize, float)
	add(t, newRange, anyType)
	add(t, newRandom, float)
	return t.Table
}

// table puts the kind of place in the names of its kernels.
type table struct {
	*backend.Table
	kind device.Kind
}

func add[T graph.Op](t table, factory func(T, *graph.Node, *backend.Setup) *backend.Kernel, results ...tensor.DType) {
	named := func(n *graph.Node, s *backend.Setup) *backend.Kernel {
		k := factory(n.Op.(T), n, s)
		if k != nil {
			k.Name += " (" + string(t.kind) + ")"
		}
		return k
	}
	backend.Add[T](t.Table, named, results...)
}
