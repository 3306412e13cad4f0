package compile

import (
	"slices"

	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

// chooseArithmetic decides, for each product by constant weights, in which types it is
// computed. This file is the only place that weighs the precision against the kernels.
func (c *Compiler) chooseArithmetic(g *graph.Graph) *graph.Graph {
	users := g.Users()
	ties := map[*graph.Constant]ops.EncodedProduct{}
	g = rewrite(g, func(w *graph.Rewriter, b *ops.Builder, n *graph.Node) []value {
		fused, isProduct := ops.AsFused(n.Op)
		if !isProduct || n.In[1].Constant == nil {
			return nil
		}
		weights := n.In[1]
		product, encoded := fused.Core.(ops.EncodedProduct)
		if !encoded {
			if weights.DType != tensor.Float32 {
				return nil
			}
			product = ops.EncodedProduct{Core: fused.Core, Weights: ops.Encoding{DType: tensor.Float32}}
		}
		product.SharesWeights = slices.ContainsFunc(users[weights], isNoProduct)
		product.Rows = rowsOf(n.Out[0])
		product, kernel := c.withArithmetic(product, weights)
		if kernel == nil {
			return nil
		}
		fused.Core = product
		in := ops.OperandsOf(fused, w.Values(n.In))
		if outliers := c.outliersOf(fused, in.X, weights); outliers != nil {
			outliers.takeApart(b, &in)
		}
		if product.SharesWeights && kernel.ServesRows && ops.OutputAxis(product) == 0 && product.Weights.Block == 0 {
			ties[weights.Constant] = product
		}
		return one(b.Fuse(fused, in))
	})
	return readTiedRows(g, ties)
}

// rowsOf returns how many a product's result has, or 0 if that varies.
func rowsOf(y value) int {
	dims, known := graph.Numbers(y.Dims)
	if !known || y.Rank() < 1 {
		return 0
	}
	return graph.Size(dims[:len(dims)-1])
}

func isNoProduct(n *graph.Node) bool {
	if n == nil {
		return true
	}
	_, isProduct := ops.AsFused(n.Op)
	return !isProduct
}

// withArithmetic gives a product the fastest arithmetic that is allowed, and returns its kernel or nil.
func (c *Compiler) withArithmetic(p ops.EncodedProduct, weights value) (ops.EncodedProduct, *backend.ProductKernel) {
	p.FewRows = c.FewRows
	dims := ops.MustBeKnown(weights.Type)
	for i, kernel := range c.backend.Products {
		p.Arithmetic = kernel.Arithmetic
		if c.allows(p) && kernel.Takes(p, dims) {
			return p, &c.backend.Products[i]
		}
	}
	return p, nil
}

// hasKernel tells the passes that find encoded weights whether to keep them so. Those
// that no kernel takes are better left to fold into floats.
func (c *Compiler) hasKernel(p ops.EncodedProduct, weights value) bool {
	_, kernel := c.withArithmetic(p, weights)
	return kernel != nil
}

// allows reports whether a product's arithmetic is exact enough for the precision.
func (c *Compiler) allows(p ops.EncodedProduct) bool {
	stored, held := p.Weights.DType, p.Arithmetic.Weights
	low := c.precision == device.Low
	switch {
	case p.Input != nil: // the model itself asks for exact integer sums
		return p.Arithmetic.Sums.IsInteger()
	case p.Arithmetic.Split, p.Weights.Format != 0: // GGUF's are made for inputs of 8 bits
		return c.precision != device.High
	case p.Arithmetic.Input != tensor.Float32 || p.Arithmetic.Sums != tensor.Float32:
		return low
	case stored.IsInteger():
		return held.IsInteger() && held.Bits() >= stored.Bits()
	}
	return held == stored || low
}

// multipliesIntegers reports whether the back end has any kernel with integer sums.
func (c *Compiler) multipliesIntegers() bool {
	return slices.ContainsFunc(c.backend.Products, func(k backend.ProductKernel) bool { return k.Sums.IsInteger() })
}
