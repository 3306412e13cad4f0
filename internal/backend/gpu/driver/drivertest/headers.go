package drivertest

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Headers checks the source of the package under test against a vendor's headers.
// It restates each constant, symbol and call in C, for gcc to judge.
type Headers struct {
	// Prelude includes the headers, from Folder if it is set.
	Prelude, Folder string
	// Prefix starts the name of each Go constant that copies a C one: clDeviceName is CL_DEVICE_NAME.
	Prefix string
	// Added is how many arguments a wrapper adds to those that follow the function.
	Added map[string]int
	// Indirect is how many arguments a wrapper gives, in all, to each function that it is handed.
	Indirect map[string]int
	// Assertions is more C to compile.
	Assertions string
}

// Check runs the check.
func (h Headers) Check(t *testing.T) {
	macros := map[string]string{} // by their names in capitals, without underscores
	definitions := h.gcc(t, h.Prelude, "-E", "-dD")
	for _, name := range regexp.MustCompile(`\b[A-Z][A-Z0-9_]+\b`).FindAllString(definitions, -1) {
		macros[strings.ReplaceAll(name, "_", "")] = name
	}

	var c strings.Builder
	symbols := map[string]string{} // by the fields that they are bound to
	calls := map[string][]int{}    // the number of arguments at each call of a field
	inspect(t, func(node ast.Node) {
		switch n := node.(type) {
		case *ast.ValueSpec:
			if name := n.Names[0].Name; strings.HasPrefix(name, h.Prefix) && len(n.Values) == 1 {
				macro, ok := macros[strings.ToUpper(name)]
				if !ok {
					t.Errorf("the headers have nothing like %s", name)
				}
				fmt.Fprintf(&c, "_Static_assert(%s == (%s), %q);\n", macro, types.ExprString(n.Values[0]), name)
			}
		case *ast.KeyValueExpr:
			if symbol, err := strconv.Unquote(types.ExprString(n.Key)); err == nil && field(n.Value) != "" {
				symbols[field(n.Value)] = symbol
			}
		case *ast.CallExpr:
			h.noteCall(calls, n)
		}
	})

	if len(symbols) == 0 || c.Len() == 0 {
		t.Fatal("found no bindings or no constants")
	}
	c.WriteString("void calls(void) {\n")
	for name, symbol := range symbols {
		fmt.Fprintf(&c, "#ifdef %s\n#error %[1]s stands for another symbol\n#endif\n", symbol)
		if len(calls[name]) == 0 {
			t.Errorf("found no call of %s", symbol)
		}
		for _, count := range calls[name] {
			// Zero converts to any integer, enumeration or pointer.
			zeros := strings.TrimSuffix(strings.Repeat("0,", count), ",")
			fmt.Fprintf(&c, "%s(%s);\n", symbol, zeros)
		}
	}
	h.gcc(t, h.Prelude+h.Assertions+c.String()+"}\n", "-fsyntax-only", "-Werror=implicit-function-declaration")
}

// noteCall knows x.field.Call(…), and wrapper(&x.field, …).
func (h Headers) noteCall(calls map[string][]int, call *ast.CallExpr) {
	path := strings.Split(types.ExprString(call.Fun), ".")
	wrapper := path[len(path)-1]
	if wrapper == "Call" {
		name := path[len(path)-2]
		calls[name] = append(calls[name], len(call.Args))
		return
	}
	for _, arg := range call.Args {
		if name := field(arg); name != "" {
			count, ok := h.Indirect[wrapper]
			if !ok {
				count = len(call.Args) - 1 + h.Added[wrapper]
			}
			calls[name] = append(calls[name], count)
		}
	}
}

// field returns f of &x.f.
func field(e ast.Expr) string {
	if address, ok := e.(*ast.UnaryExpr); ok && address.Op == token.AND {
		if selector, ok := address.X.(*ast.SelectorExpr); ok {
			return selector.Sel.Name
		}
	}
	return ""
}

func inspect(t *testing.T, visit func(ast.Node)) {
	paths, err := filepath.Glob("*.go")
	Must(t, err)
	for _, path := range paths {
		if !strings.HasSuffix(path, "_test.go") {
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			Must(t, err)
			for node := range ast.Preorder(file) {
				visit(node)
			}
		}
	}
}

func (h Headers) gcc(t *testing.T, source string, flags ...string) string {
	t.Helper()
	if h.Folder != "" {
		flags = append(flags, "-isystem", h.Folder)
	}
	gcc := exec.Command("gcc", append(flags, "-x", "c", "-")...)
	gcc.Stdin = strings.NewReader(source)
	var log strings.Builder
	gcc.Stderr = &log
	out, err := gcc.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, &log)
	}
	return string(out)
}
