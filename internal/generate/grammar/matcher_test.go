package grammar

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
)

func Example() {
	tokens := [][]byte{[]byte("ye"), []byte("no"), []byte("s"), []byte("yet")}
	g, _ := FromChoices([]string{"yes", "no"})
	m := g.Start(NewVocabulary(tokens))
	mask, _ := m.Mask()
	fmt.Printf("%04b\n", mask[0])
	m.Accept(tokens[0])
	fmt.Printf("%s %t\n", m.Forced(), m.CanEnd())
	// Output:
	// 0011
	// s false
}

func TestForcedBytesFollowTheStyle(t *testing.T) {
	g := mustCompile(t, `{"properties":{"name":{"type":"string"},"kind":{"enum":["cat","dog"]}},
		"required":["name","kind"]}`)
	for prefix, want := range map[string]string{
		``:                         `{`,
		`{`:                        ``,
		`{"`:                       `name":`,
		`{"name": "a`:              ``,
		`{"name": "a", `:           `"kind": "`,
		`{"name":"a","`:            `kind":"`,
		"{\n  \"name\": \"a\"":     ",\n  \"kind\": \"",
		`{"name":"","kind":"d`:     `og"`,
		`{"name":"","kind":"dog"}`: ``,
	} {
		m := g.Start(testVocabulary())
		if !m.Accept([]byte(prefix)) || string(m.Forced()) != want {
			t.Errorf("after %q: got %q, want %q", prefix, m.Forced(), want)
		}
	}
	if got := Repeat(Literal("a"), 1000, -1).Start(testVocabulary()).Forced(); len(got) != 256 {
		t.Errorf("%d bytes are forced", len(got))
	}
}

func TestRefusedBytesChangeNothing(t *testing.T) {
	m := mustCompile(t, `{"type":"object"}`).Start(testVocabulary())
	m.Accept([]byte(`{"a`))
	before := allowedIDs(t, m)
	if m.Accept([]byte(`b":1,"ab"`)) || !slices.Equal(allowedIDs(t, m), before) {
		t.Error("a repeated key was read")
	}
	if !m.Accept(nil) || !m.Accept([]byte(`":1,"ab":2}`)) || !m.MustEnd() {
		t.Error("the text cannot go on")
	}
}

// combination returns a random grammar, and the same as a regular expression.
func (i inventor) combination(t *testing.T, depth int) (*Grammar, string) {
	if depth == 0 {
		text, pattern := i.word("ab", 0, 2), oneOf(i, "a*", "[ab]c?")
		switch i.IntN(8) {
		case 0:
			return OneOf(), `[^\s\S]`
		case 1, 2:
			return mustMatch(t, pattern), pattern
		}
		return Literal(text), text
	}
	a, first := i.combination(t, depth-1)
	b, second := i.combination(t, i.IntN(depth))
	least := i.IntN(3)
	switch i.IntN(4) {
	case 0:
		return Sequence(a, b), first + second
	case 1:
		return OneOf(a, b), "(" + first + "|" + second + ")"
	case 2:
		return Repeat(a, least, -1), fmt.Sprintf("(%s){%d,}", first, least)
	}
	return Repeat(a, least, least+1), fmt.Sprintf("(%s){%d,%d}", first, least, least+1)
}

func TestCombinationsAgainstRegexp(t *testing.T) {
	i := inventor{rand.New(rand.NewPCG(7, 8))}
	for range 300 {
		g, pattern := i.combination(t, 1+i.IntN(3))
		peer := regexp.MustCompile("^" + pattern + "$")
		for range 30 {
			if text := i.word("aaabbc", 0, 6); fits(g, text) != peer.MatchString(text) {
				t.Fatalf("%s on %q", pattern, text)
			}
		}
		if g.rule == nil {
			continue
		}
		if text, isFinished := (sampler{i.Rand, 3}).generate(t, g, 2); isFinished && !peer.MatchString(text) {
			t.Fatalf("%s gives %q", pattern, text)
		}
	}
	if !fits(Repeat(Repeat(Literal("a"), 0, 1), 1e8, 1e8), "aa") {
		t.Error("empty repeats do not count")
	}
}

func TestChoicesThatAreRefused(t *testing.T) {
	for _, choices := range [][]string{nil, {"\xff"}, make([]string, 100_001), {strings.Repeat("a", 1<<20+1)}} {
		if _, err := FromChoices(choices); err == nil {
			t.Errorf("%d choices were taken", len(choices))
		}
	}
}

func TestMasksAtEveryByte(t *testing.T) {
	for schema, text := range map[string]string{
		`{"minLength":45,"maxLength":90}`:                        `"` + strings.Repeat("é", 88) + `\ud83d\ude00\""`,
		`{"pattern":"^[a-z=]{1,50}$"}`:                           `"` + strings.Repeat("a", 50) + `"`,
		`{"pattern":"^(aaa)+$","minLength":9}`:                   `"` + strings.Repeat("a", 12) + `"`,
		`{"type":"object"}`:                                      `{"a":0,"ab":0,"\\":"\\","b":0}`,
		`{"uniqueItems":true,"items":{"pattern":"^[ab]{1,2}$"}}`: `["aa","a","b","ab","ba","bb"]`,
	} {
		m := mustCompile(t, schema).Start(testVocabulary())
		for _, b := range []byte(text) {
			checkMask(t, m)
			if !m.Accept([]byte{b}) {
				t.Fatalf("%s refuses %q after %q", schema, b, m.parser.text)
			}
		}
	}
}

func TestRecursiveUnionsShareTheirReadings(t *testing.T) {
	const operation = `{"properties":{"x":{"$ref":"#"},"op":{"const":$N}},"required":["x","op"]}`
	m := mustCompile(t, `{"anyOf":[{"type":"null"},`+numbered(3, operation)+`]}`).Start(testVocabulary())
	if !m.Accept([]byte(strings.Repeat(`{"x":`, 500))) || len(m.at.threads) > 10 {
		t.Fatalf("there are %d threads", len(m.at.threads))
	}
	if !m.Accept([]byte("null"+strings.Repeat(`,"op":2}`, 500))) || !m.MustEnd() {
		t.Error("the text is not whole")
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	tokens := make([][]byte, 1<<20) // so that each scan is large
	tokens[0] = []byte("a")
	v := NewVocabulary(tokens)
	m := mustMatch(t, "a{300}").Start(v)
	for !m.CanEnd() {
		if mask, err := m.Mask(); err != nil || mask[0] != 1 {
			t.Fatal(err)
		}
		m.Accept(tokens[0])
	}
	if len(v.scans) == 300 || v.cacheBytes > maxCacheBytes {
		t.Errorf("%d scans take %d bytes", len(v.scans), v.cacheBytes)
	}
}

func TestGoroutinesShareGrammarsAndVocabularies(t *testing.T) {
	g := mustCompile(t, `{"properties":{"a":{"format":"email"},"b":{"maxLength":9}},"additionalProperties":true}`)
	v := NewVocabulary(testTokens())
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			m := g.Start(v)
			for _, b := range []byte(`{"a":"x@y.z","b":"é","c":{"d":1}}`) {
				if _, err := m.Mask(); err != nil || !m.Accept([]byte{b}) {
					t.Errorf("%q: %v", b, err)
				}
			}
		})
	}
	group.Wait()
}
