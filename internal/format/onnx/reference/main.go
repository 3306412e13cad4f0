// Reference rewrites the lists of operators in a Markdown file from the
// importer's tables. It keeps the text above them.
package main

import (
	"cmp"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/skiff/skiff/internal/format/onnx"
)

//go:generate go run . ../../../../docs/operators.md

const (
	marker = "<!-- What follows is written by `go generate ./...`. -->\n"
	width  = 120
)

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: reference FILE")
	}
	text, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	head, _, found := strings.Cut(string(text), marker)
	if !found {
		log.Fatalf("%s lacks the line %q", os.Args[1], marker)
	}
	page := head + marker + lists(onnx.Operators())
	if err := os.WriteFile(os.Args[1], []byte(page), 0o644); err != nil {
		log.Fatal(err)
	}
}

// lists gives a section to each domain. The operators are in order of domain.
func lists(operators []onnx.Operator) string {
	var out strings.Builder
	for len(operators) > 0 {
		domain := operators[0].Domain
		var count, newest int
		for ; count < len(operators) && operators[count].Domain == domain; count++ {
			newest = max(newest, operators[count].Last)
		}
		fmt.Fprintf(&out, "\n## %s (%d, to opset %d)\n\n", cmp.Or(domain, "ai.onnx"), count, newest)
		entries := make([]string, count)
		for i, op := range operators[:count] {
			entries[i] = entry(op, newest)
		}
		out.WriteString(wrapped(entries))
		operators = operators[count:]
	}
	return out.String()
}

func entry(op onnx.Operator, newest int) string {
	switch {
	case op.Last < newest:
		return fmt.Sprintf("%s (%d–%d)", op.Name, op.First, op.Last)
	case op.First > 1:
		return fmt.Sprintf("%s (%d+)", op.Name, op.First)
	}
	return op.Name
}

func wrapped(entries []string) string {
	text := ""
	line := entries[0]
	for _, e := range entries[1:] {
		if len(line)+len(e)+len(", ,") > width {
			text += line + ",\n"
			line = e
		} else {
			line += ", " + e
		}
	}
	return text + line + "\n"
}
