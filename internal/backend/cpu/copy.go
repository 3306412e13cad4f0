package cpu

import (
	"slices"

	"github.com/skiff/skiff/internal/backend/cpu/block"
	"github.com/skiff/skiff/internal/backend/cpu/simd"
	"github.com/skiff/skiff/internal/backend/cpu/work"
	"github.com/skiff/skiff/internal/base/memory"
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
	switch k.src.DType.Bits() {
	case 8:
		copyElements[uint8](&r, k.dst, k.src)
	case 16:
		copyElements[uint16](&r, k.dst, k.src)
	case 32:
		if r.Rank < 2 || !forwards || !copyPlanes(&r, k.dst.Floats(), k.src.Floats()) {
			copyElements[uint32](&r, k.dst, k.src)
		}
	case 64:
		copyElements[uint64](&r, k.dst, k.src)
	default:
		r.Copy(k.dst, k.src)
	}
}

// copyElements has a loop for each of the regions that the plain kernel is slow at.
func copyElements[T any](r *ops.Region, to, from *graph.Array) {
	dst, src := memory.Cast[T](to.Bytes), memory.Cast[T](from.Bytes)
	inner, loops := r.Inner(), r.Loops[:max(r.Rank-1, 0)]
	across := slices.IndexFunc(loops, func(s ops.Stride) bool { return s.From == 1 })
	switch {
	case inner.To == 1 && inner.From == 0 && inner.Size >= tileSide:
		r.Rows(func(from, to int) { fill(dst[to:][:inner.Size], src[from]) })
	case across >= 0 && inner.From != 1:
		cols := loops[across]
		copy(r.Loops[across:], r.Loops[across+1:r.Rank])
		r.Rank--
		isWide := to.DType.Bits() == 64 && inner.To == 1 && inner.From > 0 && min(inner.Size, cols.Size) >= 8
		r.Rows(func(from, to int) {
			if isWide {
				transposeWide(memory.Cast[uint64](dst[to:]), memory.Cast[uint64](src[from:]), inner, cols)
			} else {
				copyTiles(dst, src, from, to, inner, cols)
			}
		})
	default:
		r.Copy(to, from)
	}
}

// fill doubles what it has written, up to what the first-level cache holds.
func fill[T any](y []T, value T) {
	y[0] = value
	for done := 1; done < len(y); {
		done += copy(y[done:], y[:min(done, 2048)])
	}
}

const tileSide = 32

func transposeWide(dst, src []uint64, rows, cols ops.Stride) {
	for col := 0; col < cols.Size; col += tileSide {
		for row := 0; row < rows.Size; row += tileSide {
			k := simd.WideTranspose{
				Rows: min(tileSide, rows.Size-row), Cols: min(tileSide, cols.Size-col),
				X: src[row*rows.From+col:], XStride: rows.From, Y: dst[col*cols.To+row:], YStride: cols.To,
			}
			k.Run()
		}
	}
}

// copyTiles copies two loops, of which cols goes through src in order, in squares that stay in the cache.
func copyTiles[T any](dst, src []T, from, to int, rows, cols ops.Stride) {
	width := max(tileSide*tileSide/rows.Size, 8)
	for band := 0; band < rows.Size; band += tileSide {
		for col := 0; col < cols.Size; col += width {
			for row := band; row < min(band+tileSide, rows.Size); row++ {
				at := to + row*rows.To + col*cols.To
				for _, x := range src[from+row*rows.From+col:][:min(width, cols.Size-col)] {
					dst[at] = x
					at += cols.To
				}
			}
		}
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
