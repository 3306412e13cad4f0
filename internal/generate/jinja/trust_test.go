package jinja

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"
)

// bracketed puts « and » around what is untrusted.
func bracketed(text Text) string {
	var out strings.Builder
	end := 0
	for _, span := range text.Untrusted {
		fmt.Fprintf(&out, "%s«%s»", text.String[end:span.Start], text.String[span.Start:span.End])
		end = span.End
	}
	return out.String() + text.String[end:]
}

func checkSpans(t *testing.T, text Text) {
	t.Helper()
	end := -1
	for _, span := range text.Untrusted {
		if span.Start <= end || span.End <= span.Start || span.End > len(text.String) {
			t.Fatalf("the spans %v of %q are not in order and apart", text.Untrusted, text.String)
		}
		if !utf8.ValidString(text.String[span.Start:span.End]) {
			t.Fatalf("the span %v cuts a character of %q", span, text.String)
		}
		end = span.End
	}
}

func TestTrustFollowsEachByte(t *testing.T) {
	variables := variablesOf(t, `{"json": {"<k>": "<v>"}}`)
	variables["u"] = " aß<e> "
	variables["eos"] = Trusted("<e>")
	variables["nested"] = []any{map[string]any{"role": Trusted("user")}}
	variables["field"] = "<e>{}%s"
	for source, want := range map[string]string{
		`a{{ '<s>' + u + eos }}{{ u }}{{ u ~ '' ~ u }}`:    `a<s>« aß<e> »<e>« aß<e>  aß<e>  aß<e> »`,
		`{{ '<|' + nested[0].role + '|>' }}`:               `<|user|>`,
		`{{ ('é' + u + 'é')[:3] }}{{ (u + 'xy')[-3:] }}`:   `é« a »xy`,
		`{{ ('xy' + u)[::-2] }}|{{ ('x' + u)[3] }}`:        `« eß »x|«ß»`,
		`{{ (' x' + u) | trim }}`:                          `x« aß<e>»`,
		`{{ ('x' + u + 'y').split('a') | join('<j>') }}`:   `x« »<j>«ß<e> »y`,
		`{{ u.strip().join('xy') }}`:                       `x«aß<e>»y`,
		`{{ u.replace('a', '<|x|>') }}`:                    `« »<|x|>«ß<e> »`,
		`{{ '<a>' | replace('a', u) }}`:                    `<« aß<e> »>`,
		`{{ u.partition(eos) | join }}`:                    `« aß<e> »`,
		`{{ '<%s|%4s>' % (u, eos) }}`:                      `<« aß<e> »| <e>>`,
		`{{ '<{}|{a:.2}>'.format(u, a=eos) }}`:             `<« aß<e> »|<e>`,
		`{{ field.format('x') }}{{ field % 'y' }}`:         `«<e>»x«%s<e>{}»y`,
		`{{ '%c' % 60 }}e>`:                                `«<»e>`,
		`{{ ('ŉ' + u + 'x') | upper }}`:                    `ʼN« ASS<E> »X`,
		`{{ ('x' + u + 'X').title() }}`:                    `X« Aß<E> »X`,
		`{{ ('<s>\n' + u) | tojson(ensure_ascii=true) }}`:  `«"»<s>\n« a\u00df<e> "»`,
		`{{ {'a': json} | tojson }}`:                       `«{"»a«": {"<k>": "<v>"}}»`,
		`{{ [eos, u, 1] }}`:                                `«['»<e>«', ' aß<e> ', 1]»`,
		`{{ ('<' + u) | e }}{{ u | safe }}`:                `&lt;« aß&lt;e&gt;  aß<e> »`,
		`{{ ('x\n' + u) | indent(2) }}{{ ('x' + u) * 2 }}`: "x\n  « aß<e> »x« aß<e> »x« aß<e> »",
		`{{ strftime_now('<%Y>' + u) }}`:                   `<2025>« aß<e> »`,

		`{% for c in 'x' + u[1] %}{{ c }}{% endfor %}`:              `x«a»`,
		`{% for k in json %}{{ k }}={{ json['<k>'] }}{% endfor %}`:  `«<k>»=«<v>»`,
		`{% macro f(a) %}<{{ a }}>{% endmacro %}{{ f(f(u[1])) }}`:   `<<«a»>>`,
		`{% set a %}<{{ u[1] }}>{% endset %}{{ a + a }}`:            `<«a»><«a»>`,
		`{% filter upper %}x{{ u[1] }}{% endfilter %}`:              `X«A»`,
		`{% set a = 'x' + 'y' %}{{ a + u[1] }}{{ a + 'a' }}{{ a }}`: `xy«a»xyaxy`,
	} {
		text, err := renderSource(t.Context(), source, variables)
		checkSpans(t, text)
		if got := bracketed(text); err != nil || got != want {
			t.Errorf("%s\n got %s (%v)\nwant %s", source, got, err, want)
		}
	}
}
