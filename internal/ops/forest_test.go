package ops_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// stump returns a tree that gives 1 if the test of a fork holds, and -1 if not.
func stump(fork ops.Fork) ops.Trees {
	fork.True = ^0
	fork.False = ^1
	leaves := [][]ops.Vote{{{Weight: 1}}, {{Weight: -1}}}
	return ops.Trees{Roots: []int{0}, Forks: []ops.Fork{fork}, Leaves: leaves, Targets: 1}
}

var _ = table(func() []testCase {
	column := func(values ...float64) array { return f32(values...).as(len(values), 1) }
	fork := func(f ops.Fork) ops.Forest { return ops.NewForest(stump(f)) }
	test := func(t ops.Test, missingHolds bool) ops.Forest {
		return fork(ops.Fork{Test: t, Threshold: -2, Members: []float64{inf, -3, 7, -1}, MissingHolds: missingHolds})
	}
	x := in{column(-inf, -3, -2, -1, inf, nan)}
	// One tree has two levels, and the other is a leaf. No leaf votes for the last target.
	pair := func(fn ops.Reduction) ops.Forest {
		return ops.NewForest(ops.Trees{
			Roots: []int{0, ^3}, Targets: 3, Fn: fn,
			Forks:  []ops.Fork{{Feature: 2, True: ^0, False: 1}, {Feature: 0, True: ^1, False: ^2}},
			Leaves: [][]ops.Vote{{{Weight: 1}}, {{Weight: 6}, {Target: 1, Weight: -8}}, {}, {{Weight: 4}}},
		})
	}
	rows := in{f64(1, 9, 0, 0, 9, 1, 1, 9, 1).as(3, 3)}
	// These fill several blocks of rows, and several groups of trees.
	many := stump(ops.Fork{Threshold: 99})
	many.Roots = make([]int, 20)
	manyScores := slices.Concat(slices.Repeat([]float64{20}, 100), slices.Repeat([]float64{-20}, 50))
	return []testCase{
		gives(test(ops.AtMost, false), x, column(1, 1, 1, -1, -1, -1)),
		gives(test(ops.AtMost, true), x, column(1, 1, 1, -1, -1, 1)),
		gives(test(ops.Below, false), x, column(1, 1, -1, -1, -1, -1)),
		gives(test(ops.AtLeast, false), x, column(-1, -1, 1, 1, 1, -1)),
		gives(test(ops.Above, false), x, column(-1, -1, -1, 1, 1, -1)),
		gives(test(ops.Above, true), x, column(-1, -1, -1, 1, 1, 1)),
		gives(test(ops.Exactly, false), x, column(-1, -1, 1, -1, -1, -1)),
		gives(test(ops.Exactly, true), x, column(-1, -1, 1, -1, -1, 1)),
		gives(test(ops.OtherThan, false), x, column(1, 1, -1, 1, 1, 1)),
		gives(test(ops.OneOf, false), x, column(-1, 1, -1, 1, 1, -1)),
		gives(test(ops.OneOf, true), x, column(-1, 1, -1, 1, 1, 1)),
		gives(fork(ops.Fork{Test: ops.Below}), in{column(math.Copysign(0, -1), -1e-40)}, column(-1, 1)),
		gives(fork(ops.Fork{Threshold: nan}), in{column(0, nan)}, column(-1, -1)),
		gives(pair(ops.Sum), rows, f64(5, 0, 0, 10, -8, 0, 4, 0, 0).as(3, 3)),
		gives(pair(ops.Mean), rows, f64(2.5, 0, 0, 5, -4, 0, 2, 0, 0).as(3, 3)),
		gives(pair(ops.Maximum), rows, f64(4, 0, 0, 6, -8, 0, 4, 0, 0).as(3, 3)),
		gives(pair(ops.Minimum), rows, f64(1, 0, 0, 4, -8, 0, 4, 0, 0).as(3, 3)),
		gives(pair(ops.Sum), in{ramp(0, 4)}, ramp(0, 3)),
		gives(ops.NewForest(many), in{ramp(150, 1)}, column(manyScores...)),
		refuses(pair(ops.Sum), in{ramp(1, 2)}, "want rows of at least 3 features"),
		refuses(pair(ops.Sum), in{ramp(3)}, "want rows of at least 3 features"),
		refuses(pair(ops.Sum), in{i32(1, 2, 3).as(1, 3)}, "the features are int32, want float32 or float64"),
	}
})

func TestNewForestRefusesBrokenTrees(t *testing.T) {
	for message, damage := range map[string]func(*ops.Trees){
		"node 1, which does not exist":  func(trees *ops.Trees) { trees.Roots[0] = 1 },
		"leaf 2, which does not exist":  func(trees *ops.Trees) { trees.Forks[0].True = ^2 },
		"a tree has a cycle":            func(trees *ops.Trees) { trees.Forks[0].False = 0 },
		"tests feature -1":              func(trees *ops.Trees) { trees.Forks[0].Feature = -1 },
		"for target 1, but there are 1": func(trees *ops.Trees) { trees.Leaves[0][0].Target = 1 },
	} {
		trees := stump(ops.Fork{})
		damage(&trees)
		err := graph.Try(func() { ops.NewForest(trees) })
		if err == nil || !strings.Contains(err.Error(), message) {
			t.Errorf("got the error %v, want one with %q", err, message)
		}
	}
}
