package gemm

import (
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Epilogue is what a fused step does to its sums: add a bias and a residual, and
// apply an activation. A clamp is done in registers, and any other activation
// while the sums are in the first-level cache.
type Epilogue struct {
	Bias, Residual   []float32
	ResidualPitch    int
	Clamp            simd.Clamp
	activation, then ops.Unary
}

// NewEpilogue returns that of a step.
func NewEpilogue(op ops.Fused, c *ops.Call) Epilogue {
	in := ops.OperandsOf(op, c.In)
	e := Epilogue{activation: op.Activation, then: op.Then}
	if op.Bias {
		e.Bias = in.Bias.Floats()
	}
	if op.Residual {
		e.Residual = in.Residual.Floats()
		e.ResidualPitch = ops.Pitch(in.Residual)
	}
	if a := op.Activation; a.Fn == ops.Clip {
		e.Clamp = simd.Clamp{On: true, Min: float32(a.Alpha), Max: float32(a.Beta)}
		e.activation = ops.Unary{}
	}
	return e
}

// FusedReads returns the Reads of a kernel for op, given those of x and w.
func FusedReads(op ops.Fused, x, w ops.Access) []ops.Access {
	reads := []ops.Access{x, w}
	if op.Bias {
		reads = append(reads, ops.Dense)
	}
	if op.Residual {
		reads = append(reads, ops.Pitched)
	}
	if op.Sum.Output.DType != tensor.Invalid {
		reads = append(reads, ops.Pitched)
	}
	return reads
}

// At returns the epilogue of the results from a row and a column on.
func (e Epilogue) At(row, column int) Epilogue {
	e.Bias = block.From(e.Bias, column)
	e.Residual = block.From(e.Residual, row*e.ResidualPitch+column)
	return e
}

// BiasOrZeros returns the bias, for kernels that need one.
func (e *Epilogue) BiasOrZeros(w *ops.Workspace, n int) []float32 {
	if e.Bias != nil {
		return e.Bias
	}
	zeros := ops.Scratch[float32](w, n)
	clear(zeros)
	return zeros
}

// Activate applies an activation that is not a clamp, in place.
func (e *Epilogue) Activate(y []float32, pitch, rows, cols int) {
	for _, op := range [...]*ops.Unary{&e.activation, &e.then} {
		if op.Fn != ops.Same {
			block.Unary(*op, y, pitch, y, pitch, rows, cols)
		}
	}
}

// Apply does it all, in place.
func (e *Epilogue) Apply(y []float32, pitch, rows, cols int) {
	if e.Bias != nil {
		sums := simd.Operand{Data: y, Stride: pitch}
		block.Binary(simd.Add, sums, sums, simd.Operand{Data: e.Bias}, rows, cols)
	}
	e.Finish(y, pitch, 0, rows, cols)
}

// Finish does all but the bias, in place, to the results from a row on.
func (e *Epilogue) Finish(y []float32, pitch, row, rows, cols int) {
	if e.Residual != nil {
		sums := simd.Operand{Data: y, Stride: pitch}
		residual := simd.Operand{Data: e.Residual[row*e.ResidualPitch:], Stride: e.ResidualPitch}
		block.Binary(simd.Add, sums, sums, residual, rows, cols)
	}
	if e.Clamp.On {
		clip := ops.Unary{Fn: ops.Clip, Alpha: float64(e.Clamp.Min), Beta: float64(e.Clamp.Max)}
		block.Unary(clip, y, pitch, y, pitch, rows, cols)
	}
	e.Activate(y, pitch, rows, cols)
}
