package tokenizer

import (
	"bytes"
	"maps"
	"slices"
)

// A trie finds the tokens that start a text. Nodes are numbered breadth first,
// so the children of node n are those from children[n] up to children[n+1].
type trie struct {
	labels   []byte  // the byte that leads to each node
	ids      []int32 // the token that ends at each node, or noID
	children []int32
	fromRoot [256]int32 // the widest node gets a table
}

const (
	trieRoot = 0
	noNode   = -1
)

func newTrie(v vocabulary) *trie {
	tokens := slices.Sorted(maps.Keys(v))
	t := &trie{labels: []byte{0}}
	// A node stands for tokens[low:high], which share their first depth bytes.
	type group struct{ low, high, depth int }
	for queue := []group{{0, len(tokens), 0}}; len(queue) > 0; queue = queue[1:] {
		g := queue[0]
		id := int32(noID)
		if g.low < g.high && len(tokens[g.low]) == g.depth {
			id = v[tokens[g.low]]
			g.low++
		}
		t.ids = append(t.ids, id)
		t.children = append(t.children, int32(len(t.labels)))
		for g.low < g.high {
			label := tokens[g.low][g.depth]
			end := g.low + 1
			for end < g.high && tokens[end][g.depth] == label {
				end++
			}
			t.labels = append(t.labels, label)
			queue = append(queue, group{g.low, end, g.depth + 1})
			g.low = end
		}
	}
	t.children = append(t.children, int32(len(t.labels)))
	for b := range t.fromRoot {
		t.fromRoot[b] = t.search(trieRoot, byte(b))
	}
	return t
}

func (t *trie) search(node int32, label byte) int32 {
	first := t.children[node]
	if i := bytes.IndexByte(t.labels[first:t.children[node+1]], label); i >= 0 {
		return first + int32(i)
	}
	return noNode
}

func (t *trie) child(node int32, label byte) int32 {
	if node == trieRoot {
		return t.fromRoot[label]
	}
	return t.search(node, label)
}

// walk returns the node that prefix leads to, or noNode.
func (t *trie) walk(prefix string) int32 {
	node := int32(trieRoot)
	for i := 0; i < len(prefix) && node != noNode; i++ {
		node = t.child(node, prefix[i])
	}
	return node
}

// longest finds the longest token under node that starts text. Its length is 0 if there is none.
func (t *trie) longest(node int32, text string) (id int32, length int) {
	for i := 0; i < len(text) && node != noNode; i++ {
		node = t.child(node, text[i])
		if node != noNode && t.ids[node] != noID {
			id, length = t.ids[node], i+1
		}
	}
	return id, length
}
