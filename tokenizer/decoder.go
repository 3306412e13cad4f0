package tokenizer

import (
	"cmp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// A decoder rewrites tokens, and may do so in place. The last one's are joined into the text.
type decoder func(tokens []string) ([]string, error)

func newDecoder(spec *stepSpec) (decoder, error) {
	switch spec.Type {
	case "ByteLevel":
		return func(tokens []string) ([]string, error) { return decodeByteLevel(tokens), nil }, nil
	case "ByteFallback":
		return func(tokens []string) ([]string, error) { return decodeByteTokens(tokens), nil }, nil
	case "Fuse":
		return func(tokens []string) ([]string, error) { return []string{strings.Join(tokens, "")}, nil }, nil
	case "Replace":
		return newReplaceDecoder(spec)
	case "WordPiece":
		return newWordPieceDecoder(spec), nil
	case "Metaspace":
		scheme, err := prependScheme(spec)
		return eachToken(func(token string, first, _ bool) string {
			if first && scheme != "never" {
				return strings.ReplaceAll(token, spec.Replacement, "")
			}
			return strings.ReplaceAll(token, spec.Replacement, " ")
		}), err
	case "BPEDecoder":
		suffix := cmp.Or(spec.Suffix, "</w>")
		return eachToken(func(token string, _, last bool) string {
			if last {
				return strings.ReplaceAll(token, suffix, "")
			}
			return strings.ReplaceAll(token, suffix, " ")
		}), nil
	case "Strip":
		return newStripDecoder(spec), checkOneRune("content", spec.Content)
	}
	return nil, errUnsupported
}

func eachToken(rewrite func(token string, first, last bool) string) decoder {
	return func(tokens []string) ([]string, error) {
		for i, token := range tokens {
			tokens[i] = rewrite(token, i == 0, i == len(tokens)-1)
		}
		return tokens, nil
	}
}

func newReplaceDecoder(spec *stepSpec) (decoder, error) {
	replace, err := newReplacer(spec)
	return func(tokens []string) (_ []string, err error) {
		for i := 0; i < len(tokens) && err == nil; i++ {
			tokens[i], err = replace(tokens[i])
		}
		return tokens, err
	}, err
}

func newStripDecoder(spec *stepSpec) decoder {
	return eachToken(func(token string, _, _ bool) string {
		for n := 0; n < spec.Start && strings.HasPrefix(token, spec.Content); n++ {
			token = strings.TrimPrefix(token, spec.Content)
		}
		for n := 0; n < spec.Stop && strings.HasSuffix(token, spec.Content); n++ {
			token = strings.TrimSuffix(token, spec.Content)
		}
		return token
	})
}

// englishCleanup undoes the spaces that splitting put before punctuation, in this order.
var englishCleanup = [...][2]string{
	{" .", "."}, {" ?", "?"}, {" !", "!"}, {" ,", ","}, {" ' ", "'"}, {" n't", "n't"},
	{" 'm", "'m"}, {" do not", " don't"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"},
}

func newWordPieceDecoder(spec *stepSpec) decoder {
	return eachToken(func(token string, first, _ bool) string {
		if !first {
			rest, continues := strings.CutPrefix(token, spec.Prefix)
			token = rest
			if !continues {
				token = " " + rest
			}
		}
		if orTrue(spec.Cleanup) {
			for _, rule := range englishCleanup {
				token = strings.ReplaceAll(token, rule[0], rule[1])
			}
		}
		return token
	})
}

// decodeByteTokens joins each run of tokens like <0xE2>. A run that isn't UTF-8 gives one U+FFFD a byte.
func decodeByteTokens(tokens []string) (out []string) {
	var run []byte
	flush := func() {
		if !utf8.Valid(run) {
			for range run {
				out = append(out, "\uFFFD")
			}
		} else if len(run) > 0 {
			out = append(out, string(run))
		}
		run = run[:0]
	}
	for _, token := range tokens {
		if b, ok := parseByteToken(token); ok {
			run = append(run, b)
			continue
		}
		flush()
		out = append(out, token)
	}
	flush()
	return out
}

func parseByteToken(token string) (b byte, ok bool) {
	if len(token) != len("<0x00>") || !strings.HasPrefix(token, "<0x") || token[5] != '>' {
		return 0, false
	}
	n, err := strconv.ParseUint(token[3:5], 16, 8)
	return byte(n), err == nil
}
