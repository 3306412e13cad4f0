package conv

import (
	"fmt"
	"slices"
	"sync"

	"github.com/skiff/skiff/internal/backend"
	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/gemm"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func fitsWinograd(conv ops.Conv, w []int) bool {
	isOne := func(list []int) bool { return list == nil || slices.Max(list) == 1 }
	return len(w) == 4 && w[2] == 3 && w[3] == 3 && min(w[0], w[1]) >= simd.Lanes() &&
		conv.Groups == 1 && isOne(conv.Strides) && isOne(conv.Dilations)
}

const (
	// Fetching a weight from memory takes as long as using it on this many rows.
	rowsPerFetch = 10
	// Transforming a number takes as long as this many multiply-adds.
	transformCost = 14
)

// bestTile returns the side of the cheapest Winograd tile for one image, or 0 if
// direct convolution is cheaper. The batch has no say, so that an image's result
// does not depend on its company.
func bestTile(height, width, channels, outputs int) (best int) {
	weights := float64(channels) * float64(outputs)
	least := 9 * weights * float64(max(height*width, rowsPerFetch))
	for _, tile := range []int{2, 4} {
		tiles := generic.CeilDiv(height, tile) * generic.CeilDiv(width, tile)
		perPoint := weights*float64(max(tiles, rowsPerFetch)) + float64(tiles)*float64(channels+outputs)*transformCost
		if cost := float64(points(tile)) * perPoint; cost < least {
			best, least = tile, cost
		}
	}
	return best
}

// winogradChoice is a 3×3 convolution, whose best method depends on the size of
// the image. If that is fixed, only that method's weights are kept.
type winogradChoice struct {
	op      ops.Fused
	core    ops.Conv
	weights gemm.Weights
	// fixed is the tile, or -1 if it is chosen for each shape.
	fixed int
	// variants are transformed from the direct weights when first chosen.
	variants map[int]func() []float32
}

func newWinogradChoice(op ops.Fused, core ops.Conv, n *graph.Node, s *backend.Setup) *winogradChoice {
	w, y := n.In[1], n.Out[0]
	outputs, channels := w.Dims[0].Int(), w.Dims[1].Int()
	c := &winogradChoice{op: op, core: core, fixed: -1}
	if y.Ranked && y.Dims[1].IsConst() && y.Dims[2].IsConst() {
		c.fixed = bestTile(y.Dims[1].Int(), y.Dims[2].Int(), channels, outputs)
	}
	if c.fixed > 0 {
		c.weights = gemm.NewWeights(s, w, transformed{c.fixed})
		return c
	}
	c.weights = gemm.NewWeights(s, w, filters{1})
	if c.weights.Constant != nil && c.fixed < 0 {
		c.variants = map[int]func() []float32{}
		budget := s.Budget
		for _, tile := range []int{2, 4} {
			c.variants[tile] = sync.OnceValue(func() []float32 {
				form := transformed{tile}
				packed := work.Allocate[float32](form.Size([]int{outputs, channels}), budget)
				form.transform(packed, c.weights.Constant, channels, outputs)
				return packed
			})
		}
	}
	return c
}

func methodName(tile int) string {
	if tile == 0 {
		return work.KernelName("convolution")
	}
	return work.KernelName(fmt.Sprintf("winograd F(%d,3)", tile))
}

func (c *winogradChoice) name() string {
	if c.fixed < 0 {
		return work.KernelName("convolution or winograd")
	}
	return methodName(c.fixed)
}

func (c *winogradChoice) newRunner() backend.Runner {
	return &chosen{
		choice:   c,
		direct:   direct{op: c.op, core: c.core, weights: c.weights},
		winograd: winograd{op: c.op, core: c.core},
	}
}

type chosen struct {
	backend.Runner
	choice   *winogradChoice
	direct   direct
	winograd winograd
}

func (r *chosen) Variant() string { return methodName(r.winograd.tile) }

func (r *chosen) Bind(c *ops.Call) {
	y := c.Out[0].Dims
	tile := r.choice.fixed
	weights := r.choice.weights
	if tile < 0 {
		tile = bestTile(y[1], y[2], block.Width(c.In[0]), y[3])
		weights.Form = transformed{tile}
		if tile > 0 && weights.Constant != nil {
			weights.Constant = r.choice.variants[tile]()
		}
	}
	r.winograd.tile = tile
	r.winograd.weights = weights
	r.Runner = &r.winograd
	if tile == 0 {
		r.Runner = &r.direct
	}
	r.Runner.Bind(c)
}
