package ops

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/graph"
)

// Trees describes an ensemble of decision trees. A link is the index of a fork,
// or the complement (^) of the index of a leaf.
type Trees struct {
	Roots   []int
	Forks   []Fork
	Leaves  [][]Vote
	Targets int
	// Fn joins the votes for a target. A Mean is over the trees, and a target
	// with no votes gets zero.
	Fn Reduction
}

// Fork follows one link or the other, by a test of one feature.
type Fork struct {
	Feature   int
	Test      Test
	Threshold float64
	Members   []float64
	// MissingHolds makes the test hold for NaN.
	MissingHolds bool
	True, False  int
}

// Test is what a fork asks of a feature.
type Test uint8

// The tests. All but OneOf compare with the threshold.
const (
	AtMost Test = iota
	Below
	AtLeast
	Above
	Exactly
	OtherThan
	OneOf
)

// Vote is a leaf's weight for one target.
type Vote struct {
	Target int
	Weight float64
}

// Forest gives a score for each target and each row of a matrix of features.
type Forest struct{ *forest }

// forest has every test as one comparison with no branch: whether a feature's
// ordinal is in a range, which may wrap around.
type forest struct {
	roots   []int32
	ranges  []ordinalRange
	columns []int // the features that are tested
	width   int   // the least that a row may have
	votes   []Vote
	starts  []int32 // of each leaf's votes; nil if every leaf has one
	targets int
	fn      Reduction
}

type ordinalRange struct {
	low, span uint64
	next      [2]int32 // the links for outside and for inside
	column    int32
}

// ordinal keeps the order of numbers. NaN is 0, which makes it the neighbour of
// both ends.
func ordinal(x float64) uint64 {
	bits := math.Float64bits(x)
	switch {
	case x != x:
		return 0
	case x == 0:
		return 1 << 63
	}
	return bits ^ (uint64(int64(bits)>>63) | 1<<63)
}

// NewForest checks some trees, and lays them out for running.
func NewForest(t Trees) Forest {
	t.check()
	f := &forest{ranges: make([]ordinalRange, len(t.Forks)), targets: t.Targets, fn: t.Fn}
	for _, root := range t.Roots {
		f.roots = append(f.roots, int32(root))
	}
	for _, fork := range t.Forks {
		f.columns = append(f.columns, fork.Feature)
		f.width = max(f.width, fork.Feature+1)
	}
	slices.Sort(f.columns)
	f.columns = slices.Clone(slices.Compact(f.columns))
	for i, fork := range t.Forks {
		first := f.rangeOf(fork)
		f.ranges[i] = first
	}
	f.votes = slices.Concat(t.Leaves...)
	if slices.ContainsFunc(t.Leaves, func(votes []Vote) bool { return len(votes) != 1 }) {
		f.starts = make([]int32, len(t.Leaves)+1)
		for i, votes := range t.Leaves {
			f.starts[i+1] = f.starts[i] + int32(len(votes))
		}
	}
	if max(len(f.ranges), len(f.votes), len(t.Leaves)) > math.MaxInt32 {
		graph.Failf("the trees have over 2³¹ nodes")
	}
	return Forest{f}
}

func (t *Trees) check() {
	parents := make([]int, len(t.Forks))
	link := func(to, count int) {
		if to >= len(t.Forks) || ^to >= len(t.Leaves) {
			kind := generic.Pick(to < 0, "leaf", "node")
			graph.Failf("a tree refers to %s %d, which does not exist", kind, max(to, ^to))
		}
		if to >= 0 {
			parents[to] += count
		}
	}
	for _, root := range t.Roots {
		link(root, 0)
	}
	for _, fork := range t.Forks {
		if fork.Feature < 0 || fork.Feature >= math.MaxInt32 {
			graph.Failf("a tree tests feature %d, which is out of range", fork.Feature)
		}
		link(fork.True, 1)
		link(fork.False, 1)
	}
	// Forks are taken away as they lose their parents, which leaves only cycles.
	free := slices.DeleteFunc(Sequence(len(t.Forks)), func(i int) bool { return parents[i] > 0 })
	for i := 0; i < len(free); i++ {
		for _, to := range [...]int{t.Forks[free[i]].True, t.Forks[free[i]].False} {
			link(to, -1)
			if to >= 0 && parents[to] == 0 {
				free = append(free, to)
			}
		}
	}
	if len(free) < len(t.Forks) {
		graph.Failf("a tree has a cycle")
	}
	for _, votes := range t.Leaves {
		for _, vote := range votes {
			if vote.Target < 0 || vote.Target >= t.Targets {
				graph.Failf("a leaf is for target %d, but there are %d", vote.Target, t.Targets)
			}
		}
	}
}

// rangeOf returns the first range that a fork tests, and adds any others.
func (f *forest) rangeOf(fork Fork) ordinalRange {
	column, _ := slices.BinarySearch(f.columns, fork.Feature)
	r := ordinalRange{column: int32(column), next: [2]int32{int32(fork.False), int32(fork.True)}}
	if at := ordinal(fork.Threshold); fork.Test < Exactly && at != 0 {
		bottom, top := uint64(1), uint64(math.MaxUint64)
		if fork.MissingHolds {
			bottom, top = 0, 0
		}
		bounds := [...][2]uint64{
			AtMost: {bottom, at}, Below: {bottom, at - 1}, AtLeast: {at, top}, Above: {at + 1, top},
		}[fork.Test]
		r.low, r.span = bounds[0], bounds[1]-bounds[0]
		return r
	}
	var members []uint64
	for _, x := range generic.Pick(fork.Test == OneOf, fork.Members, []float64{fork.Threshold}) {
		if x == x {
			members = append(members, ordinal(x))
		}
	}
	if fork.Test == OtherThan {
		slices.Reverse(r.next[:])
	} else if fork.MissingHolds {
		members = append(members, 0)
	}
	slices.Sort(members)
	return f.search(r, slices.Compact(members))
}

// search makes r a binary search among sorted ordinals.
func (f *forest) search(r ordinalRange, members []uint64) ordinalRange {
	switch half := len(members) / 2; len(members) {
	case 0:
		r.next[1] = r.next[0]
	case 1:
		r.low = members[0]
	default:
		upper := f.search(r, members[half:])
		lower := f.search(r, members[:half])
		r.span = members[half] - 1
		r.next = [2]int32{int32(len(f.ranges)), int32(len(f.ranges) + 1)}
		f.ranges = append(f.ranges, upper, lower)
	}
	return r
}
