package mnn

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() { define("Raster", "type engine info attr", raster) }

var (
	extraFields     = fields("type engine info attr")
	attributeFields = fields("s i b key type f tensor list")
	listFields      = fields("s i")
	copyFields      = fields("src dst size")
	viewFields      = fields("offset stride")
)

// region is a strided copy of elements from a tensor.
type region struct {
	source   value
	from, to view
	sizes    []int
}

type view struct {
	offset  int
	strides []int
}

func (v view) at(i, j, k int) int { return v.offset + i*v.strides[0] + j*v.strides[1] + k*v.strides[2] }

// shapeOf returns the dimensions that a model with fixed shapes gives an operator's
// first output, or nil.
func (s *scope) shapeOf(o *operation) []int {
	if len(o.outputs) == 0 || !s.described[o.outputs[0]].table.Exists() {
		return nil
	}
	return s.described[o.outputs[0]].child("blob", fields(blobFields)).ints("dims")
}

// regionsOf reads a Raster: from its parameters if it was built as an expression,
// and otherwise from the description of its output.
func (n *node) regionsOf() (dims []int, regions []region) {
	if n.table.Exists() {
		return n.listedRegions()
	}
	return n.describedRegions()
}

func (n *node) listedRegions() (dims []int, regions []region) {
	const regionLength = 11 // two views of an offset and three strides, and then three sizes
	for _, a := range n.children("attr", attributeFields) {
		switch list := a.child("list", listFields).ints("i"); a.text("key") {
		case "shape":
			dims = list
		case "format":
			n.tag = among("format", a.int("i"), nchw, nhwc, nc4hw4)
		case "region":
			for i := range len(list) / regionLength {
				r := list[regionLength*i:]
				regions = append(regions, region{n.in(i), view{r[0], r[1:4]}, view{r[4], r[5:8]}, r[8:11]})
			}
		}
	}
	return dims, regions
}

func (n *node) describedRegions() (dims []int, regions []region) {
	if len(n.op.outputs) != 1 || !n.scope.described[n.op.outputs[0]].table.Exists() {
		graph.Failf("the file does not say what it copies")
	}
	described := n.scope.described[n.op.outputs[0]]
	n.tag = described.child("blob", fields(blobFields)).layout("dataFormat")
	for i, r := range described.children("regions", copyFields) {
		side := func(name string) view {
			v := r.child(name, viewFields)
			return view{v.int("offset"), v.ints("stride")}
		}
		regions = append(regions, region{n.in(i), side("src"), side("dst"), r.ints("size")})
	}
	return n.scope.shapeOf(n.op), regions
}

// check fails unless a view of some sizes stays within so many elements.
func (v view) check(sizes []int, count int) {
	if len(sizes) != 3 || len(v.strides) != 3 || slices.Min(sizes) < 0 {
		graph.Failf("a region has %d sizes and %d strides, want 3 of each, and no negative size",
			len(sizes), len(v.strides))
	}
	low, high := float64(v.offset), float64(v.offset) // exact wherever it matters, and cannot overflow
	for i, size := range sizes {
		reach := float64(size-1) * float64(v.strides[i])
		low += min(reach, 0)
		high += max(reach, 0)
	}
	if !slices.Contains(sizes, 0) && (low < 0 || high >= float64(count)) {
		graph.Failf("a region reaches from element %.0f to %.0f, but the tensor has %d", low, high, count)
	}
}

// order returns a view's axes from the outermost in memory, if it has no gaps or repeats.
func (v view) order(sizes []int) []int {
	order := []int{0, 1, 2}
	slices.SortStableFunc(order, func(a, b int) int { return v.strides[b] - v.strides[a] })
	stride := 1
	for _, axis := range slices.Backward(order) {
		if sizes[axis] > 1 && v.strides[axis] != stride {
			return nil
		}
		stride *= sizes[axis]
	}
	return order
}

func raster(n *node) value {
	dims, regions := n.regionsOf()
	if len(dims) > tensor.MaxRank || slices.ContainsFunc(dims, func(d int) bool { return d < 0 }) {
		graph.Failf("its result cannot have %d dimensions, or negative ones", len(dims))
	}
	count := graph.ByteSize(tensor.Int64, dims, n.scope.budget) / 8
	copied := 0.0
	for _, r := range regions {
		if !r.source.Static() {
			graph.Failf("the shape of %v must be known before the model runs", r.source.Type)
		}
		r.from.check(r.sizes, r.source.Size().Int())
		r.to.check(r.sizes, count)
		copied += float64(r.sizes[0]) * float64(r.sizes[1]) * float64(r.sizes[2])
	}
	if copied > 8*float64(count) {
		graph.Failf("its regions write %.0f elements into %d", copied, count)
	}
	regions = slices.DeleteFunc(regions, func(r region) bool { return slices.Contains(r.sizes, 0) })
	if y := n.rearrange(regions, count); y != nil {
		return n.Reshape(y, dims...)
	}
	return n.Reshape(n.gatherRegions(regions, count), dims...)
}

// rearrange returns regions that fill the result one after another, each from a run
// of its source, as transposes; or nil if they are not such.
func (n *node) rearrange(regions []region, count int) value {
	var parts []value
	filled := 0
	for _, r := range regions {
		from := r.from.order(r.sizes)
		to := r.to.order(r.sizes)
		size := graph.Size(r.sizes)
		if from == nil || to == nil || r.to.offset != filled {
			return nil
		}
		run := n.Slice(n.list(r.source), 0, r.from.offset, r.from.offset+size)
		block := n.Reshape(run, ops.Permute(r.sizes, from)...)
		order := ops.Permute(ops.Invert(from), to)
		parts = append(parts, n.list(n.Transpose(block, order...)))
		filled += size
	}
	if filled != count || parts == nil {
		return nil
	}
	return n.Concat(0, parts...)
}

// gatherRegions lists where each element comes from, among a zero and all the sources.
func (n *node) gatherRegions(regions []region, count int) value {
	zero := floatList(0)
	if len(regions) > 0 {
		zero = n.Cast(zero, regions[0].source.DType)
	}
	sources := []value{zero}
	starts := map[value]int{}
	total := 1
	for _, r := range regions {
		if starts[r.source] == 0 {
			size := r.source.Size().Int()
			if size > math.MaxInt32-total {
				graph.Failf("its sources have too many elements")
			}
			sources = append(sources, n.list(r.source))
			starts[r.source] = total
			total += size
		}
	}
	positions := deferred(tensor.Int64, []int{count}, func(dst []int64) {
		clear(dst)
		for _, r := range regions {
			for i := range r.sizes[0] {
				for j := range r.sizes[1] {
					for k := range r.sizes[2] {
						dst[r.to.at(i, j, k)] = int64(starts[r.source] + r.from.at(i, j, k))
					}
				}
			}
		}
	})
	return n.Op(ops.Gather{}, n.Concat(0, sources...), positions)
}
