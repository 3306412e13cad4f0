package grammar

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"
)

func (i inventor) pattern(depth int, groups ...string) string {
	if depth == 0 {
		return oneOf(i, "a", "b", "é", "ab", ".", "[ab]", "[^a]", `\w`, `\W`, `\s`, `\d`, "^", "$", "")
	}
	a, b := i.pattern(depth-1, groups...), i.pattern(i.IntN(depth), groups...)
	repeat := oneOf(i, "*", "+", "?", "{2}", "{1,3}", "*?")
	return oneOf(i, a+b, a+b, "(?:"+a+"|"+b+")", "("+a+")"+repeat+b, oneOf(i, groups...)+a+")"+b)
}

// comparePatterns holds random patterns to a peer, both on whole texts and as a search.
func comparePatterns(t *testing.T, alphabet string, groups []string, peer func(pattern string) func(string) bool) {
	i := inventor{rand.New(rand.NewPCG(5, 6))}
	for range 400 {
		pattern := i.pattern(1+i.IntN(4), groups...)
		whole, err := FromPattern(pattern)
		search := compilePattern(pattern, anyPart, newBudget())
		matchesWhole, matchesPart := peer("^(?:"+pattern+")$"), peer(pattern)
		for range 40 {
			text := i.word(alphabet, 0, 5)
			if (err == nil && fits(whole, text)) != matchesWhole(text) || search.matches(text) != matchesPart(text) {
				t.Fatalf("%s on %q (%v)", pattern, text, err)
			}
		}
	}
}

func TestPatternsAgainstRegexp(t *testing.T) {
	comparePatterns(t, "aabbAé1 \n", []string{"(", `\b(`, `\B(`, "(?i:"}, func(pattern string) func(string) bool {
		return regexp.MustCompile(pattern).MatchString
	})
}

func TestLookaheadsAgainstBacktracking(t *testing.T) {
	comparePatterns(t, "aabb1 ", []string{"(?=", "(?!"}, func(pattern string) func(string) bool {
		peer := regexp2.MustCompile(pattern)
		return func(text string) bool {
			matches, _ := peer.MatchString(text)
			return matches
		}
	})
}

// The expected values are those of ECMA-262, but for the last two patterns, which are Python's.
var dialectCases = []struct{ pattern, good, bad string }{
	{`\u00e9\u{1F600}\uD83D\uDE00\x41\cJ\0`, "é😀😀A\n\x00", "é"},
	{`a\ b\-\/\.`, "a b-/.", "a b-/x"},
	{`[^][\b]`, "\n\b", "\nb"},
	{`a[]|b`, "b", "a"},
	{`[\w-.][+-\d][[a-]`, "--[", ",-["},
	{`\s\S[\s\S][^\S]`, "\u00a0a\n\ufeff", "\u00a0\u3000\n "},
	{`.`, "😀", "\r"},
	{`(?<year>\d{2})a{,2}`, "24a{,2}", "24a"},
	{`\p{Script=Greek}\p{Lu}\P{L}`, "αÉ1", "aÉ1"},
	{`(?=.*\d)(?=.*[A-Z]).{4,}`, "aB3d", "ab3d"},
	{`((?!ab).)*`, "bba", "bab"},
	{`(?is)\Aé.\Z`, "É\n", "e\n"},
	{`(?m)a$\n^(?P<x>b)`, "a\nb", "ab"},
}

func TestTheDialect(t *testing.T) {
	for _, c := range dialectCases {
		if g := mustMatch(t, c.pattern); !fits(g, c.good) || fits(g, c.bad) {
			t.Errorf("%+v", c)
		}
	}
}

func TestPatternsThatAreRefused(t *testing.T) {
	for pattern, want := range map[string]string{
		`(?<=a)b`: "lookbehind", `(a)\1`: "backreference", `(?>a)`: "(?>a", `\h`: `\h`, `[[:alpha:]]`: "POSIX",
		`\p{Emoji}`: `\p{Emoji}`, `a{1001}`: "limit of 1000", `a)(b`: "not valid", `[a`: "not valid", `a\`: "not valid",
		`\u12`: "malformed", "\xff": "UTF-8", `a^b`: "no text", `\uD800`: "no text", `(?=a)b`: "no text",
	} {
		if _, err := FromPattern(pattern); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", pattern, err, want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	for _, c := range dialectCases {
		f.Add(c.pattern, c.good)
	}
	f.Add(`(a|bc)*\d{2,}\b`, "abc12")
	// The dialects differ over these.
	differs := regexp.MustCompile(`\\[sS0]|\[\^?\]|[\r\x{2028}\x{2029}]`)
	f.Fuzz(func(t *testing.T, pattern, text string) {
		g, err := FromPattern(pattern)
		if err != nil {
			return
		}
		answer, isFinished := sampler{rand.New(rand.NewPCG(1, 2)), 5}.generate(t, g, 30)
		if isFinished && !utf8.ValidString(answer) {
			t.Fatalf("%q is not UTF-8", answer)
		}
		peer, err := regexp.Compile(`^(?:` + pattern + `)$`)
		if err != nil || differs.MatchString(pattern+text) || !utf8.ValidString(text) {
			return
		}
		if fits(g, text) != peer.MatchString(text) {
			t.Fatalf("regexp says %t", peer.MatchString(text))
		}
	})
}
