package jinja

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
)

// forever repeats a body 10^10 times.
func forever(body string) string {
	return "{% for i in range(100000) %}{% for j in range(100000) %}" + body + "{% endfor %}{% endfor %}"
}

// growing feeds the value of an expression back into it, as ns.x.
func growing(start, next string) string {
	return "{% set ns = namespace(x=" + start + ") %}" + forever("{% set ns.x = "+next+" %}")
}

// nested makes a the result of wrapping it many times.
func nested(times int, wrap string) string {
	const form = "{%% set ns = namespace(a=(), b=()) %%}{%% for i in range(%d) %%}" +
		"{%% set ns.a = %s %%}{%% set ns.b = %s %%}{%% endfor %%}{%% set a, b = ns.a, ns.b %%}"
	return fmt.Sprintf(form, times, strings.ReplaceAll(wrap, "X", "ns.a"), strings.ReplaceAll(wrap, "X", "ns.b"))
}

// hostileTemplates would each run for hours, or use all memory or stack.
func hostileTemplates() []string {
	sources := []string{
		strings.Repeat("a", maxSource+1),
		"{{ " + strings.Repeat("(", 100_000) + strings.Repeat(")", 100_000) + " }}",
		"{{ " + strings.Repeat("-", 100_000) + "1 }}",
		"{{ " + strings.Repeat("not ", 50_000) + "1 }}",
		"{{ 1" + strings.Repeat("+1", 100_000) + " }}",
		"{{ 1" + strings.Repeat("|int", 50_000) + " }}",
		"{% set " + strings.Repeat("(", 100_000) + "a" + strings.Repeat(")", 100_000) + " = 1 %}",
		strings.Repeat("{% if 1 %}", 20_000),
		"{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
		"{% macro f(a=f()) %}{% endmacro %}{{ f() }}",
		"{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}",
		"{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}",
		"{% set ns = namespace() %}{% for x in range(99999) if not ns.l or ns.l.length %}" +
			"{% set ns.l = loop %}{% endfor %}",
		"{{ range(10 ** 9) }}",
		"{{ 'ab' * 10 ** 18 }}",
		"{{ [1, 2] * 10 ** 18 }}",
		"{{ 'a'.center(10 ** 12) }}",
		"{{ 'a\nb' | indent(10 ** 12) }}",
		"{{ [1] | tojson(indent=10 ** 12) }}",
		"{{ '%999999999999d' % 1 }}",
		"{{ '%.*d' % (10 ** 12, 1) }}",
		"{{ '{:.99999999f}'.format(1.0) }}",
		"{{ [1] | batch(10 ** 12, 0) | list }}",
		"{{ [1] | slice(10 ** 12) | list }}",
		"{{ s.replace('', s) }}",
		"{{ s.join(s) }}",
		"{{ ([s] * 99999) | join }}",
		"{{ ([[1] * 999] * 99999) | sum(start=[]) }}",
		"{{ s.strip('b' * 99999 ~ s) }}",
		"{% set unit = 'ab' ~ 'c' * 15 %}{{ unit * 200000 ~ '!' in unit * 400000 }}",
		forever(""),
		forever("text"),
		growing("'a'", "ns.x + ns.x"),
		growing("'a'", "'a' ~ ns.x"),
		growing("[1]", "ns.x + ns.x"),
		growing("1", "[ns.x]"),
		growing("1", "{'a': ns.x}"),
		growing("1", "namespace(a=ns.x)"),
		growing("1", "[ns.x] | select"),
		growing("'\"'", "ns.x | tojson"),
		nested(5000, "X | unique") + "{{ a | list }}",
		nested(5000, "[X]") + "{{ a }}",
		nested(5000, "[X]") + "{{ a | tojson }}",
		nested(5000, "[X]") + "{{ a == b }}",
		nested(5000, "(X,)") + "{{ {a: 1} }}",
		nested(60, "[X, X]") + "{{ a }}",
		nested(60, "[X, X]") + "{{ a < b }}",
		nested(60, "(X, X)") + "{{ {a: 1} }}",
	}
	// Each of these is cheap once, and must be counted by its size.
	for _, e := range []string{
		"s | length", "s[-1]", "s[::-9999]", "s[1:]", "s == t", "s < t", "'b' in s", "s.count('a')", "s.rfind('ab')",
		"s.strip('a')", "s.split()", "s.rsplit('b')", "s.splitlines()", "s.startswith(t)", "s | upper", "s.isalpha()",
		"s | wordcount", "s | float", "s | int", "s | e", "s | last is lower", "s.format()", "s % ()", "{s: 1}",
		"'Σǆ' | title", "1 in xs", "xs | max", "xs | sort", "xs | unique | list", "xs | select | first",
		"'a'.format(*xs)", "-1 in range(99999)",
		"1e308 % 3e-308", "'%.99f' % 5e-324", "1e308 | round(2)", "'4.9e-324' | float",
		"'{0[0]:>3}'.format(s)", "strftime_now('%c')", "7 / 3", "1e-9 ** 65535", "1.5 < 2", "{'a': 1.5} | tojson(true)",
	} {
		sources = append(sources, forever("{% set x = "+e+" %}"))
	}
	const prelude = "{% set s, t, xs = 'a' * 99999, 'a' * 99999, [0] * 9999 %}"
	for i, source := range sources {
		sources[i] = prelude + source
	}
	return sources
}

// renderWithLess renders with only a share of the steps and memory left.
func renderWithLess(ctx context.Context, source string, variables map[string]any, divisor int64) (Text, error) {
	template, err := Parse(source)
	if err != nil {
		return Text{}, err
	}
	used := meter{ctx: ctx, steps: maxSteps - maxSteps/divisor, memory: MaxMemory - MaxMemory/divisor}
	r := &renderer{meter: used, now: testNow}
	return r.render(template, variables)
}

func TestStopsHostileTemplates(t *testing.T) {
	for _, source := range hostileTemplates() {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		_, err := renderWithLess(ctx, source, nil, 100)
		cancel()
		if !errors.Is(err, ErrLimit) {
			t.Errorf("%.200s: got %v", source, err)
		}
	}
}

// BenchmarkHostileTemplates shows how long a rendering can take.
func BenchmarkHostileTemplates(b *testing.B) {
	for i, source := range hostileTemplates() {
		b.Run(fmt.Sprint(i), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := renderSource(b.Context(), source, nil); !errors.Is(err, ErrLimit) {
					b.Errorf("%.200s: got %v", source, err)
				}
			}
		})
	}
}

func heapInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// TestCountsAllThatIsKept has templates keep values in a variable that outlives them, and weighs the heap.
func TestCountsAllThatIsKept(t *testing.T) {
	const share = MaxMemory / 64
	keep := func(value string) string { return "{% set kept.x = [kept.x, " + value + "] %}" }
	bodies := []string{
		"{% set a, b, c = s[j:], s[1:], s[2:] %}{% macro f() %}{% endmacro %}" + keep("f"),
		"{% for x in s[j:] if s recursive %}" + keep("loop") + "{% break %}{% endfor %}",
		"{% for x in [1] %}{{ loop.changed(kept.x, s[1:], s[2:]) }}{% set kept.x = loop %}{% endfor %}",
		"{% set kept.x = kept.x | select('eq', s[1:], s[2:], a=s[3:]) %}",
		"{% set kept.x = kept.x | unique | batch(2) | map('list') %}",
	}
	for _, value := range []string{
		"s[1:].strip, s[2:].strip, s[3:].strip", "s.a, s[99], s[1]", "s ~ j", "s * 99", "s | upper", "s | list",
		"s.split('b')", "s.partition('b')", "{j: s[1:]}", "dict(s | batch(2))", "namespace(a=j)", "d.items()",
		"d.copy()", "d | dictsort", "range(j)", "range(99) | list", "s | groupby(0)", "d | tojson", "s | reverse",
	} {
		bodies = append(bodies, keep(value))
	}
	for _, body := range bodies {
		template, err := Parse("{% set s, d = 'abcdefghijklmnopqrstuvwxyz', {'a': 1} %}" + forever(body))
		if err != nil {
			t.Fatal(err)
		}
		r := &renderer{meter: meter{ctx: t.Context(), memory: MaxMemory - share}}
		kept := &namespace{r.newDict()}
		r.variables = map[string]any{"kept": kept}
		before := heapInUse()
		func() {
			defer catch(&err, &r.line)
			r.runBlock(template.root, nil, r.newBuilder())
		}()
		if held := heapInUse() - before; !errors.Is(err, ErrLimit) || held > share {
			t.Errorf("%s: holds %d bytes where %d are allowed, and got %v", body, held, share, err)
		}
		runtime.KeepAlive(kept)
	}
}

func TestStopsHostileVariables(t *testing.T) {
	cycle := []any{nil}
	cycle[0] = cycle
	var doubled any = "a"
	for range 60 {
		doubled = []any{doubled, doubled}
	}
	for i, value := range []any{
		cycle, doubled,
		json.RawMessage(strings.Repeat("[", 100_000)),
		json.RawMessage(strings.Repeat("9", 100_000)),
		json.RawMessage("[" + strings.Repeat("{},", 100_000) + "{}]"),
	} {
		if _, err := renderWithLess(t.Context(), "", map[string]any{"x": value}, 100); !errors.Is(err, ErrLimit) {
			t.Errorf("value %d: got %v", i, err)
		}
	}
}

func TestStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	for _, source := range []string{forever(""), "over at once"} {
		if _, err := renderSource(ctx, source, nil); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

const longMessages = 2048

// longConversation has 4 MB of text, in which the roles take turns.
func longConversation(roles ...string) map[string]any {
	content := strings.Repeat("Say \"café\" <b> again, and on.\n", 66)
	calls := json.RawMessage(`[{"id": "call00001", "function": {"name": "plot", "arguments": {"tags": ["a"]}}}]`)
	var messages []any
	for i := range longMessages {
		message := Object{{"role", roles[i%len(roles)]}, {"content", fmt.Sprint(content, i)}}
		switch {
		case roles[i%len(roles)] == "tool":
			message = append(message, Member{"tool_call_id", "call00001"}, Member{"name", "plot"})
		case roles[(i+1)%len(roles)] == "tool":
			message = append(message, Member{"tool_calls", calls}, Member{"reasoning_content", "Hm."})
		}
		messages = append(messages, message)
	}
	return map[string]any{
		"messages": messages, "tools": json.RawMessage(chatTools), "add_generation_prompt": true,
		"bos_token": Trusted("<s>"), "eos_token": Trusted("</s>"),
	}
}

func TestAShortConversationAllowsFewerSteps(t *testing.T) {
	const source = "{% set all = range(100000) | list %}{% for i in all %}{% for j in all %}{% endfor %}{% endfor %}"
	_, err := renderSource(t.Context(), source, nil)
	if !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), "more than 10 million steps") {
		t.Errorf("got %v", err)
	}
}

func TestRendersALongConversation(t *testing.T) {
	text, err := renderSource(t.Context(), chatTemplate, longConversation("user", "assistant", "tool", "assistant"))
	if err != nil {
		t.Fatal(err)
	}
	if turns := strings.Count(text.String, "</s>"); turns != longMessages || len(text.String) < 4_000_000 {
		t.Errorf("got %d turns in %d bytes", turns, len(text.String))
	}
}

func TestOutsideTemplatesRenderALongConversation(t *testing.T) {
	conversations := []map[string]any{
		longConversation("user", "assistant"),
		longConversation("user", "assistant", "tool", "assistant"),
		longConversation("system"),
	}
	for _, path := range outsideTemplates(t) {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		template, err := Parse(string(source))
		if err != nil {
			continue // the peer test judges that
		}
		for _, variables := range conversations {
			r := &renderer{meter: meter{ctx: t.Context()}, now: testNow}
			_, err = r.render(template, variables)
			t.Logf("%d steps, %d MiB, error %v: %s", r.steps, r.memory>>20, err, path)
			if errors.Is(err, ErrLimit) {
				t.Errorf("%s: %v", path, err)
			}
		}
	}
}

func TestRenderingIsChargedToItsAccount(t *testing.T) {
	pool := memory.NewPool(8 << 20)
	ctx := memory.WithAccount(t.Context(), pool.Open())
	if _, err := renderSource(ctx, "{{ ('a' * 20000000) | length }}", nil); !errors.Is(err, memory.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
	if _, err := renderSource(ctx, "{{ ('a' * 2000000) | length }}", nil); err != nil || pool.Held() != 0 {
		t.Errorf("got %v, with %d bytes still held", err, pool.Held())
	}
}
