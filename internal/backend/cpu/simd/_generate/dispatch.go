package main

import (
	"bytes"
	"fmt"
	"go/format"
	"log"
	"slices"
	"strings"
)

// argumentTypes lists the structs that the variants take.
func argumentTypes(variants []variant) (types []string) {
	for _, v := range variants {
		if !slices.Contains(types, v.args) {
			types = append(types, v.args)
		}
	}
	return types
}

// dispatch returns the Go that chooses among the assembly of an architecture, which may have none.
func dispatch(arch, constraint string) []byte {
	var w, stubs bytes.Buffer
	fmt.Fprintf(&w, "%s//go:build %s\n\npackage simd\n\n", header, constraint)
	sets := setsOf(arch, instructionSets)
	if len(sets) > 0 {
		fmt.Fprint(&w, "import (\n")
		for _, path := range []string{"internal/base/quant", "internal/ops", "tensor"} {
			fmt.Fprintf(&w, "\"github.com/skiff/skiff/%s\"\n", path)
		}
		fmt.Fprint(&w, ")\n\n")
	}
	writeSets(&w, sets)
	fmt.Fprint(&w, "\nvar families = []*family{\n")
	for _, f := range families {
		fmt.Fprintf(&w, "&%sFamily,\n", f.name)
	}
	fmt.Fprint(&w, "}\n")
	for _, f := range families {
		f.writeChoices(&w, arch)
		for _, args := range argumentTypes(f.variants(f.sets[0])) {
			f.writeSwitch(&w, &stubs, arch, args)
		}
	}
	return gofmt(append(w.Bytes(), stubs.Bytes()...))
}

func writeSets(w *bytes.Buffer, sets []instructionSet) {
	if len(sets) == 0 {
		fmt.Fprint(w, "func detect(Features) Features { return 0 }\n")
	}
	for i, s := range sets {
		fmt.Fprintf(w, "const %s instructionSet = %d\n", s.name, i+1)
	}
	fmt.Fprint(w, "\nvar instructionSets = []namedSet{\nportable: {\"go\", 0},\n")
	for _, s := range sets {
		fmt.Fprintf(w, "%s: {%[1]q, %s},\n", s.name, s.needs)
	}
	fmt.Fprint(w, "}\n")
}

func (f family) writeChoices(w *bytes.Buffer, arch string) {
	fmt.Fprintf(w, "\nvar %sFamily = newFamily(", f.name)
	for _, s := range setsOf(arch, f.sets) {
		tile := fmt.Sprintf("Tile{%d, %d, %d, %d, false}", s.tileRows, s.lanes*s.panelVectors, s.lanes, s.stepsAtOnce())
		fmt.Fprintf(w, "\nimplementation{%s, %s, %s},", s.name, s.needs, tile)
	}
	fmt.Fprint(w, "\n)\n")
}

// writeSwitch writes direct calls: through a function value, the argument structs would escape to the heap.
func (f family) writeSwitch(w, stubs *bytes.Buffer, arch, args string) {
	sets := setsOf(arch, f.sets)
	if len(sets) == 0 {
		fmt.Fprintf(w, "\nfunc (*%s) vector() bool { return false }\n", args)
		return
	}
	fmt.Fprintf(w, "\nfunc (k *%s) vector() bool {\nswitch %sFamily.set {\n", args, f.name)
	for _, s := range sets {
		fmt.Fprintf(w, "case %s:\n", s.name)
		f.writeCalls(w, stubs, s, slices.DeleteFunc(f.variants(s), func(v variant) bool { return v.args != args }))
	}
	fmt.Fprint(w, "default:\nreturn false\n}\nreturn true\n}\n")
}

func (f family) writeCalls(w, stubs *bytes.Buffer, s instructionSet, variants []variant) {
	var cases []string
	for _, v := range variants {
		fmt.Fprintf(stubs, "\n//go:noescape\nfunc %s(k *%s)\n", s.symbol(v), v.args)
		cases = append(cases, fmt.Sprintf("case %s:\n%s(k)\n", v.when, s.symbol(v)))
	}
	if variants[0].when == "" {
		fmt.Fprintf(w, "%s(k)\n", s.symbol(variants[0]))
		return
	}
	subject := ""
	if f.keyed {
		subject = "k.key()"
	}
	fmt.Fprintf(w, "switch %s {\n%sdefault:\nreturn false\n}\n", subject, strings.Join(cases, ""))
}

func gofmt(source []byte) []byte {
	text, err := format.Source(source)
	if err != nil {
		log.Fatal(err)
	}
	return text
}
