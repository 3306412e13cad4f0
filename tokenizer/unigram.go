package tokenizer

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"unicode/utf8"
)

// unknownPenalty is how far SentencePiece scores an unknown character below the rarest token.
const unknownPenalty = 10

// unigram finds the tokens whose scores have the greatest sum, by Viterbi's method.
type unigram struct {
	vocabulary   vocabulary
	tokens       *trie
	scores       []float64
	bytes        byteTokens
	unknown      int32
	unknownScore float64
}

// A latticeNode is the best way found to a position in a word.
type latticeNode struct {
	score      float64
	id, length int32 // of the last token; length 0 means not reached
}

func newUnigram(spec *modelSpec) (model, vocabulary, error) {
	if spec.Vocab == nil {
		return nil, nil, errNoVocabulary
	}
	var entries [][2]any
	if err := json.Unmarshal(spec.Vocab, &entries); err != nil {
		return nil, nil, fmt.Errorf("vocab: %w", err)
	}
	v := make(vocabulary, len(entries))
	scores := make([]float64, len(entries))
	for id, entry := range entries {
		token, isText := entry[0].(string)
		score, isNumber := entry[1].(float64)
		if !isText || !isNumber {
			return nil, nil, fmt.Errorf("vocab entry %d is not a token and its score", id)
		}
		v[token] = int32(id)
		scores[id] = score
	}
	if err := v.check(); err != nil {
		return nil, nil, err
	}
	unknown := int32(noID)
	if spec.UnknownID != nil {
		unknown = *spec.UnknownID
		if unknown < 0 || int(unknown) >= len(entries) {
			return nil, nil, fmt.Errorf("unk_id %d is not in the vocabulary", unknown)
		}
	}
	return unigramOf(v, scores, unknown, spec.ByteFallback), v, nil
}

// unigramOf takes a score for each id.
func unigramOf(v vocabulary, scores []float64, unknown int32, byteFallback bool) *unigram {
	m := &unigram{vocabulary: v, tokens: newTrie(v), scores: scores, unknown: unknown, unknownScore: math.Inf(1)}
	m.bytes = v.byteTokens(byteFallback)
	for _, id := range v {
		m.unknownScore = min(m.unknownScore, scores[id]-unknownPenalty)
	}
	return m
}

func (m *unigram) encode(w *workspace, word string) error {
	w.lattice = append(w.lattice[:0], make([]latticeNode, len(word)+1)...)
	best := w.lattice
	offer := func(start, end int, id int32, score float64) {
		score += best[start].score
		if best[end].length == 0 || score > best[end].score {
			best[end] = latticeNode{score, id, int32(end - start)}
		}
	}
	for start, r := range word {
		runeEnd := start + utf8.RuneLen(r)
		spelled := false
		node := int32(trieRoot)
		for end := start + 1; end <= len(word); end++ {
			node = m.tokens.child(node, word[end-1])
			if node == noNode {
				break
			}
			if id := m.tokens.ids[node]; id != noID {
				offer(start, end, id, m.scores[id])
				spelled = spelled || end == runeEnd
			}
		}
		if !spelled {
			offer(start, runeEnd, m.unknown, m.unknownScore)
		}
	}
	return m.backtrack(w, word)
}

// backtrack appends the best path, where a run of unknown characters is one token.
func (m *unigram) backtrack(w *workspace, word string) error {
	best := w.lattice
	first := len(w.ids)
	for end := len(word); end > 0; {
		id := best[end].id
		start := end - int(best[end].length)
		if id == m.unknown {
			for start > 0 && best[start].id == m.unknown {
				start -= int(best[start].length)
			}
			id = m.vocabulary.id(word[start:end])
		}
		switch text := word[start:end]; {
		case id != noID:
			w.add(id, start, end)
		case m.bytes.cover(text):
			for i := len(text) - 1; i >= 0; i-- {
				w.add(m.bytes[text[i]], start, end)
			}
		default:
			if err := w.appendUnknown(m.unknown, text, start); err != nil {
				return err
			}
		}
		end = start
	}
	slices.Reverse(w.ids[first:])
	if w.locates {
		slices.Reverse(w.locations[first:])
	}
	return nil
}
