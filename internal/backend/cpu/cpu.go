// Package cpu is the back end of the host's own processor. Each of its kernels cuts
// its work to suit the caches and the team, and has package simd do the arithmetic.
package cpu

import (
	"slices"
	"sync"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/attention"
	"github.com/skiff/skiff/internal/backend/cpu/conv"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/typed"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// Backend returns the back end of [device.CPU].
var Backend = sync.OnceValue(func() *backend.Backend {
	return &backend.Backend{
		Place:     device.CPU,
		Optimizes: true,
		Host:      kernels(),
		NewCopier: func() ops.Copier { return &copier{} },
		Products:  products.Describe(),
	}
})

// products are the kernels for constant weights that the compiler chooses among.
var products = append(gemm.All(), conv.ByteDepthwise).For(simd.Available())

func kernels() *backend.Table {
	const float, anyType = tensor.Float32, backend.AnyType
	otherTypes := slices.DeleteFunc(simd.Types(), func(dtype tensor.DType) bool { return dtype == float })
	t := &backend.Table{}

	backend.Add[ops.Fused](t, productKernel, float, tensor.Uint8, tensor.Int8)
	backend.Add[ops.MatMul](t, productKernel, float)
	backend.Add[ops.MatMul](t, gemm.Typed, otherTypes...)
	backend.Add[ops.Conv](t, productKernel, float)
	backend.Add[ops.ConvTranspose](t, productKernel, float)
	backend.Add[ops.EncodedProduct](t, productKernel, float)
	backend.Add[ops.TiedRows](t, tiedRowsKernel, float)
	backend.Add[ops.ExpandedDepthwise](t, conv.Expanded, float)
	backend.Add[ops.FilterGradient](t, conv.FilterGradient, float)
	backend.Add[ops.Pool](t, conv.Pool, float)
	backend.Add[ops.Pool](t, conv.BytePool, tensor.Uint8, tensor.Int8)
	backend.Add[ops.Unpool](t, conv.Unpool, float)
	backend.Add[ops.Recurrent](t, recurrentKernel, float)

	backend.Add[ops.Attention](t, attention.Dense, float)
	backend.Add[ops.AttentionGradient](t, attention.Gradient, float)
	backend.Add[ops.SequenceAttention](t, attention.Sequences, float)
	backend.Add[ops.WritePages](t, attention.WritePages, float, tensor.Float16)
	backend.Add[ops.DeltaRule](t, attention.DeltaRule, float)
	backend.Add[ops.SequenceConv](t, attention.SequenceConv, float)
	backend.Add[ops.Rotary](t, attention.Rotary, float)

	backend.Add[ops.Chain](t, chainKernel, anyType)
	backend.Add[ops.Unary](t, chainKernel, anyType)
	backend.Add[ops.Binary](t, chainKernel, anyType)
	backend.Add[ops.FloorDiv](t, chainKernel, anyType)
	backend.Add[ops.Compare](t, chainKernel, anyType)
	backend.Add[ops.Where](t, chainKernel, anyType)
	backend.Add[ops.Cast](t, chainKernel, anyType)
	backend.Add[ops.Quantize](t, chainKernel, tensor.Uint8, tensor.Int8)
	backend.Add[ops.Dequantize](t, chainKernel, float)

	backend.Add[ops.Softmax](t, softmaxKernel, float)
	backend.Add[ops.Norm](t, normKernel, float)
	backend.Add[ops.NormGradient](t, normGradientKernel, float)
	backend.Add[ops.Reduce](t, reduceKernel, simd.Types()...)
	backend.Add[ops.CastReduce](t, reduceKernel, simd.Types()...)
	backend.Add[ops.Resize](t, resizeKernel, float)
	backend.Add[ops.Random](t, randomKernel, float)

	backend.Add[ops.ArgMax](t, typed.ArgMax, anyType)
	backend.Add[ops.CumSum](t, typed.CumSum, anyType)
	backend.Add[ops.Fourier](t, typed.Fourier, anyType)
	backend.Add[ops.Sort](t, typed.Sort, anyType)
	backend.Add[ops.TopK](t, typed.TopK, anyType)
	backend.Add[ops.Suppress](t, typed.Suppress, anyType)
	backend.Add[ops.NonZero](t, typed.NonZero, anyType)
	backend.Add[ops.OneHot](t, typed.OneHot, anyType)
	backend.Add[ops.Gather](t, typed.Gather, anyType)
	backend.Add[ops.GatherElements](t, typed.Gather, anyType)
	backend.Add[ops.GatherND](t, typed.Gather, anyType)
	backend.Add[ops.ScatterElements](t, typed.Scatter, anyType)
	backend.Add[ops.ScatterND](t, typed.Scatter, anyType)
	return t
}

// productKernel serves a product with an epilogue or without.
func productKernel(n *graph.Node, s *backend.Setup) *backend.Kernel {
	op, _ := ops.AsFused(n.Op)
	switch core := op.Core.(type) {
	case ops.EncodedProduct:
		if k := products.Find(core, n.In[1]); k != nil {
			return k.New(op, core, n.In[1], s)
		}
	case ops.MatMul:
		return gemm.MatMul(op, core, n.In[1], s)
	case ops.Conv:
		return conv.Conv(op, core, n, s)
	case ops.ConvTranspose:
		return conv.Transposed(op, core, n, s)
	}
	return nil
}

func tiedRowsKernel(n *graph.Node, s *backend.Setup) *backend.Kernel {
	return gemm.TiedRows(products.Find(n.Op.(ops.TiedRows).Product, n.In[0]), n, s)
}
