package ops

import (
	"math"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// Distances gives the squared distance of each row of its first input from each
// of its second. A product would lose small distances between large vectors.
type Distances struct{}

func (Distances) Infer(r *graph.Rule) {
	r.Tensors(2, 2)
	r.Declare(needFloat(r.SameDType(0)))
	if !r.Ranked() {
		return
	}
	x, y := r.Dims(0), r.Dims(1)
	if len(x) != 2 || len(y) != 2 {
		graph.Failf("want two matrices, got %v and %v", r.In[0], r.In[1])
	}
	agree(x[1], y[1], "the numbers of features")
	r.Shape(0, []graph.Dim{x[0], y[0]})
}

func (Distances) Run(c *Call) {
	x := load[float64](c, c.In[0])
	points := load[float64](c, c.In[1])
	count, depth := c.In[1].Dims[0], c.In[1].Dims[1]
	produce(c, c.Out[0], func(y []float64) {
		inBlocks(c, c.In[0].Dims[0], 8, func(_, first, end int) {
			for row := first; row < end; row++ {
				for i := range count {
					y[row*count+i] = squaredDistance(x[row*depth:][:depth], points[i*depth:][:depth])
				}
			}
		})
	})
}

func squaredDistance(a, b []float64) (sum float64) {
	for i, x := range a {
		sum += (x - b[i]) * (x - b[i])
	}
	return sum
}

// Couple turns [rows, classes, classes-1], the chances that each class beats
// each other one, into the probabilities of the classes. It is the second method
// of Wu, Lin and Weng (2004), stopped where LIBSVM stops it.
type Couple struct{}

func (Couple) Infer(r *graph.Rule) {
	r.Tensors(1, 1)
	r.Declare(needFloat(r.In[0].DType))
	if !r.Ranked() {
		return
	}
	x := r.Dims(0)
	if len(x) != 3 {
		graph.Failf("want 3 dimensions, got %v", r.In[0])
	}
	agree(x[1], x[2].Add(graph.Int(1)), "the numbers of classes")
	r.Shape(0, x[:2])
}

// leastChance is LIBSVM's. A class that is sure to win would divide by zero.
const leastChance = 1e-7

func (Couple) Run(c *Call) {
	x, k := load[float64](c, c.In[0]), c.In[0].Dims[1]
	scratch := scratchEach[float64](c, k+1, k)
	produce(c, c.Out[0], func(y []float64) {
		inBlocks(c, c.In[0].Dims[0], 32, func(worker, first, end int) {
			q, slopes := scratch(worker)[:k*k], scratch(worker)[k*k:]
			for row := first; row < end; row++ {
				clear(q)
				for at, wins := range x[row*k*(k-1):][:k*(k-1)] {
					wins = min(max(wins, leastChance), 1-leastChance)
					i, j := at/(k-1), at%(k-1)
					q[i*k+i] += (1 - wins) * (1 - wins)
					q[i*k+generic.Pick(j < i, j, j+1)] = -wins * (1 - wins)
				}
				minimiseOnSimplex(y[row*k:][:k], q, slopes)
			}
		})
	})
}

// minimiseOnSimplex finds the p that sums to 1 with the least pᵀ·q·p, where all
// of q·p equal that.
func minimiseOnSimplex(p, q, slopes []float64) {
	k := len(p)
	measure := func() (height float64) {
		for i := range p {
			slopes[i] = 0
			for j, x := range p {
				slopes[i] += q[i*k+j] * x
			}
			height += p[i] * slopes[i]
		}
		return height
	}
	for i := range p {
		p[i] = 1 / float64(k)
	}
	for range 100 {
		height, worst := measure(), 0.0
		for _, slope := range slopes {
			worst = max(worst, math.Abs(slope-height))
		}
		if !(worst >= 0.005/float64(k)) {
			return
		}
		for i := range p {
			step := (height - slopes[i]) / q[i*k+i]
			p[i] += step
			height = 0
			for j := range p {
				p[j] = p[j] / (1 + step)
				slopes[j] = (slopes[j] + step*q[i*k+j]) / (1 + step)
				height += p[j] * slopes[j]
			}
		}
	}
}
