package cpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// copier is the region kernel. It shares one loop between the team, and has
// vector kernels do the two innermost where the elements are four bytes.
type copier struct {
	region      *ops.Region
	dst, src    *graph.Array
	loop, parts int
}

func (k *copier) Copy(w *ops.Workspace, r *ops.Region, dst, src *graph.Array) {
	if r.Rank == 0 || r.Size() == 0 || src.DType.Bits() < 8 {
		r.Copy(dst, src)
		return
	}
	k.region = r
	k.dst = dst
	k.src = src
	k.loop = 0
	for k.loop < r.Rank-1 && r.Loops[k.loop].Size < work.PartsPerWorker*w.Team.Size() {
		k.loop++
	}
	size := r.Loops[k.loop].Size
	k.parts = work.Split(w, size, r.Size()/size, 2*work.MinElements)
	w.Team.For(k.parts, k)
}

func (k *copier) Do(_, part int) {
	r := *k.region
	loop := &r.Loops[k.loop]
	first, end := parallel.Share(loop.Size, k.parts, part)
	r.From = r.From + first*loop.From
	r.To = r.To + first*loop.To
	loop.Size = end - first
	forwards := !slices.ContainsFunc(r.Loops[:r.Rank], func(s ops.Stride) bool { return s.From < 0 })
	if k.src.DType.Bits() != 32 || r.Rank < 2 || !forwards || !copyPlanes(&r, k.dst.Floats(), k.src.Floats()) {
		r.Copy(k.dst, k.src)
	}
}

// copyPlanes reports whether it had a kernel for r.
func copyPlanes(r *ops.Region, dst, src []float32) bool {
	inner, loops := r.Inner(), r.Loops[:r.Rank-1]
	across := slices.IndexFunc(loops, func(s ops.Stride) bool { return s.From == 1 })
	switch {
	case inner.To != 1:
		return false
	case inner.From == 1 && inner.Size >= simd.Lanes() && inner.Size <= work.BlockFloats:
		rows, step := loops[len(loops)-1], work.BlockFloats/inner.Size
		r.Rank--
		r.Rows(func(from, to int) {
			for row := 0; row < rows.Size; row += step {
				count := min(step, rows.Size-row)
				block.Copy(dst[to+row*rows.To:], rows.To, src[from+row*rows.From:], rows.From, count, inner.Size)
			}
		})
	case inner.From > 1 && across >= 0:
		cols := loops[across]
		copy(r.Loops[across:], r.Loops[across+1:r.Rank])
		r.Rank--
		r.Rows(func(from, to int) { block.Transpose(dst[to:], cols.To, src[from:], inner.From, inner.Size, cols.Size) })
	default:
		return false
	}
	return true
}
