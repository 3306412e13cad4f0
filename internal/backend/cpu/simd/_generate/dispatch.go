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

// dispatch writes direct calls: through a function value, the argument structs
// would escape to the heap.
func dispatch(sets []instructionSet) []byte {
	var w, stubs bytes.Buffer
	fmt.Fprint(&w, header, "//go:build !purego\n\npackage simd\n\nvar geometries = [...]geometry{\nportable: portableGeometry,\n")
	for _, s := range sets {
		fmt.Fprintf(&w, "%s: {%[1]q, %d, %d, %d, %t},\n", s.name, s.lanes, s.lanes*s.panelVectors, s.tileRows, s.signed)
	}
	fmt.Fprint(&w, "}\n")
	for _, family := range families {
		for _, args := range argumentTypes(family.variants(sets[0])) {
			fmt.Fprintf(&w, "\nfunc (k *%s) vector() bool {\nswitch active {\n", args)
			for _, s := range sets {
				var users []string
				for _, user := range sets {
					if user.provider(family.name).name == s.name {
						users = append(users, user.name)
					}
				}
				if users != nil {
					fmt.Fprintf(&w, "case %s:\n", strings.Join(users, ", "))
					s.writeCalls(&w, &stubs, slices.DeleteFunc(family.variants(s), func(v variant) bool { return v.args != args }))
				}
			}
			fmt.Fprint(&w, "default:\nreturn false\n}\nreturn true\n}\n")
		}
	}
	return gofmt(append(w.Bytes(), stubs.Bytes()...))
}

func (s instructionSet) writeCalls(w, stubs *bytes.Buffer, variants []variant) {
	var cases []string
	for _, v := range variants {
		fmt.Fprintf(stubs, "\n//go:noescape\nfunc %s(k *%s)\n", s.symbol(v), v.args)
		cases = append(cases, fmt.Sprintf("case %s:\n%s(k)\n", v.when, s.symbol(v)))
	}
	if variants[0].when == "" {
		fmt.Fprintf(w, "%s(k)\n", s.symbol(variants[0]))
	} else {
		fmt.Fprintf(w, "switch {\n%sdefault:\nreturn false\n}\n", strings.Join(cases, ""))
	}
}

func dispatchToTwins(archs []string) []byte {
	var w bytes.Buffer
	fmt.Fprintf(&w, "%s//go:build purego || !(%s)\n\npackage simd\n\n", header, strings.Join(archs, " || "))
	fmt.Fprint(&w, "var geometries = [...]geometry{portable: portableGeometry}\n\nfunc supported() []instructionSet { return nil }\n\n")
	for _, family := range families {
		for _, args := range argumentTypes(family.variants(instructionSets[0])) {
			fmt.Fprintf(&w, "func (*%s) vector() bool { return false }\n", args)
		}
	}
	return gofmt(w.Bytes())
}

func gofmt(source []byte) []byte {
	text, err := format.Source(source)
	if err != nil {
		log.Fatal(err)
	}
	return text
}
