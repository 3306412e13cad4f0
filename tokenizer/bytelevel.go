package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// GPT-2 spells each byte as a visible character: itself in Latin-1 if that is
// visible, and otherwise the next free one from U+0100.
var byteRunes, runeBytes = func() (runes [256]rune, bytes map[rune]byte) {
	bytes = map[rune]byte{}
	free := rune(0x100)
	for b := range runes {
		runes[b] = rune(b)
		if b <= ' ' || 0x7F <= b && b <= 0xA0 || b == 0xAD {
			runes[b] = free
			free++
		}
		bytes[runes[b]] = byte(b)
	}
	return runes, bytes
}()

// spelledBytes is the size of the buffers that short words share.
const spelledBytes = 4 << 10

func newByteLevel(spec *stepSpec) preTokenizer {
	return func(p piece, emit sink) error {
		if orTrue(spec.AddPrefixSpace) && p.text[0] != ' ' {
			p = p.prepend(" ")
		}
		var spelled strings.Builder // only ever appended to, so the parts can share it
		for at := 0; at < len(p.text); {
			end := len(p.text)
			if orTrue(spec.UseRegex) {
				end = at + gpt2WordLength(p.text[at:])
			}
			if most := 2 * (end - at); most > spelled.Cap()-spelled.Len() {
				shared := min(2*(len(p.text)-at), spelledBytes)
				spelled.Reset()
				spelled.Grow(max(most, shared))
			}
			start := spelled.Len()
			for i := at; i < end; i++ {
				spelled.WriteRune(byteRunes[p.text[i]])
			}
			word := piece{text: spelled.String()[start:], first: p.first && at == 0}
			if p.origins != nil {
				word.origins = spelledOrigins(p.slice(at, end))
			}
			if err := emit(word); err != nil {
				return err
			}
			at = end
		}
		return nil
	}
}

func spelledOrigins(word piece) []origin {
	origins := make([]origin, 0, 2*len(word.text))
	for i, from := range word.origins {
		origins = appendCopies(origins, from, utf8.RuneLen(byteRunes[word.text[i]]))
	}
	return origins
}

// gpt2WordLength matches, in linear time, the pattern that ByteLevel implies:
//
//	's|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+
func gpt2WordLength(text string) int {
	if text[0] == '\'' {
		for _, ending := range [...]string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"} {
			if strings.HasPrefix(text, ending) {
				return len(ending)
			}
		}
	}
	rest := strings.TrimPrefix(text, " ")
	for _, class := range [...]func(rune) bool{unicode.IsLetter, unicode.IsNumber, isSymbol} {
		if n := runLength(rest, class); n > 0 {
			return len(text) - len(rest) + n
		}
	}
	n := runLength(text, unicode.IsSpace)
	if _, last := utf8.DecodeLastRuneInString(text[:n]); n < len(text) && n > last {
		return n - last
	}
	return n
}

func isSymbol(r rune) bool {
	return !unicode.IsSpace(r) && !unicode.IsLetter(r) && !unicode.IsNumber(r)
}

func decodeByteLevel(tokens []string) []string {
	var out []byte
	for _, token := range tokens {
		out = appendByteLevel(out, token)
	}
	return []string{repairUTF8(string(out))}
}

// appendByteLevel takes a token with a character outside the alphabet, as an added one may have, as it stands.
func appendByteLevel(out []byte, token string) []byte {
	start := len(out)
	for _, r := range token {
		b, ok := runeBytes[r]
		if !ok {
			return append(out[:start], token...)
		}
		out = append(out, b)
	}
	return out
}
