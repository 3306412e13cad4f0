package cpu

import (
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// tail is what a fused step does to its sums: add a bias and a residual, and
// apply an activation. A clamp is done in registers, and any other activation
// while the sums are in the first-level cache.
type tail struct {
	bias, residual   []float32
	residualPitch    int
	clamp            simd.Clamp
	activation, then ops.Unary
}

func newTail(op ops.Fused, c *ops.Call) tail {
	in, t := ops.OperandsOf(op, c.In), tail{activation: op.Activation, then: op.Then}
	if op.Bias {
		t.bias = in.Bias.Floats()
	}
	if op.Residual {
		t.residual, t.residualPitch = in.Residual.Floats(), ops.Pitch(in.Residual)
	}
	if a := op.Activation; a.Fn == ops.Clip {
		t.clamp, t.activation = simd.Clamp{On: true, Min: float32(a.Alpha), Max: float32(a.Beta)}, ops.Unary{}
	}
	return t
}

// fusedReads returns the Reads of a kernel for op, given those of x and w.
func fusedReads(op ops.Fused, x, w ops.Access) []ops.Access {
	reads := []ops.Access{x, w}
	if op.Bias {
		reads = append(reads, ops.Dense)
	}
	if op.Residual {
		reads = append(reads, ops.Pitched)
	}
	return reads
}

// at returns the tail of the results from a row and a column on.
func (t tail) at(row, column int) tail {
	t.bias, t.residual = from(t.bias, column), from(t.residual, row*t.residualPitch+column)
	return t
}

// biasOrZeros returns the bias, for kernels that need one.
func (t *tail) biasOrZeros(w *ops.Workspace, n int) []float32 {
	if t.bias != nil {
		return t.bias
	}
	zeros := ops.Scratch[float32](w, n)
	clear(zeros)
	return zeros
}

// activate applies an activation that is not a clamp, in place.
func (t *tail) activate(y []float32, pitch, rows, cols int) {
	for _, op := range [...]*ops.Unary{&t.activation, &t.then} {
		if op.Fn != ops.Same {
			unary(*op, y, pitch, y, pitch, rows, cols)
		}
	}
}

// apply does it all, in place.
func (t *tail) apply(y []float32, pitch, rows, cols int) {
	if block := (simd.Operand{Data: y, Stride: pitch}); t.bias != nil {
		binary(simd.Add, block, block, simd.Operand{Data: t.bias}, rows, cols)
	}
	t.finish(y, pitch, 0, rows, cols)
}

// finish does all but the bias, in place, to the results from a row on.
func (t *tail) finish(y []float32, pitch, row, rows, cols int) {
	if t.residual != nil {
		k := simd.Binary{Fn: simd.Add, Rows: rows, Cols: cols, Y: y, YStride: pitch, A: simd.Operand{Data: y, Stride: pitch}}
		k.B = simd.Operand{Data: t.residual[row*t.residualPitch:], Stride: t.residualPitch}
		k.Run()
	}
	if t.clamp.On {
		unary(ops.Unary{Fn: ops.Clip, Alpha: float64(t.clamp.Min), Beta: float64(t.clamp.Max)}, y, pitch, y, pitch, rows, cols)
	}
	t.activate(y, pitch, rows, cols)
}

func init() {
	for _, add := range []func(ops.Factory){register[ops.Fused], register[ops.MatMul], register[ops.Conv], register[ops.ConvTranspose], register[ops.Quantized], register[ops.Coded]} {
		add(fusedKernel)
	}
	registerFor[ops.Fused](fusedKernel, tensor.Uint8, tensor.Int8)
}

func fusedKernel(n *graph.Node, s *ops.Setup) *ops.Kernel {
	op, _ := ops.AsFused(n.Op)
	if k := lowKernel(op, n, s); k != nil {
		return k
	}
	switch core := op.Core.(type) {
	case ops.Quantized:
		return quantizedKernel(op, core, n, s)
	case ops.Coded:
		return codedKernel(op, core, n, s)
	case ops.MatMul:
		return matMulKernel(op, core, n, s)
	case ops.Conv:
		return convKernel(op, core, n, s)
	case ops.ConvTranspose:
		return convTransposeKernel(op, core, n, s)
	}
	return nil
}
