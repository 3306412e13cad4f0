package task

import (
	"strings"

	"github.com/skiff/skiff/internal/generate/grammar"
)

// A callForm is how a family of models writes its calls:
//
//	opening space first [beforeName NAME beforeArguments ARGUMENTS afterArguments] between [...] last
type callForm struct {
	opening, first                              string
	beforeName, beforeArguments, afterArguments string
	between, last                               string
	// single says that a reply has one call at most.
	single bool
	// bare lists what may come before a tool's name, in a reply that is a call even with no opening.
	bare []string
	// markers are those of its strings that may be special tokens.
	markers []string
	// needsShortIDs says that the template refuses other ids than nine letters or digits.
	needsShortIDs bool
}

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
		afterArguments: "}", between: ", ", last: "]",
		markers: []string{"[TOOL_CALLS]"}, needsShortIDs: true,
	}
	mistralForm = &callForm{
		opening: "[TOOL_CALLS]", beforeArguments: "[ARGS]", between: "[TOOL_CALLS]",
		markers: []string{"[TOOL_CALLS]", "[ARGS]"}, needsShortIDs: true,
	}
)

// callFormOf returns the one that a template writes, or nil.
func callFormOf(template string) *callForm {
	has := func(text string) bool { return strings.Contains(template, text) }
	switch {
	case !has("tools"):
		return nil
	case has("[TOOL_CALLS]") && has("[ARGS]"):
		return mistralForm
	case has("[TOOL_CALLS]"):
		return mistralListForm
	case has("<tool_call>") && !has("<function=") && !has("<arg_key>"): // those have no JSON within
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

// blanks is the white space that may come between the parts of a reply.
var blanks = grammar.Repeat(grammar.OneOf(grammar.Literal(" "), grammar.Literal("\n")), 0, 2)

// grammar returns that of a reply's calls. With mayBeBare, they need no opening if the form allows that.
func (f *callForm) grammar(tools []callable, single, mayBeBare bool) *grammar.Grammar {
	var each []*grammar.Grammar
	for _, tool := range tools {
		each = append(each, grammar.Sequence(grammar.Literal(tool.name+f.beforeArguments), tool.arguments))
	}
	call := grammar.Sequence(grammar.Literal(f.beforeName), grammar.OneOf(each...), grammar.Literal(f.afterArguments))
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
func (p *callParser) add(text string) *CallPiece {
	var piece CallPiece
	var arguments []byte
	for _, b := range []byte(text) {
		if p.depth == 0 {
			name, isWhole := strings.CutSuffix(string(p.head), p.form.beforeArguments)
			if !isWhole {
				p.head = append(p.head, b)
				continue
			}
			piece.ID, piece.Name = newCallID(), name[strings.LastIndexAny(name, "\"] \n")+1:]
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
