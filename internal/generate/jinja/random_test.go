package jinja

import (
	"flag"
	"math/rand/v2"
	"strings"
	"testing"
)

var randomCount = flag.Int("random", 500, "how many random templates to compare with transformers")

// templateMaker writes random templates, to try how tags, scopes and white space combine.
type templateMaker struct {
	random *rand.Rand
	out    strings.Builder
}

func (m *templateMaker) pick(choices ...string) string {
	return choices[m.random.IntN(len(choices))]
}

// tag writes code in which each $ becomes a variable.
func (m *templateMaker) tag(opening, code, closing string) {
	for strings.Contains(code, "$") {
		code = strings.Replace(code, "$", m.pick("a", "b", "n"), 1)
	}
	m.out.WriteString(m.pick("", "", " ", "\n", "\n\t ", "x ", " \n\n", "\u00a0"))
	m.out.WriteString(opening + m.pick("", "", "-", "+") + " " + code + " " + closing)
}

func (m *templateMaker) statement(code string) {
	m.tag("{%", code, m.pick("%}", "%}", "-%}", "+%}"))
}

func (m *templateMaker) block(depth int, inLoop bool, opening, ending string) {
	m.statement(opening)
	m.body(depth-1, inLoop)
	if ending != "" {
		m.statement(ending)
	}
}

func (m *templateMaker) body(depth int, inLoop bool) {
	for range 1 + m.random.IntN(3) {
		if depth == 0 || m.random.IntN(2) == 0 {
			m.leaf(inLoop)
		} else {
			m.branch(depth, inLoop)
		}
	}
}

func (m *templateMaker) leaf(inLoop bool) {
	switch kind := m.random.IntN(8); {
	case kind < 3:
		m.statement(m.pick("set $ = 1", "set $ = $ ~ 2", "set ns.v = $", "set $, $ = $, ns.v"))
	case kind == 3:
		m.tag("{#", "note", m.pick("#}", "-#}", "+#}"))
	case kind == 4 && inLoop:
		m.statement(m.pick("break", "continue"))
	default:
		code := m.pick("[a, b, n]", "$", "ns.v", "f($) if f", "(loop.index, loop.last) if loop is defined")
		m.tag("{{", code, m.pick("}}", "-}}"))
	}
}

func (m *templateMaker) branch(depth int, inLoop bool) {
	switch m.random.IntN(9) {
	case 0:
		m.block(depth, inLoop, "if $", "endif")
	case 1:
		m.block(depth, inLoop, "if not $", "")
		m.block(depth, inLoop, m.pick("else", "elif $"), "endif")
	case 2:
		m.block(depth, true, m.pick("for $ in xs", "for x in xs", "for $ in xs if $ != ns.v"), "endfor")
	case 3:
		m.block(depth, true, m.pick("for $ in []", "for x in xs"), "")
		m.block(depth, inLoop, "else", "endfor")
	case 4:
		m.block(depth, inLoop, m.pick("set $", "set $ | trim"), "endset")
	case 5:
		m.block(depth, inLoop, m.pick("with", "with $ = $"), "endwith")
	case 6:
		m.block(depth, inLoop, m.pick("filter upper", "filter replace('x', $)"), "endfilter")
	case 7:
		m.block(depth, false, m.pick("macro f($)", "macro f(x, $=$)"), "endmacro")
	default:
		m.block(depth, false, m.pick("call twice()", "call($=7) twice()"), "endcall")
	}
}

func TestRandomTemplatesMatchTransformers(t *testing.T) {
	const prelude = "{% set ns = namespace(v=3) %}{% macro twice() %}{{ caller() }}{{ caller() }}{% endmacro %}"
	maker := templateMaker{random: rand.New(rand.NewPCG(1, 2))}
	var sources []string
	for range *randomCount {
		maker.out.Reset()
		maker.body(3, false)
		sources = append(sources, prelude+maker.out.String())
	}
	variables := variablesOf(t, caseVariables)
	for i, outcomes := range askPeer(t, sources, caseVariables) {
		if got := ourOutcome(t, sources[i], variables); !got.agrees(outcomes[0]) {
			t.Errorf("%q\n got %q\nwant %q", strings.TrimPrefix(sources[i], prelude), got, outcomes[0])
		}
	}
}
