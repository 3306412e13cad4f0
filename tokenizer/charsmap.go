package tokenizer

import (
	"encoding/binary"
	"errors"
	"iter"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/graphemes"
)

// A charsmap is SentencePiece's compiled normalisation table. On disk it is the
// size of a Darts double-array trie, the trie, and the NUL-terminated
// replacements that its leaves point at.
type charsmap struct {
	units        []uint32
	replacements string
}

var errCharsmap = errors.New("precompiled_charsmap is damaged")

func newCharsmap(data []byte) (normalizer, error) {
	if len(data) == 0 {
		return stripping(false, false), nil // which changes nothing
	}
	if len(data) < 4 {
		return normalizer{}, errCharsmap
	}
	size := binary.LittleEndian.Uint32(data)
	data = data[4:]
	if size == 0 || size%4 != 0 || int64(size) > int64(len(data)) || !utf8.Valid(data[size:]) {
		return normalizer{}, errCharsmap
	}
	m := &charsmap{units: make([]uint32, size/4), replacements: string(data[size:])}
	for i := range m.units {
		m.units[i] = binary.LittleEndian.Uint32(data[4*i:])
	}
	for replacement := range strings.SplitSeq(m.replacements, "\x00") {
		if len(replacement) > maxInsertBytes {
			return normalizer{}, errCharsmap
		}
	}
	return normalizer{m.normalize, m.trace}, nil
}

func (m *charsmap) normalize(text string) (string, error) {
	var out strings.Builder
	out.Grow(len(text))
	for _, replacement := range m.replace(text) {
		if err := checkGrowth(len(text), out.Len()); err != nil {
			return "", err
		}
		out.WriteString(replacement)
	}
	if !utf8.ValidString(out.String()) { // a leaf pointed into the middle of a character
		return "", errCharsmap
	}
	return out.String(), nil
}

// replace yields each part of a text with its replacement. It follows the tokenizers
// library rather than SentencePiece: a grapheme of under 6 bytes is replaced whole,
// by the rule for its shortest prefix, and any other goes character by character.
func (m *charsmap) replace(text string) iter.Seq2[string, string] {
	return func(yield func(part, replacement string) bool) {
		for clusters := graphemes.FromString(text); clusters.Next(); {
			cluster := clusters.Value()
			if len(cluster) < 6 {
				replacement, ok := m.lookUp(cluster)
				if ok || len(cluster) == 1 {
					if !yield(cluster, replacement) {
						return
					}
					continue
				}
			}
			for at, r := range cluster {
				part := cluster[at : at+utf8.RuneLen(r)]
				replacement, _ := m.lookUp(part)
				if !yield(part, replacement) {
					return
				}
			}
		}
	}
}

// trace pairs the characters of a part with those of its replacement. Any that are left of the part go to the
// last character so far. At the start there is none, so they are skipped. The tokenizers library loses count there.
func (m *charsmap) trace(text string, origins []origin, result string) ([]origin, error) {
	edits := make([]edit, 0, len(result))
	skipped := 0 // bytes
	for part, replacement := range m.replace(text) {
		if !utf8.ValidString(replacement) {
			return nil, errCharsmap
		}
		left := int32(utf8.RuneCountInString(part))
		for _, r := range replacement {
			replaces := min(left, 1)
			edits = append(edits, edit{int32(utf8.RuneLen(r)), replaces})
			left -= replaces
		}
		if len(edits) > 0 {
			edits[len(edits)-1].replaces += left
		} else {
			skipped += len(part)
		}
	}
	return traceEdits(text[skipped:], origins[skipped:], edits), nil
}

// lookUp returns the replacement for the shortest prefix of key that has one, or else key.
func (m *charsmap) lookUp(key string) (string, bool) {
	const (
		valueFlag = 1 << 31 // the unit is a leaf's value, and matches no label
		wideFlag  = 1 << 9  // the offset counts blocks of 256
		leafFlag  = 1 << 8
	)
	offset := func(unit uint32) uint32 { return unit >> 10 << (unit & wideFlag >> 6) }
	size := uint32(len(m.units))
	at := offset(m.units[0])
	for i := 0; i < len(key) && key[i] != 0; i++ {
		at ^= uint32(key[i])
		if at >= size || m.units[at]&(valueFlag|0xFF) != uint32(key[i]) {
			break
		}
		unit := m.units[at]
		at ^= offset(unit)
		if unit&leafFlag != 0 && at < size {
			start := min(int(m.units[at]&^valueFlag), len(m.replacements))
			replacement, _, _ := strings.Cut(m.replacements[start:], "\x00")
			return replacement, true
		}
	}
	return key, false
}
