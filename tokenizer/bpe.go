package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// bpe starts from characters and joins neighbours, in the order of the file's merges.
type bpe struct {
	vocabulary     vocabulary
	merges         map[[2]int32]merge
	prefix, suffix string // on each character but the first, and on the last
	bytes          byteTokens
	unknown        int32
	dropUnknown    bool
	fuseUnknown    bool
	wholeWords     bool // a word that is a token needs no merges
	longestToken   int  // in bytes, and so the most symbols that become one
}

type merge struct{ rank, id int32 }

func newBPE(spec *modelSpec) (model, vocabulary, error) {
	if spec.Dropout != 0 {
		return nil, nil, fmt.Errorf("dropout is %w", errUnsupported)
	}
	v, err := readVocabulary(spec.Vocab)
	if err != nil {
		return nil, nil, err
	}
	pairs, err := readMerges(spec.Merges)
	if err != nil {
		return nil, nil, fmt.Errorf("merges: %w", err)
	}
	m := newUnmergedBPE(spec, v, len(pairs))
	if max(len(m.prefix), len(m.suffix)) > maxInsertBytes {
		return nil, nil, fmt.Errorf("the prefix or suffix is longer than %d bytes", maxInsertBytes)
	}
	for rank, pair := range pairs {
		if len(pair) != 2 {
			return nil, nil, fmt.Errorf("merge %d has %d tokens, want 2", rank+1, len(pair))
		}
		if !m.addMerge(rank, pair[0], pair[1]) {
			return nil, nil, fmt.Errorf("merge %.40q needs a token that is not in the vocabulary", pair)
		}
	}
	return m, v, nil
}

// newUnmergedBPE takes a spec's options, and makes room for a number of merges.
func newUnmergedBPE(spec *modelSpec, v vocabulary, merges int) *bpe {
	m := &bpe{
		vocabulary:  v,
		merges:      make(map[[2]int32]merge, merges),
		suffix:      spec.Suffix,
		bytes:       v.byteTokens(spec.ByteFallback),
		unknown:     v.unknown(spec.UnknownToken),
		dropUnknown: spec.UnknownToken == nil,
		fuseUnknown: spec.FuseUnknown,
		wholeWords:  spec.IgnoreMerges,
	}
	if spec.Prefix != nil {
		m.prefix = *spec.Prefix
	}
	m.longestToken = 1
	for token := range v {
		m.longestToken = max(m.longestToken, len(token))
	}
	return m
}

// addMerge reports whether both tokens, and what they join into, are in the vocabulary.
func (m *bpe) addMerge(rank int, left, right string) bool {
	pair := [2]int32{m.vocabulary.id(left), m.vocabulary.id(right)}
	if pair[0] == noID || pair[1] == noID {
		return false
	}
	joined := m.vocabulary.id(left + strings.TrimPrefix(right, m.prefix))
	if joined == noID {
		return false
	}
	m.merges[pair] = merge{int32(rank), joined}
	return true
}

// readMerges accepts both ["a b"] and the newer [["a", "b"]].
func readMerges(raw json.RawMessage) (pairs [][]string, err error) {
	if raw == nil {
		return nil, errors.New("missing")
	}
	if bytes.HasPrefix(bytes.TrimSpace(raw[1:]), []byte("[")) {
		err = json.Unmarshal(raw, &pairs)
		return pairs, err
	}
	var lines []string
	err = json.Unmarshal(raw, &lines)
	for _, line := range lines {
		if !strings.HasPrefix(line, "#version") {
			pairs = append(pairs, strings.Split(line, " "))
		}
	}
	return pairs, err
}

// A symbol is a token in a linked list. A merge keeps the left one, and sets the right one's id to noID.
type symbol struct {
	id, previous, next int32
	size               int32 // of the text that it spelled before any merge
}

func (m *bpe) encode(w *workspace, word string) error {
	if m.wholeWords {
		if id, ok := m.vocabulary[word]; ok {
			w.add(id, 0, len(word))
			return nil
		}
	}
	if err := m.spell(w, word); err != nil {
		return err
	}
	m.mergeAll(w)
	for _, s := range w.symbols {
		if s.id != noID {
			w.ids = append(w.ids, int64(s.id))
		}
	}
	if w.locates {
		w.locateSymbols()
	}
	return nil
}

// A gap is a character of a word that was dropped, since it has no token.
type gap struct {
	next int32 // the index of the symbol after it
	size int32 // in bytes
}

// locateSymbols lays the tokens end to end, and steps over the gaps. The tokenizers library forgets those.
func (w *workspace) locateSymbols() {
	at := 0
	gaps := w.gaps
	for i, s := range w.symbols {
		for len(gaps) > 0 && int(gaps[0].next) == i {
			at += int(gaps[0].size)
			gaps = gaps[1:]
		}
		if s.id != noID {
			w.locations = append(w.locations, location{Span: Span{Start: at}})
		}
		at += int(s.size)
		w.locations[len(w.locations)-1].End = at
	}
}

// spell fills w.symbols with the tokens of a word's characters.
func (m *bpe) spell(w *workspace, word string) error {
	most := math.MaxInt // symbols, past which even the longest tokens would be too many
	if w.refuses && w.enough < math.MaxInt/m.longestToken {
		most = w.enough * m.longestToken
	}
	w.symbols = slices.Grow(w.symbols[:0], min(len(word), most))
	w.gaps = w.gaps[:0]
	add := func(id int32, size int) {
		at := int32(len(w.symbols))
		w.symbols = append(w.symbols, symbol{id, at - 1, at + 1, int32(size)})
	}
	pendingUnknown := 0 // bytes
	for start, r := range word {
		if len(w.symbols) > most {
			return errEnough
		}
		end := start + utf8.RuneLen(r)
		token := word[start:end]
		if start > 0 && m.prefix != "" {
			token = m.prefix + token
		}
		if end == len(word) {
			token += m.suffix
		}
		id, known := m.vocabulary[token]
		switch {
		case known:
			if pendingUnknown > 0 {
				add(m.unknown, pendingUnknown)
			}
			add(id, end-start)
			pendingUnknown = 0
		case m.bytes.cover(token):
			for i := range len(token) {
				add(m.bytes[token[i]], 1)
			}
		case m.dropUnknown:
			if w.locates {
				w.gaps = append(w.gaps, gap{next: int32(len(w.symbols)), size: int32(end - start)})
			}
		case m.unknown == noID:
			return errNoUnknown(token)
		default:
			if pendingUnknown > 0 && !m.fuseUnknown {
				add(m.unknown, pendingUnknown)
				pendingUnknown = 0
			}
			pendingUnknown += end - start
		}
	}
	if pendingUnknown > 0 {
		add(m.unknown, pendingUnknown)
	}
	return nil
}

func (m *bpe) mergeAll(w *workspace) {
	symbols := w.symbols
	end := int32(len(symbols))
	mergeAt := func(at int32) (merge, bool) {
		if at < 0 || symbols[at].next == end {
			return merge{}, false
		}
		next := symbols[at].next
		found, ok := m.merges[[2]int32{symbols[at].id, symbols[next].id}]
		return found, ok
	}
	offer := func(at int32) {
		if found, ok := mergeAt(at); ok {
			w.queue.push(found.rank, at)
		}
	}
	w.queue = slices.Grow(w.queue, len(symbols))
	for at := range end {
		offer(at)
	}
	for len(w.queue) > 0 {
		rank, at := w.queue.pop()
		found, ok := mergeAt(at)
		if !ok || found.rank != rank {
			continue // an earlier merge took one of the two
		}
		left := &symbols[at]
		right := &symbols[left.next]
		left.id = found.id
		left.next = right.next
		right.id = noID
		if left.next != end {
			symbols[left.next].previous = at
		}
		offer(left.previous)
		offer(at)
	}
}

// A mergeQueue is a binary heap of rank<<32 | position. container/heap would allocate for each entry.
type mergeQueue []int64

func (q *mergeQueue) push(rank, at int32) {
	*q = append(*q, int64(rank)<<32|int64(at))
	h := *q
	for i := len(h) - 1; i > 0; {
		parent := (i - 1) / 2
		if h[parent] <= h[i] {
			break
		}
		h[i], h[parent] = h[parent], h[i]
		i = parent
	}
}

func (q *mergeQueue) pop() (rank, at int32) {
	h := *q
	last := len(h) - 1
	top := h[0]
	h[0] = h[last]
	*q = h[:last]
	for i := 0; 2*i+1 < last; {
		child := 2*i + 1
		if child+1 < last && h[child+1] < h[child] {
			child++
		}
		if h[i] <= h[child] {
			break
		}
		h[i], h[child] = h[child], h[i]
		i = child
	}
	return int32(top >> 32), int32(top)
}
