package onnxout

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// unconverted says why each operator that has no converter needs none, or is refused.
var unconverted = map[string]string{
	"its decomposition serves":                          "Attention AttentionGradient NormGradient Chain Coded Fused Quantized",
	"only the compiler makes it":                        "Formula",
	"it is only a part of others":                       "Bins",
	"refused: it keeps its tables in a form of its own": "Forest Lookup NGrams",
	"refused: ONNX has it only inside other operators":  "Couple Entries Tokenize",
}

// operatorTypes lists the types of package ops that have a shape rule or a kernel.
func operatorTypes(t *testing.T) (names []string) {
	files, _ := filepath.Glob("../../ops/*.go")
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv != nil && (f.Name.Name == "Infer" || f.Name.Name == "Run") {
				if receiver, ok := f.Recv.List[0].Type.(*ast.Ident); ok && receiver.IsExported() {
					names = append(names, receiver.Name)
				}
			}
		}
	}
	return names
}

func TestEveryOperatorIsConvertedOrDeclared(t *testing.T) {
	accounted, known := map[string]bool{}, operatorTypes(t)
	for operator := range converters {
		accounted[operator.Name()] = true
	}
	for _, names := range unconverted {
		for name := range strings.FieldsSeq(names) {
			if accounted[name] || !slices.Contains(known, name) {
				t.Errorf("%s is declared, but it has a converter or is no operator", name)
			}
			accounted[name] = true
		}
	}
	for _, name := range known {
		if !accounted[name] {
			t.Errorf("%s has no converter, and is not declared to need none", name)
		}
	}
}

// WriteWithin is Write with a limit past which the weights get a file of their own.
var WriteWithin = write
