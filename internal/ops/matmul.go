package ops

import (
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// MatMul is NumPy's matmul: it multiplies the matrices in the last two axes and
// broadcasts the others. A vector is one row on the left, and one column on the
// right.
type MatMul struct {
	// TransposeB says that the right matrices are stored columns first.
	TransposeB bool
}

func (o MatMul) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	r.Declare(needReal(r.SameDType(0)))
	if !r.Ranked() {
		return
	}
	a, b := r.Dims(0), r.Dims(1)
	if len(a) == 0 || len(b) == 0 {
		graph.Failf("cannot multiply %v by %v", r.In[0], r.In[1])
	}
	batchA, batchB := a[:max(len(a)-2, 0)], b[:max(len(b)-2, 0)]
	rows := a[len(batchA) : len(a)-1]
	depth := b[len(batchB)]
	columns := b[len(batchB)+1:]
	if o.TransposeB {
		depth = b[len(b)-1]
		columns = b[len(batchB) : len(b)-1]
	}
	if a[len(a)-1].Differs(depth) {
		graph.Failf("cannot multiply %v by %v: the inner dimensions differ", r.In[0], r.In[1])
	}
	r.Shape(0, slices.Concat(BroadcastDims(batchA, batchB), rows, columns))
}

// Products describes the matrices of one MatMul.
type Products struct {
	M, N, K int
	// The batch axes of the two inputs and of the output.
	BatchA, BatchB, Batch []int
}

// Products returns the sizes for a call.
func (o MatMul) Products(c *Call) Products {
	a, b := c.In[0].Dims, c.In[1].Dims
	p := Products{M: 1, N: 1, K: a[len(a)-1]}
	if len(a) > 1 {
		p.M = a[len(a)-2]
		p.BatchA = a[:len(a)-2]
	}
	if len(b) > 1 {
		p.N = b[len(b)-generic.Pick(o.TransposeB, 2, 1)]
		p.BatchB = b[:len(b)-2]
	}
	p.Batch = c.Out[0].Dims[:max(len(p.BatchA), len(p.BatchB))]
	return p
}

func (o MatMul) Run(c *Call) {
	byClass(o, c, c.In[0].DType, multiply[float64], multiply[int64], multiply[uint64])
}

func multiply[T graph.Wide](o MatMul, c *Call) {
	p := o.Products(c)
	a := load[T](c, c.In[0])
	b := load[T](c, c.In[1])
	strideK := generic.Pick(o.TransposeB, 1, p.N)
	strideN := generic.Pick(o.TransposeB, p.K, 1)
	produce(c, c.Out[0], func(y []T) {
		clear(y)
		for row := range len(y) / p.N {
			graph.Check(c.Context.Err())
			left := a[(broadcastIndex(row/p.M, p.Batch, p.BatchA)*p.M+row%p.M)*p.K:][:p.K]
			right := b[broadcastIndex(row/p.M, p.Batch, p.BatchB)*p.K*p.N:]
			sums := y[row*p.N:][:p.N]
			for k, x := range left {
				for n := range sums {
					sums[n] += x * right[k*strideK+n*strideN]
				}
			}
		}
	})
}

// broadcastIndex maps a flat index into whole to one into part, which
// broadcasts to it.
func broadcastIndex(index int, whole, part []int) int {
	at, stride := 0, 1
	for i := 1; i <= len(part); i++ {
		size := part[len(part)-i]
		at = at + index%whole[len(whole)-i]%size*stride
		stride = stride * size
		index /= whole[len(whole)-i]
	}
	return at
}
