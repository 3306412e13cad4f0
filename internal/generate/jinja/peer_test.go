package jinja

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

var (
	templateFolder = flag.String("templates", "", "a folder of *.jinja chat templates to compare with transformers")
	stride         = flag.Int("stride", 13, "compare every nth combination of an operation and its operands")
)

// outcome has the kind "text", "refusal" or "error".
type outcome struct{ Kind, Text string }

// askPeer returns transformers' outcome for each template with each JSON object of variables.
func askPeer(t *testing.T, sources []string, variables ...string) [][]outcome {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Python(t), filepath.Join("testdata", "peer.py"))
	request, err := json.Marshal(map[string]any{
		"Templates": sources,
		"Variables": json.RawMessage("[" + strings.Join(variables, ",") + "]"),
		"Now":       testNow,
	})
	if err != nil {
		t.Fatal(err)
	}
	var complaints strings.Builder
	command.Stdin = bytes.NewReader(request)
	command.Stderr = &complaints
	reply, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &complaints)
	}
	var outcomes [][]outcome
	if err := json.Unmarshal(reply, &outcomes); err != nil {
		t.Fatal(err)
	}
	return outcomes
}

func ourOutcome(t *testing.T, source string, variables map[string]any) outcome {
	text, err := renderSource(t.Context(), source, variables)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return outcome{"refusal", refusal.Message}
	}
	if err != nil {
		return outcome{"error", err.Error()}
	}
	checkSpans(t, text)
	return outcome{"text", text.String}
}

// agrees allows for errors being worded otherwise.
func (o outcome) agrees(other outcome) bool {
	return o == other || o.Kind == "error" && other.Kind == "error"
}

const operandVariables = `{
	"null": null, "yes": true, "zero": 0, "two": 2, "minus": -7, "half": 2.5, "tiny": -1e-7,
	"empty": "", "letter": "a", "text": " Ab ß,a\nΣΑΣ'. b\r\n", "numeral": "-12", "nothing": [], "numbers": [3, 1, 2.0],
	"words": ["b", "A", "a"], "object": {"b": 1, "a": "x"}, "objects": [{"a": 2}, {"a": 1, "b": 0}]
}`

// combinations tries every operator, filter, test and method on values of every type.
func combinations(variables map[string]any) []string {
	operands := append(slices.Sorted(maps.Keys(variables)),
		"missing", "(two, letter)", "range(two)", "object.items()", "(words | select)", "('<a>' | safe)")
	var forms []string
	for _, name := range slices.Sorted(maps.Keys(filters)) {
		forms = append(forms, "X | "+name, "X | "+name+"(two)", "X | "+name+"(letter)", "X | "+name+"(letter, two)")
	}
	for _, name := range slices.Sorted(maps.Keys(tests)) {
		forms = append(forms, "[X] | select('"+name+"')", "[X] | select('"+name+"', two)")
	}
	for _, operator := range strings.Fields("+ - * / // % ** ~ == < >= in") {
		for _, operand := range operands {
			forms = append(forms, "X "+operator+" "+operand)
		}
	}
	forms = append(forms, "-X", "+X", "not X", "X[0]", "X[-1]", "X.a", "X['a']", "text[X]", "X[1:]", "X[::-2]",
		"text[X:]", "text[:X:-1]", "numbers[::X]", "dict(X)", "range(X)", "object.get(X)", "numbers.index(X)")
	for _, name := range slices.Sorted(maps.Keys(strMethods.bodies)) {
		forms = append(forms, "X."+name+"()", "text."+name+"(X)", "text."+name+"(letter, X)")
	}
	for _, format := range strings.Fields("s r a 6.2s d +05d .3d #x c f -9.1e g .0g") {
		forms = append(forms, "'%"+format+"' % X")
	}
	for _, format := range strings.Fields("!r : :6 :^+7 :06 :.2 :, :#x :s :d :=8.1f :.0% :G") {
		forms = append(forms, "'{"+format+"}'.format(X)")
	}
	var expressions []string
	for _, form := range forms {
		for _, operand := range operands {
			expressions = append(expressions, strings.Replace(form, "X", operand, 1))
		}
	}
	return expressions
}

func TestExpressionsMatchTransformers(t *testing.T) {
	variables := variablesOf(t, operandVariables)
	var sources []string
	for chunk := range slices.Chunk(combinations(variables), *stride) {
		// A generator is printed as a list, since Python would print its address.
		const printing = "{{ x | list if x is iterable and x is not sequence else [x] }}"
		sources = append(sources, "{% set x = "+chunk[0]+" %}"+printing)
	}
	refused := map[string]int{}
	for i, outcomes := range askPeer(t, sources, operandVariables) {
		got, want := ourOutcome(t, sources[i], variables), outcomes[0]
		switch {
		case got.agrees(want):
		case got.Kind == "error" && strings.HasSuffix(got.Text, "not supported"):
			refused[got.Text]++
		default:
			t.Errorf("%s\n got %q\nwant %q", sources[i], got, want)
		}
	}
	t.Logf("%d expressions", len(sources))
	for _, message := range slices.Sorted(maps.Keys(refused)) {
		t.Logf("%d times: %s", refused[message], message)
	}
}

func TestCasesMatchTransformers(t *testing.T) {
	var sources []string
	for _, c := range jinjaCases {
		sources = append(sources, c.source)
	}
	for i, outcomes := range askPeer(t, sources, caseVariables) {
		theirs := outcomes[0].Text
		if outcomes[0].Kind != "text" {
			theirs = fails
		}
		if c := jinjaCases[i]; theirs != c.want {
			t.Errorf("%s\ntransformers gives %q, and the table has %q", c.source, theirs, c.want)
		}
	}
}

func TestChatTemplatesMatchTransformers(t *testing.T) {
	names := []string{"chatTemplate"}
	sources := []string{chatTemplate}
	for _, path := range outsideTemplates(t) {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, filepath.Base(path))
		sources = append(sources, string(source))
	}
	requests := chatRequests()
	counts := map[string]int{}
	for i, outcomes := range askPeer(t, sources, requests...) {
		if !slices.ContainsFunc(outcomes, func(o outcome) bool { return o.Kind == "text" }) {
			t.Logf("transformers renders none of the requests with %s: %s", names[i], outcomes[1].Text)
		}
		for j, want := range outcomes {
			got := ourOutcome(t, sources[i], variablesOf(t, requests[j]))
			counts[want.Kind]++
			if !got.agrees(want) {
				t.Errorf("%s, request %d\n got %q\nwant %q", names[i], j, got, want)
			}
		}
	}
	t.Logf("%d templates with %d requests: %v", len(sources), len(requests), counts)
}

func outsideTemplates(t testing.TB) []string {
	if *templateFolder == "" {
		return nil
	}
	paths, err := filepath.Glob(filepath.Join(*templateFolder, "*.jinja"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("%s has no templates (%v)", *templateFolder, err)
	}
	return paths
}
