package mnn

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

func init() {
	define("Slice", "axis slicePoints sourceType", split)
	define("Unpack", "axis", func(n *node) []value {
		parts := n.Node(ops.Split{Axis: n.int("axis"), Parts: len(n.op.outputs)}, n.in(0))
		for i, part := range parts {
			parts[i] = n.Squeeze(part, n.int("axis"))
		}
		return parts
	})
	define("SliceTf", "", sliceBySize)
	define("StridedSlice", "Index T beginMask endMask ellipsisMask newAxisMask shrinkAxisMask fromType", stridedSlice)
	define("Crop", "axis=2 offset", crop)
	define("Reverse", "", func(n *node) value {
		x := n.in(0)
		for _, axis := range graph.Axes(n.fixed(1), x.KnownRank()) {
			x = n.Reverse(x, axis)
		}
		return x
	})
}

func ones(count int) value { return ops.Ints(slices.Repeat([]int{1}, count)...) }

func split(n *node) []value {
	const caffe, torch = 0, 4
	x := n.in(0)
	points := n.ints("slicePoints")
	op := ops.Split{Axis: n.int("axis"), Parts: len(n.op.outputs)}
	switch source := n.byte("sourceType"); {
	case n.optional(1) != nil:
		return n.Node(op, x, n.list(n.in(1)))
	case source == caffe && len(points) > 0: // they are where the cuts are
		lengths := slices.Clone(points)
		for i := 1; i < len(points); i++ {
			lengths[i] -= points[i-1]
		}
		points = append(lengths, -1)[:min(len(points)+1, op.Parts)]
	case len(points) == 1 && source == torch:
		points = append(slices.Repeat(points, max(op.Parts-1, 0)), -1)
	case len(points) == 1 && source == 1 && points[0] > op.Parts && points[0] <= maxParts:
		op.Parts = points[0]
		points = nil
	case len(points) <= 1:
		points = nil
	}
	if points == nil {
		return n.Node(op, x)
	}
	op.Parts = len(points)
	return n.Node(op, x, ops.Ints(points...))
}

// maxParts bounds a split whose parts are not all listed.
const maxParts = 1 << 10

// bounds returns a list in which int32's extremes are past the ends of any axis.
func (n *node) bounds(input int) value {
	list := n.list(n.in(input))
	numbers, fixed := list.Ints()
	if !fixed {
		return list
	}
	for i, bound := range numbers {
		if bound >= math.MaxInt32 || bound <= -math.MaxInt32 {
			numbers[i] = generic.Pick(bound > 0, math.MaxInt, math.MinInt)
		}
	}
	return ops.Ints(numbers...)
}

func isNatural(list value) bool {
	elements, known := list.Contents()
	return known && !slices.ContainsFunc(elements, func(d graph.Dim) bool { return !d.AtLeast(graph.Int(0)) })
}

// sliceBySize takes starts and sizes, of which -1 is the rest of an axis.
func sliceBySize(n *node) value {
	x := n.in(0)
	starts := n.list(n.in(1))
	sizes := n.list(n.in(2))
	count := lengthOf(starts)
	numbers, fixed := starts.Ints()
	if fixed && slices.ContainsFunc(numbers, func(start int) bool { return start < 0 }) {
		starts = n.Where(n.Op(ops.Less, starts, ops.Int(0)), n.Add(starts, n.Dims(x, 0, count)), starts)
	}
	ends := n.Add(starts, sizes)
	if !isNatural(sizes) {
		ends = n.Where(n.Op(ops.Less, sizes, ops.Int(0)), ops.Int(toEnd), ends)
	}
	return n.Op(ops.Slice{}, x, starts, ends, ops.Ints(ops.Sequence(count)...), ones(count))
}

func stridedSlice(n *node) value {
	x := n.in(0)
	starts := n.bounds(1)
	ends := n.bounds(2)
	count := lengthOf(starts)
	if n.int("fromType") == 1 { // ONNX's
		leading := ops.Ints(ops.Sequence(count)...)
		axes := n.list(n.inOr(3, leading))
		steps := n.list(n.inOr(4, ones(count)))
		return n.Op(ops.Slice{}, x, starts, ends, axes, steps)
	}
	steps := n.list(n.inOr(3, ones(count)))
	return n.maskedSlice(x, starts, ends, steps, count)
}

// maskedSlice is TensorFlow's, in which masks say what each of so many entries means.
func (n *node) maskedSlice(x, starts, ends, steps value, count int) value {
	masked := func(name string, i int) bool { return n.int(name)>>i&1 != 0 }
	added := 0
	for i := range count {
		if masked("newAxisMask", i) && !masked("ellipsisMask", i) {
			added++
		}
	}
	axis := 0
	for i := range count {
		entry := func(list value) value { return n.settle(n.Slice(list, 0, i, i+1), 1) }
		start, end, step := entry(starts), entry(ends), entry(steps)
		switch {
		case masked("ellipsisMask", i):
			axis += max(n.in(0).KnownRank()-(count-1-added), 0)
		case masked("newAxisMask", i):
			x = n.Unsqueeze(x, axis)
			axis++
		case masked("shrinkAxisMask", i):
			index := generic.Pick(masked("beginMask", i), ops.Int(0), start)
			x = n.Op(ops.Gather{Axis: axis}, x, n.scalar(index))
		default:
			edge := func(backward, forward int) value {
				descends := n.Op(ops.Less, step, ops.Int(0))
				return n.settle(n.Where(descends, ops.Int(backward), ops.Int(forward)), 2)
			}
			start = generic.Pick(masked("beginMask", i), edge(-1, 0), start)
			end = generic.Pick(masked("endMask", i), edge(math.MinInt, toEnd), end)
			x = n.Op(ops.Slice{}, x, start, end, ops.Ints(axis), step)
			axis++
		}
	}
	return x
}

// crop cuts its first input to the size of its second, from an axis on.
func crop(n *node) value {
	x, offsets := n.in(0), n.ints("offset")
	first := graph.Axis(n.int("axis"), x.KnownRank())
	axes := ops.Sequence(x.Rank())[first:]
	if len(offsets) <= 1 {
		offsets = slices.Repeat(append(offsets, 0)[:1], len(axes))
	}
	starts := ops.Ints(offsets...)
	ends := n.Add(starts, n.Dims(n.in(1), first, toEnd))
	return n.Op(ops.Slice{}, x, starts, ends, ops.Ints(axes...), ones(len(axes)))
}
