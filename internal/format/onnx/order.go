package onnx

import (
	"github.com/skiff/skiff/internal/format/onnxpb"
	"github.com/skiff/skiff/internal/graph"
)

// given is the producer of a value that no node makes.
const given = -1

// producersOf maps each name that g defines to the index of its node.
func producersOf(g *onnxpb.Graph) map[string]int {
	producers := map[string]int{"": given}
	for _, info := range g.Inputs {
		producers[info.Name] = given
	}
	for _, t := range g.Initializers {
		producers[t.Name] = given
	}
	for _, t := range g.SparseInitializers {
		producers[t.Values.Name] = given
	}
	for i, n := range g.Nodes {
		for _, name := range n.Outputs {
			if name == "" {
				continue
			}
			if _, taken := producers[name]; taken {
				graph.Failf("%s: the value %q is defined twice", originOf(n), name)
			}
			producers[name] = i
		}
	}
	return producers
}

// sortNodes puts each node after those that make the names it needs, and
// otherwise keeps the file's order. It also returns the names that g uses but
// does not define.
func sortNodes(g *onnxpb.Graph, needs [][]string) (sorted []*onnxpb.Node, free []string) {
	producers := producersOf(g)
	producerOf := func(name string) int {
		if _, ok := producers[name]; !ok {
			producers[name] = given
			free = append(free, name)
		}
		return producers[name]
	}
	entered := make([]bool, len(g.Nodes))
	done := make([]bool, len(g.Nodes))
	var path []int
	for root := range g.Nodes {
		if !done[root] {
			path = append(path, root)
		}
		for len(path) > 0 {
			at := path[len(path)-1]
			entered[at] = true
			if len(needs[at]) == 0 {
				done[at] = true
				path = path[:len(path)-1]
				sorted = append(sorted, g.Nodes[at])
				continue
			}
			name := needs[at][0]
			needs[at] = needs[at][1:]
			if next := producerOf(name); next != given && !done[next] {
				if entered[next] {
					graph.Failf("%s: the graph has a cycle through the value %q", originOf(g.Nodes[at]), name)
				}
				path = append(path, next)
			}
		}
	}
	for _, info := range g.Outputs {
		producerOf(info.Name)
	}
	return sorted, free
}
