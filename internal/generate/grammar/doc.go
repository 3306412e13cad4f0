// Package grammar does constrained decoding: it says which tokens may come next, so that a text
// comes to fit a JSON Schema, a regular expression or a list of choices. It works on bytes, since a
// token may hold part of a character. docs/schemas.md lists the keywords and the limits.
//
// A [Grammar] is a graph of rules. A lexeme is a rule that reads bytes, such as a string or a
// number. A phrase is a rule that calls other rules, such as an object. No rule has a dead end:
// whatever it has read can be completed. So a token is allowed if its bytes can be read.
//
// The package has three parts:
//
//   - The compiler reads a schema (document.go), multiplies out its references and unions
//     (shape.go), makes rules (compile*.go), and drops those that nothing fits (prune.go). Patterns,
//     formats and bounds on numbers all become finite automata (automaton.go).
//   - The parser follows every reading of a text at once, as Earley's does (parser.go).
//   - A mask is a walk of the parser over a trie of the tokens (mask.go). Within a string nearly all
//     tokens are allowed, so those are taken in bulk (slices.go) and remembered (scan.go).
package grammar
