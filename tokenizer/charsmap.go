package tokenizer

import (
	"encoding/binary"
	"errors"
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
		return func(text string) (string, error) { return text, nil }, nil
	}
	if len(data) < 4 {
		return nil, errCharsmap
	}
	size := binary.LittleEndian.Uint32(data)
	data = data[4:]
	if size == 0 || size%4 != 0 || int64(size) > int64(len(data)) || !utf8.Valid(data[size:]) {
		return nil, errCharsmap
	}
	m := &charsmap{units: make([]uint32, size/4), replacements: string(data[size:])}
	for i := range m.units {
		m.units[i] = binary.LittleEndian.Uint32(data[4*i:])
	}
	for replacement := range strings.SplitSeq(m.replacements, "\x00") {
		if len(replacement) > maxInsertBytes {
			return nil, errCharsmap
		}
	}
	return m.normalize, nil
}

// normalize follows the tokenizers library rather than SentencePiece: a
// grapheme of under 6 bytes is replaced whole, by the rule for its shortest
// prefix, and any other goes character by character.
func (m *charsmap) normalize(text string) (string, error) {
	var out strings.Builder
	out.Grow(len(text))
	for clusters := graphemes.FromString(text); clusters.Next(); {
		if err := checkGrowth(len(text), out.Len()); err != nil {
			return "", err
		}
		cluster := clusters.Value()
		if len(cluster) < 6 {
			replacement, ok := m.lookUp(cluster)
			if ok || len(cluster) == 1 {
				out.WriteString(replacement)
				continue
			}
		}
		for at, r := range cluster {
			replacement, _ := m.lookUp(cluster[at : at+utf8.RuneLen(r)])
			out.WriteString(replacement)
		}
	}
	if !utf8.ValidString(out.String()) { // a leaf pointed into the middle of a character
		return "", errCharsmap
	}
	return out.String(), nil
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
