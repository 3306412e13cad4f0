package onnx

import (
	"math"
	"slices"

	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
	"github.com/skiff/skiff/tensor"
)

func init() {
	register("ai.onnx.ml",
		define("TreeEnsemble", 5, treeEnsemble),
		define("TreeEnsembleClassifier", 1, treeClassifier),
		define("TreeEnsembleRegressor", 1, treeRegressor),
	)
}

// numbers returns an attribute that is a list of floats or a tensor, or from
// opset 3 may be either.
func (n *node) numbers(name string) []float64 {
	if list := n.table(name, name+"_as_tensor"); list != nil {
		return graph.Values[float64](list.Data)
	}
	return nil
}

// column returns an attribute that must have some length.
func column[T any](name string, read func(string) []T, length int) []T {
	list := read(name)
	if len(list) != length {
		graph.Failf("attribute %q has %d elements, want %d", name, len(list), length)
	}
	return list
}

// forksOf returns the nodes without their tests and links.
func (n *node) forksOf(thresholds string) []ops.Fork {
	const missing = "nodes_missing_value_tracks_true"
	features := n.ints("nodes_featureids")
	forks := make([]ops.Fork, len(features))
	for i, threshold := range column(thresholds, n.numbers, len(forks)) {
		forks[i] = ops.Fork{Feature: features[i], Threshold: threshold}
	}
	if n.ints(missing) != nil {
		for i, holds := range column(missing, n.ints, len(forks)) {
			forks[i].MissingHolds = holds != 0
		}
	}
	return forks
}

func (n *node) forest(trees ops.Trees) value {
	return n.Op(ops.NewForest(trees), n.fractional(n.examples(n.in(0))))
}

func treeEnsemble(n *node) value {
	t := ops.Trees{Roots: n.ints("tree_roots"), Forks: n.forksOf("nodes_splits"), Targets: n.count("n_targets")}
	functions := []ops.Reduction{ops.Mean, ops.Sum, ops.Minimum, ops.Maximum}
	function := n.int("aggregate_function", 1)
	if function < 0 || function >= len(functions) {
		graph.Failf("aggregate_function is %d, want 0 to 3", function)
	}
	t.Fn = functions[function]
	links := func(side string) []int {
		ids := column("nodes_"+side+"nodeids", n.ints, len(t.Forks))
		leaves := column("nodes_"+side+"leafs", n.ints, len(t.Forks))
		for i, id := range ids {
			ids[i] = generic.Pick(leaves[i] != 0, ^checkIndex(id), checkIndex(id))
		}
		return ids
	}
	for _, root := range t.Roots {
		checkIndex(root)
	}
	yes := links("true")
	no := links("false")
	members := n.numbers("membership_values")
	for i, mode := range column("nodes_modes", n.numbers, len(t.Forks)) {
		fork := &t.Forks[i]
		if !(mode >= 0 && mode <= float64(ops.OneOf)) {
			graph.Failf("node %d has the mode %v, want 0 to 6", i, mode)
		}
		fork.Test = ops.Test(mode)
		fork.True = yes[i]
		fork.False = no[i]
		if fork.Test == ops.OneOf {
			end := slices.IndexFunc(members, math.IsNaN)
			if end < 0 {
				graph.Failf("membership_values has no set for node %d", i)
			}
			fork.Members, members = members[:end], members[end+1:]
		}
	}
	targets := n.ints("leaf_targetids")
	for i, weight := range column("leaf_weights", n.numbers, len(targets)) {
		t.Leaves = append(t.Leaves, []ops.Vote{{Target: targets[i], Weight: weight}})
	}
	return n.Cast(n.transformed(n.forest(t), transform(n.int("post_transform", 0))), n.in(0).DType)
}

func checkIndex(index int) int {
	if index < 0 {
		graph.Failf("a tree refers to node %d, which does not exist", index)
	}
	return index
}

var treeTests = map[string]ops.Test{
	"BRANCH_LEQ": ops.AtMost, "BRANCH_LT": ops.Below, "BRANCH_GTE": ops.AtLeast, "BRANCH_GT": ops.Above,
	"BRANCH_EQ": ops.Exactly, "BRANCH_NEQ": ops.OtherThan,
}

// numberedTrees reads the trees of the older operators, whose nodes go by a
// tree's number and their own. The names of the votes' attributes have a prefix.
func (n *node) numberedTrees(prefix string) (t ops.Trees) {
	nodes := n.forksOf("nodes_values")
	trees := column("nodes_treeids", n.ints, len(nodes))
	ids := column("nodes_nodeids", n.ints, len(nodes))
	yes := column("nodes_truenodeids", n.ints, len(nodes))
	no := column("nodes_falsenodeids", n.ints, len(nodes))
	modes := column("nodes_modes", func(name string) []string { return n.mustAttribute(name, onnxpb.AttrStrings).Strings }, len(nodes))
	links, forks := make(map[[2]int]int, len(nodes)), 0
	for i, mode := range modes {
		if mode == "LEAF" {
			links[[2]int{trees[i], ids[i]}] = ^len(t.Leaves)
			t.Leaves = append(t.Leaves, nil)
		} else {
			links[[2]int{trees[i], ids[i]}], forks = forks, forks+1
		}
		if len(links) <= i {
			graph.Failf("tree %d has node %d twice", trees[i], ids[i])
		}
	}
	link := func(tree, id int) int {
		to, ok := links[[2]int{tree, id}]
		if !ok {
			graph.Failf("tree %d has no node %d", tree, id)
		}
		return to
	}
	children := make(map[int]bool, len(nodes))
	for i, fork := range nodes {
		if test, known := treeTests[modes[i]]; known {
			fork.Test, fork.True, fork.False = test, link(trees[i], yes[i]), link(trees[i], no[i])
			t.Forks, children[fork.True], children[fork.False] = append(t.Forks, fork), true, true
		} else if modes[i] != "LEAF" {
			graph.Failf("node %d of tree %d has the unknown mode %q", ids[i], trees[i], modes[i])
		}
	}
	rooted := map[int]bool{}
	for i, tree := range trees {
		if root := link(tree, ids[i]); !rooted[tree] && !children[root] {
			t.Roots, rooted[tree] = append(t.Roots, root), true
		}
	}
	targets := n.ints(prefix + "ids")
	trees = column(prefix+"treeids", n.ints, len(targets))
	ids = column(prefix+"nodeids", n.ints, len(targets))
	for i, weight := range column(prefix+"weights", n.numbers, len(targets)) {
		if leaf := ^link(trees[i], ids[i]); leaf >= 0 { // old exporters gave forks weights too
			t.Leaves[leaf] = append(t.Leaves[leaf], ops.Vote{Target: targets[i], Weight: weight})
		}
	}
	return t
}

// aboveBase returns the scores of some trees, plus a base for each target.
func (n *node) aboveBase(t ops.Trees, base []float64) value {
	scores := n.forest(t)
	if len(base) > 0 {
		if len(base) != t.Targets && len(base) != 1 {
			graph.Failf("there are %d base values for %d targets", len(base), t.Targets)
		}
		scores = n.Add(scores, ops.Filled(scores.DType, base, len(base)))
	}
	return scores
}

func treeRegressor(n *node) value {
	t := n.numberedTrees("target_")
	t.Targets = n.count("n_targets")
	t.Fn = choice(n, "aggregate_function", "SUM", map[string]ops.Reduction{
		"SUM": ops.Sum, "AVERAGE": ops.Mean, "MIN": ops.Minimum, "MAX": ops.Maximum,
	})
	return n.Cast(n.transformed(n.aboveBase(t, n.numbers("base_values")), n.postTransform()), tensor.Float32)
}

func treeClassifier(n *node) []value {
	t := n.numberedTrees("class_")
	base := n.numbers("base_values")
	by := n.postTransform()
	t.Targets = n.mustTable("classlabels_int64s", "classlabels_strings").Data.Size()
	var scores value
	if voted := slices.Compact(n.ints("class_ids")); t.Targets != 2 || len(voted) != 1 {
		scores = n.aboveBase(t, base)
	} else {
		// The one score that there is stands for the second class, whatever its id.
		t.Targets = min(max(voted[0], 0), 1) + 1
		if len(base) == 2 {
			base = base[:t.Targets]
		}
		negative := slices.ContainsFunc(n.numbers("class_weights"), func(weight float64) bool { return weight < 0 })
		scores = n.bothSides(n.Slice(n.aboveBase(t, base), 1, -1, toEnd), generic.Pick(negative || by == byLogistic, 0.0, 1))
	}
	return []value{n.winner(scores), n.Cast(n.transformed(scores, by), tensor.Float32)}
}
