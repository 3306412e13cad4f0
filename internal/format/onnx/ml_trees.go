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
	forest := ops.NewForest(trees)
	rows := n.examples(n.in(0))
	return n.Op(forest, n.fractional(rows))
}

func treeEnsemble(n *node) value {
	t := ops.Trees{Roots: n.ints("tree_roots"), Forks: n.forksOf("nodes_splits"), Targets: n.count("n_targets")}
	functions := []ops.Reduction{ops.Mean, ops.Sum, ops.Minimum, ops.Maximum}
	function := n.int("aggregate_function", 1)
	if function < 0 || function >= len(functions) {
		graph.Failf("aggregate_function is %d, want 0 to 3", function)
	}
	t.Fn = functions[function]
	for _, root := range t.Roots {
		checkIndex(root)
	}
	n.completeForks(t.Forks)
	targets := n.ints("leaf_targetids")
	for i, weight := range column("leaf_weights", n.numbers, len(targets)) {
		t.Leaves = append(t.Leaves, []ops.Vote{{Target: targets[i], Weight: weight}})
	}
	scores := n.forest(t)
	by := transform(n.int("post_transform", 0))
	return n.Cast(n.transformed(scores, by), n.in(0).DType)
}

// completeForks gives the forks of a TreeEnsemble their tests and links.
func (n *node) completeForks(forks []ops.Fork) {
	links := func(side string) []int {
		ids := column("nodes_"+side+"nodeids", n.ints, len(forks))
		leaves := column("nodes_"+side+"leafs", n.ints, len(forks))
		for i, id := range ids {
			checkIndex(id)
			ids[i] = generic.Pick(leaves[i] != 0, ^id, id)
		}
		return ids
	}
	yes := links("true")
	no := links("false")
	members := n.numbers("membership_values")
	for i, mode := range column("nodes_modes", n.numbers, len(forks)) {
		fork := &forks[i]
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
			fork.Members = members[:end]
			members = members[end+1:]
		}
	}
}

func checkIndex(index int) {
	if index < 0 {
		graph.Failf("a tree refers to node %d, which does not exist", index)
	}
}

var treeTests = map[string]ops.Test{
	"BRANCH_LEQ": ops.AtMost, "BRANCH_LT": ops.Below, "BRANCH_GTE": ops.AtLeast, "BRANCH_GT": ops.Above,
	"BRANCH_EQ": ops.Exactly, "BRANCH_NEQ": ops.OtherThan,
}

// treeLinks maps a tree's number and a node's to the index of a fork, or the complement of that of a leaf.
type treeLinks map[[2]int]int

func linksOf(trees, ids []int, modes []string) (links treeLinks, leaves int) {
	links = make(treeLinks, len(modes))
	forks := 0
	for i, mode := range modes {
		key := [2]int{trees[i], ids[i]}
		if mode == "LEAF" {
			links[key] = ^leaves
			leaves++
		} else {
			links[key] = forks
			forks++
		}
		if len(links) <= i {
			graph.Failf("tree %d has node %d twice", trees[i], ids[i])
		}
	}
	return links, leaves
}

func (l treeLinks) to(tree, id int) int {
	link, ok := l[[2]int{tree, id}]
	if !ok {
		graph.Failf("tree %d has no node %d", tree, id)
	}
	return link
}

// numberedTrees reads the trees of the older operators, whose nodes go by a
// tree's number and their own. The names of the votes' attributes have a prefix.
func (n *node) numberedTrees(prefix string) (t ops.Trees) {
	nodes := n.forksOf("nodes_values")
	trees := column("nodes_treeids", n.ints, len(nodes))
	ids := column("nodes_nodeids", n.ints, len(nodes))
	yes := column("nodes_truenodeids", n.ints, len(nodes))
	no := column("nodes_falsenodeids", n.ints, len(nodes))
	texts := func(name string) []string { return n.mustAttribute(name, onnxpb.AttrStrings).Strings }
	modes := column("nodes_modes", texts, len(nodes))
	links, leaves := linksOf(trees, ids, modes)
	children := make(map[int]bool, len(nodes))
	for i, fork := range nodes {
		if modes[i] == "LEAF" {
			continue
		}
		test, known := treeTests[modes[i]]
		if !known {
			graph.Failf("node %d of tree %d has the unknown mode %q", ids[i], trees[i], modes[i])
		}
		fork.Test = test
		fork.True = links.to(trees[i], yes[i])
		fork.False = links.to(trees[i], no[i])
		t.Forks = append(t.Forks, fork)
		children[fork.True] = true
		children[fork.False] = true
	}
	rooted := map[int]bool{}
	for i, tree := range trees {
		if root := links.to(tree, ids[i]); !rooted[tree] && !children[root] {
			t.Roots = append(t.Roots, root)
			rooted[tree] = true
		}
	}
	t.Leaves = n.votes(prefix, links, leaves)
	return t
}

// votes returns those of each leaf.
func (n *node) votes(prefix string, links treeLinks, leaves int) [][]ops.Vote {
	votes := make([][]ops.Vote, leaves)
	targets := n.ints(prefix + "ids")
	trees := column(prefix+"treeids", n.ints, len(targets))
	ids := column(prefix+"nodeids", n.ints, len(targets))
	for i, weight := range column(prefix+"weights", n.numbers, len(targets)) {
		if leaf := ^links.to(trees[i], ids[i]); leaf >= 0 { // old exporters gave forks weights too
			votes[leaf] = append(votes[leaf], ops.Vote{Target: targets[i], Weight: weight})
		}
	}
	return votes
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
	scores := n.aboveBase(t, n.numbers("base_values"))
	return n.Cast(n.transformed(scores, n.postTransform()), tensor.Float32)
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
		score := n.Slice(n.aboveBase(t, base), 1, -1, toEnd)
		isMargin := negative || by == byLogistic
		scores = n.bothSides(score, generic.Pick(isMargin, 0.0, 1))
	}
	return []value{n.winner(scores), n.Cast(n.transformed(scores, by), tensor.Float32)}
}
