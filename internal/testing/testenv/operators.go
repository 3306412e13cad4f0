package testenv

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"testing"
)

// OperatorTypes lists the types in a folder's source that have one of some methods.
func OperatorTypes(t testing.TB, dir string, methods ...string) (names []string) {
	files, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, name := range files {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, declaration := range file.Decls {
			if f, ok := declaration.(*ast.FuncDecl); ok && f.Recv != nil && slices.Contains(methods, f.Name.Name) {
				if receiver, ok := f.Recv.List[0].Type.(*ast.Ident); ok && receiver.IsExported() {
					names = append(names, receiver.Name)
				}
			}
		}
	}
	return names
}
