package task

import (
	"slices"
	"strings"
	"sync"

	"github.com/skiff/skiff/internal/generate/grammar"
)

// A callForm is how a family of models writes its calls:
//
//	opening space first [beforeName NAME beforeArguments ARGUMENTS afterArguments] between [...] last
type callForm struct {
	opening, first                              string
	beforeName, beforeArguments, afterArguments string
	between, last                               string
	// Some versions of a family write an id after the name, or after the arguments.
	idAfterName, idAfterArguments idForm
	// single says that a reply has one call at most.
	single bool
	// bare lists what may come before a tool's name, in a reply that is a call even with no opening.
	bare []string
	// markers are those of its strings that may be special tokens.
	markers []string
	// needsShortIDs says that the template refuses other ids than nine letters or digits.
	needsShortIDs bool
}

// An idForm is what comes before and after a call's id. The zero value is that of no id.
type idForm struct{ before, after string }

var (
	// Qwen's is Hermes's too. So is that of a model whose template has no tools.
	hermesForm = &callForm{
		opening: "<tool_call>", beforeName: `{"name": "`, beforeArguments: `", "arguments": `,
		afterArguments: "}\n</tool_call>", between: "\n<tool_call>\n",
		markers: []string{"<tool_call>", "</tool_call>"},
	}
	llamaForm = &callForm{
		opening: "<|python_tag|>", beforeName: `"name": "`, beforeArguments: `", "parameters": `, afterArguments: "}",
		single: true, bare: []string{`{"name": "`, `{"type": "function", "name": "`},
		markers: []string{"<|python_tag|>"},
	}
	mistralListForm = &callForm{
		opening: "[TOOL_CALLS]", first: "[", beforeName: `{"name": "`, beforeArguments: `", "arguments": `,
		afterArguments: "}", between: ", ", last: "]", idAfterArguments: idForm{`, "id": "`, `"`},
		markers: []string{"[TOOL_CALLS]"}, needsShortIDs: true,
	}
	mistralForm = &callForm{
		opening: "[TOOL_CALLS]", beforeArguments: "[ARGS]", between: "[TOOL_CALLS]",
		idAfterName: idForm{before: "[CALL_ID]"},
		markers:     []string{"[TOOL_CALLS]", "[CALL_ID]", "[ARGS]"}, needsShortIDs: true,
	}
)

// foreignMarks tell the templates that share a marker with a form here, but write their calls in another.
var foreignMarks = []string{"<function=", "<arg_key>", "<invoke ", "<tool_calls>"}

// callFormOf returns the one that a template writes, or nil.
func callFormOf(template string) *callForm {
	has := func(text string) bool { return strings.Contains(template, text) }
	switch {
	case !has("tools"), !has("tool_calls"), slices.ContainsFunc(foreignMarks, has):
		return nil
	case has("[TOOL_CALLS]") && has("[ARGS]"):
		return mistralForm
	case has("[TOOL_CALLS]"):
		return mistralListForm
	case has("<tool_call>"):
		return hermesForm
	case has("ipython") && has("<|start_header_id|>"):
		return llamaForm
	}
	return nil
}

// bareOpenings returns the beginnings by which a reply is a call, and not other JSON.
func (f *callForm) bareOpenings(tools []callable) (openings []string) {
	for _, start := range f.bare {
		for _, tool := range tools {
			openings = append(openings, start+tool.name+`"`)
		}
	}
	return openings
}

func optional(g *grammar.Grammar) *grammar.Grammar { return grammar.Repeat(g, 0, 1) }

var shortID = sync.OnceValue(func() *grammar.Grammar {
	id, _ := grammar.FromPattern(`[0-9A-Za-z]{9}`) // which is valid
	return id
})

// grammar lets a model keep its habit. The id that it writes is not used, since it may repeat.
func (f idForm) grammar() *grammar.Grammar {
	if f.before == "" {
		return grammar.Literal("")
	}
	return optional(grammar.Sequence(grammar.Literal(f.before), shortID(), grammar.Literal(f.after)))
}

// blanks is the white space that may come between the parts of a reply.
var blanks = grammar.Repeat(grammar.OneOf(grammar.Literal(" "), grammar.Literal("\n")), 0, 2)

// grammar returns that of a reply's calls. With mayBeBare, they need no opening if the form allows that.
func (f *callForm) grammar(tools []callable, single, mayBeBare bool) *grammar.Grammar {
	afterName := grammar.Sequence(f.idAfterName.grammar(), grammar.Literal(f.beforeArguments))
	afterArguments := grammar.Sequence(f.idAfterArguments.grammar(), grammar.Literal(f.afterArguments))
	var each []*grammar.Grammar
	for _, tool := range tools {
		each = append(each, grammar.Sequence(grammar.Literal(tool.name), afterName, tool.arguments))
	}
	call := grammar.Sequence(grammar.Literal(f.beforeName), grammar.OneOf(each...), afterArguments)
	calls := call
	if !single && !f.single {
		calls = grammar.Sequence(call, grammar.Repeat(grammar.Sequence(grammar.Literal(f.between), call), 0, -1))
	}
	opening, first := grammar.Sequence(grammar.Literal(f.opening), blanks), grammar.Literal(f.first)
	if f.bare != nil {
		first = grammar.Sequence(grammar.Literal("{"), optional(grammar.Literal(`"type": "function", `)))
		if mayBeBare {
			opening = optional(opening)
		}
	}
	return grammar.Sequence(opening, first, calls, grammar.Literal(f.last))
}

// callParser takes apart calls that were held to their form's grammar.
type callParser struct {
	form  *callForm
	count int
	// head is what has come since the last call's arguments.
	head []byte
	// depth is that of the brackets within arguments, and 0 outside them.
	depth             int
	inString, escaped bool
}

// add returns the piece that some text makes, or nil. No token is so long as to be part of two calls' pieces.
func (p *callParser) add(text string) *ToolCallDelta {
	var piece ToolCallDelta
	var arguments []byte
	for _, b := range []byte(text) {
		if p.depth == 0 {
			head, isWhole := strings.CutSuffix(string(p.head), p.form.beforeArguments)
			if !isWhole {
				p.head = append(p.head, b)
				continue
			}
			piece.ID = newCallID()
			piece.Name = p.form.nameIn(head)
			p.head = p.head[:0]
			p.count++
		}
		arguments = append(arguments, b)
		p.follow(b)
	}
	if arguments == nil {
		return nil
	}
	piece.Index, piece.Arguments = p.count-1, string(arguments)
	return &piece
}

// nameIn returns the tool's name, from all that comes before a call's beforeArguments.
func (f *callForm) nameIn(head string) string {
	if f.idAfterName.before != "" {
		head, _, _ = strings.Cut(head, f.idAfterName.before)
	}
	return head[strings.LastIndexAny(head, "\"] \n")+1:]
}

// follow takes in one byte of JSON.
func (p *callParser) follow(b byte) {
	switch {
	case p.escaped:
		p.escaped = false
	case p.inString:
		p.escaped, p.inString = b == '\\', b != '"'
	case b == '"':
		p.inString = true
	case b == '{' || b == '[':
		p.depth++
	case b == '}' || b == ']':
		p.depth--
	}
}
