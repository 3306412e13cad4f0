package grammar

import (
	"bytes"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// testTokens has every byte, words, tokens that cross JSON's punctuation, and tokens that split characters.
var testTokens = sync.OnceValue(func() [][]byte {
	tokens := [][]byte{nil, {}}
	for b := range 256 {
		tokens = append(tokens, []byte{byte(b)})
	}
	const others = `the|The|THE|camelCase| the| The|_id|.com|-ab|/usr|name|ab|ab|abc|aa|ba|red|true|null|false|k0|k1|` +
		`12|007|2024|29|-0|.5|e-|0,|1]|1}|1, 1|a1|x y|a@b.|://|é|café| été|中文|中|😀|a😀b|→|` +
		`{"|":|": |": "|":"|",|", "|","|"}|"]|"},|"}]|""|"a"|a"|a":|a",|` +
		`b","a"|":1,"a"|":0,"|.",|!"|é"|[{|[]|{}|},{|]]|}}|` +
		`\"|\\|\\"|\n|\u|\u00|\ud83d|\ude00|\ud83d\ude00|d83d|n"|\"}|"\"|, |: | "|  |    |` +
		"{\n|,\n|\",\n|\n  |\n}|\n\t|;\n|\u2028|\xe4\xb8|\xad\xe6|\x96\x87|\xf0\x9f|\x98\x80|\x80\"|a\xc3|\xa9\",|" +
		"\xed\xa0|\xe0\x80|\xc0\xaf|\xf4\x90"
	tokens = append(tokens, bytes.Split([]byte(others), []byte("|"))...)
	for _, length := range []int{5, 9, 31, 33, 40} {
		tokens = append(tokens, bytes.Repeat([]byte("a"), length), bytes.Repeat([]byte("="), length))
	}
	return tokens
})

var testVocabulary = sync.OnceValue(func() *Vocabulary { return NewVocabulary(testTokens()) })

func mustCompile(t testing.TB, schema string) *Grammar {
	t.Helper()
	g, err := FromSchema([]byte(schema))
	if err != nil {
		t.Fatalf("%.500s: %v", schema, err)
	}
	return g
}

func mustMatch(t testing.TB, pattern string) *Grammar {
	t.Helper()
	g, err := FromPattern(pattern)
	if err != nil {
		t.Fatalf("%s: %v", pattern, err)
	}
	return g
}

func fits(g *Grammar, text string) bool {
	m := g.Start(testVocabulary())
	return m.Accept([]byte(text)) && m.CanEnd()
}

func allowedIDs(t testing.TB, m *Matcher) (ids []int) {
	t.Helper()
	mask, err := m.Mask()
	if err != nil {
		t.Fatal(err)
	}
	for i, word := range mask {
		for ; word != 0; word &= word - 1 {
			ids = append(ids, 64*i+bits.TrailingZeros64(word))
		}
	}
	return ids
}

// checkMask compares a mask with the reading of each token by itself.
func checkMask(t testing.TB, m *Matcher) {
	t.Helper()
	allowed := allowedIDs(t, m)
	text := m.parser.text
	for id, token := range testTokens() {
		_, isRead := m.read(m.at, token)
		m.parser.text = text
		if _, isAllowed := slices.BinarySearch(allowed, id); isAllowed != (isRead && len(token) > 0) {
			t.Fatalf("after %q, the mask has %t for %q", text, isAllowed, token)
		}
	}
}

// A sampler stands for a model with random logits. It leans more and more to the tokens that close things.
type sampler struct {
	*rand.Rand
	// checkEvery is how often a mask is checked, on average.
	checkEvery int
}

func (s sampler) pick(ids []int, step int) int {
	const temperature = 1.2
	best, bestScore := 0, math.Inf(-1)
	for _, id := range ids {
		logit := s.NormFloat64()
		if bytes.ContainsAny(testTokens()[id], `"]}@`) {
			logit += min(float64(step)/20, 4)
		}
		gumbel := -math.Log(s.ExpFloat64())
		if score := logit/temperature + gumbel; score > bestScore {
			best, bestScore = id, score
		}
	}
	return best
}

// generate fails at a dead end, and where Forced or MustEnd disagrees with a mask.
func (s sampler) generate(t testing.TB, g *Grammar, maxTokens int) (text string, isFinished bool) {
	t.Helper()
	m := g.Start(testVocabulary())
	for step := range maxTokens {
		if s.IntN(s.checkEvery) == 0 {
			checkMask(t, m)
		}
		ids := allowedIDs(t, m)
		if m.MustEnd() != (len(ids) == 0) {
			t.Fatalf("after %q, %d tokens are allowed and MustEnd is %t", text, len(ids), m.MustEnd())
		}
		if m.MustEnd() || m.CanEnd() && s.IntN(4) == 0 {
			return text, true
		}
		token, forced := testTokens()[s.pick(ids, step)], m.Forced()
		if !bytes.HasPrefix(forced, token) && !bytes.HasPrefix(token, forced) {
			t.Fatalf("after %q, %q is allowed though %q is forced", text, token, forced)
		}
		if !m.Accept(token) {
			t.Fatalf("after %q, %q is allowed and not accepted", text, token)
		}
		text += string(token)
	}
	return text, false
}

// feed cuts a text into tokens at random, and fails if one of them is masked out.
func feed(t testing.TB, g *Grammar, text string, random *rand.Rand) {
	t.Helper()
	m := g.Start(testVocabulary())
	for rest := []byte(text); len(rest) > 0; {
		var fitting []int32
		for id, token := range testTokens() {
			if len(token) > 0 && token[0] == rest[0] && bytes.HasPrefix(rest, token) {
				fitting = append(fitting, int32(id))
			}
		}
		id := fitting[random.IntN(len(fitting))]
		mask, err := m.Mask()
		if err != nil || !bitset(mask).has(id) || !m.Accept(testTokens()[id]) {
			t.Fatalf("%q is masked out before %q in %q (%v)", testTokens()[id], rest, text, err)
		}
		rest = rest[len(testTokens()[id]):]
	}
	if !m.CanEnd() {
		t.Fatalf("%q is not whole", text)
	}
}

// newValidator returns an independent check of a text against a schema.
func newValidator(schema string) (func(text string) error, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schema))
	if err != nil {
		return nil, err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // which reads no files
	compiler.AssertFormat()
	if err := compiler.AddResource("urn:test", document); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile("urn:test")
	return func(text string) error {
		instance, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
		if err != nil {
			return err
		}
		return compiled.Validate(instance)
	}, err
}

func mustValidator(t testing.TB, schema string) func(text string) error {
	t.Helper()
	validate, err := newValidator(schema)
	if err != nil {
		t.Fatalf("%s: %v", schema, err)
	}
	return validate
}
