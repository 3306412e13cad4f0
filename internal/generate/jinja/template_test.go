package jinja

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"time"
)

var testNow = time.Date(2025, time.March, 7, 14, 5, 9, 123_000, time.UTC)

func renderSource(ctx context.Context, source string, variables map[string]any) (Text, error) {
	template, err := Parse(source)
	if err != nil {
		return Text{}, err
	}
	r := &renderer{meter: meter{ctx: ctx}, now: testNow}
	return r.render(template, variables)
}

// variablesOf makes a variable of each member of a JSON object.
func variablesOf(t testing.TB, object string) map[string]any {
	t.Helper()
	var members map[string]json.RawMessage
	if err := json.Unmarshal([]byte(object), &members); err != nil {
		t.Fatal(err)
	}
	variables := map[string]any{}
	for name, value := range members {
		variables[name] = value
	}
	return variables
}

func Example() {
	template, err := Parse(`{% for m in messages %}<|user|>{{ m.content | trim }}{{ eos_token }}{% endfor %}`)
	if err != nil {
		panic(err)
	}
	text, err := template.Render(context.Background(), map[string]any{
		"messages":  []any{Object{{"content", " Hi</s> "}}},
		"eos_token": Trusted("</s>"),
	})
	fmt.Println(text.String, text.Untrusted, err)
	// Output: <|user|>Hi</s></s> [{8 14}] <nil>
}

func TestRendersAsJinjaDoes(t *testing.T) {
	variables := variablesOf(t, caseVariables)
	for _, c := range jinjaCases {
		text, err := renderSource(t.Context(), c.source, variables)
		got := text.String
		if err != nil {
			got = fails
		}
		if got != c.want {
			t.Errorf("%s\n got %q (%v)\nwant %q", c.source, got, err, c.want)
		}
	}
}

func TestTakesGoValues(t *testing.T) {
	type call struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	}
	for _, c := range []struct {
		value any
		want  string
	}{
		{[]any{nil, true, 1, int8(-2), uint64(math.MaxUint64), 2.0}, "[None, True, 1, -2, 18446744073709551615, 2.0]"},
		{Object{{"z", "a"}, {"a", Trusted("b")}, {"z", math.Inf(1)}}, "{'z': inf, 'a': 'b'}"},
		{map[string]any{"z": 1.0, "a": Object{}}, "{'a': {}, 'z': 1.0}"},
		{json.RawMessage(` {"z": 1, "a": [1.0, 1e2, -0, -0.0], "z": 2} `), "{'z': 2, 'a': [1.0, 100.0, 0, -0.0]}"},
		{json.RawMessage(`["\ud83d\ude00", "\\ud83d"]`), `['😀', '\\ud83d']`},
		{json.RawMessage(nil), "None"},
		{[]Object{{{"z", 1.0}}}, "[{'z': 1.0}]"},
		{struct{ In Object }{Object{{"z", 1}, {"a", Object{}}}}, "{'In': {'z': 1, 'a': {}}}"},
		{[]call{{"<f>", json.RawMessage(`{"b":1.0,"a":2}`)}}, "[{'name': '<f>', 'arguments': {'b': 1.0, 'a': 2}}]"},
	} {
		text, err := renderSource(t.Context(), "{{ x }}", map[string]any{"x": c.value})
		if err != nil || text.String != c.want {
			t.Errorf("got %q, %v; want %q", text.String, err, c.want)
		}
	}
}

func TestRefusesBadVariablesByName(t *testing.T) {
	values := []any{"\xff", Object{{"\xff", 1}}, make(chan int)}
	for _, text := range []string{``, `[1,`, `[1}`, `]`, `{"a"}`, `{1: 2}`, `[1,]`, `1 2`, `"\ud83d"`, "\"\xff\""} {
		values = append(values, json.RawMessage(text))
	}
	for _, value := range values {
		_, err := renderSource(t.Context(), "", map[string]any{"tools": value})
		if err == nil || !strings.Contains(err.Error(), `"tools"`) {
			t.Errorf("%q: got %v", value, err)
		}
	}
}

func TestErrorsGiveTheLineAndTheCause(t *testing.T) {
	for source, want := range map[string]string{
		"a\n{# b\n #}\n{{ 1 +\n }}":                            `line 5: expected an expression, but found "}}"`,
		"{{ 'a\nb' -}}\n\n{{ x.y }}":                           `line 4: "x" is undefined`,
		"{% macro f() %}\n{{ {}.a.b }}{% endmacro %}\n{{f()}}": `line 2: the dict has no attribute or item "a"`,
		"\n{{ 1 | nothing }}\n\n":                              `line 2: there is no filter "nothing"`,
		"{% for x in y %}\n{% endif %}":                        "line 2: the tag endif does not belong here",
		"{{ [].append(1) }}":                                   "line 1: a template cannot change a list with append",
		"\xff":                                                 "the template is not valid UTF-8",
	} {
		_, err := renderSource(t.Context(), source, nil)
		if err == nil || err.Error() != want {
			t.Errorf("%q: got %v, want %s", source, err, want)
		}
	}
}

func TestRefusesWhatItLacksByName(t *testing.T) {
	for source, name := range map[string]string{
		"{% include 'a' %}":             "the tag include",
		"{{ 'a' | wordwrap }}":          "the filter wordwrap",
		"{{ 'a'.encode() }}":            "the method encode",
		"{{ lipsum() }}":                "the function lipsum",
		"{{ 2 ** 2.5 }}":                "to the power of 2.5",
		"{{ (1).real }}":                "the attribute real",
		"{{ 2 ** 64 }}":                 "more than 64 bits",
		"{{ 9223372036854775807 + 1 }}": "more than 64 bits",
		"{{ [1] | select }}":            "printing a generator",
		"{{ {}.items }}":                "printing a function items",
		`{{ '\N{DASH}' }}`:              `the escape \N`,
		"{{ strftime_now('%U') }}":      `the date format "%U"`,
	} {
		_, err := renderSource(t.Context(), source, nil)
		if err == nil || !strings.Contains(err.Error(), name) || !strings.HasSuffix(err.Error(), "not supported") {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestRaiseExceptionGivesARefusal(t *testing.T) {
	_, err := renderSource(t.Context(), "\n{{ raise_exception('No role ' + role) }}", map[string]any{"role": "cat"})
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok || refusal.Message != "No role cat" || err.Error() != "line 2: No role cat" || errors.Is(err, ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestRendersConcurrently(t *testing.T) {
	template, err := Parse(`{% set ns = namespace(s='<' + '>') %}
{% for i in range(n) %}{% set ns.s = ns.s + 'a' %}{% endfor %}{{ ns.s }}{{ ([2, 1] + [n]) | last }}`)
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for n := range 50 {
		group.Go(func() {
			text, err := template.Render(t.Context(), map[string]any{"n": n})
			if want := fmt.Sprint("<>", strings.Repeat("a", n), n); err != nil || text.String != want {
				t.Errorf("got %q, %v; want %q", text.String, err, want)
			}
		})
	}
	group.Wait()
}
