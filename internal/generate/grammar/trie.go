package grammar

import (
	"bytes"
	"cmp"
	"slices"
)

// A trie holds tokens by their bytes. The children of a node lie together, and so do the ids below it.
type trie struct {
	nodes []node
	ids   []int32
}

type node struct {
	firstChild int32
	// The ids below the node are those from firstID to endID. Those before firstLonger end at it.
	firstID, firstLonger, endID int32
	// longest is the size in bytes of the longest token below it.
	longest    int32
	childCount uint16
	label      byte
}

func (n *node) isLeaf() bool { return n.childCount == 0 }

func (t *trie) root() *node              { return &t.nodes[0] }
func (t *trie) children(n *node) []node  { return t.nodes[n.firstChild:][:n.childCount] }
func (t *trie) endingAt(n *node) []int32 { return t.ids[n.firstID:n.firstLonger] }
func (t *trie) below(n *node) []int32    { return t.ids[n.firstID:n.endID] }

// child returns nil if no token goes on with the byte.
func (t *trie) child(n *node, b byte) *node {
	children := t.children(n)
	i, found := slices.BinarySearchFunc(children, b, func(n node, b byte) int { return cmp.Compare(n.label, b) })
	if !found {
		return nil
	}
	return &children[i]
}

func sortByBytes(ids []int32, keys [][]byte) {
	slices.SortFunc(ids, func(a, b int32) int { return bytes.Compare(keys[a], keys[b]) })
}

// newTrie takes ids that are sorted by their keys.
func newTrie(ids []int32, keys [][]byte) *trie {
	t := &trie{nodes: []node{{endID: int32(len(ids))}}, ids: ids}
	t.branch(0, 0, keys)
	t.nodes = slices.Clone(t.nodes) // gives back the spare room
	return t
}

// branch makes all the nodes below one that knows its range of ids.
func (t *trie) branch(index int32, depth int, keys [][]byte) {
	n := t.nodes[index]
	n.firstLonger = n.firstID
	for n.firstLonger < n.endID && len(keys[t.ids[n.firstLonger]]) == depth {
		n.firstLonger++
	}
	n.firstChild = int32(len(t.nodes))
	for i := n.firstLonger; i < n.endID; i++ {
		label := keys[t.ids[i]][depth]
		if n.childCount == 0 || t.nodes[len(t.nodes)-1].label != label {
			t.nodes = append(t.nodes, node{label: label, firstID: i})
			n.childCount++
		}
		t.nodes[len(t.nodes)-1].endID = i + 1
	}
	n.longest = int32(depth)
	for i := range int32(n.childCount) {
		t.branch(n.firstChild+i, depth+1, keys)
		n.longest = max(n.longest, t.nodes[n.firstChild+i].longest)
	}
	t.nodes[index] = n
}
