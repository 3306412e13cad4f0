package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var hubConstant = regexp.MustCompile(`(?m)^(?:const |\t)(default\w+) += "(hf:[^"]+)"`)

// hubConstants returns the default models of a package, by the names of their constants.
// Reading the source spares the package from exporting them.
func hubConstants(folder string) (map[string]string, error) {
	files, err := filepath.Glob(filepath.Join(folder, "*.go"))
	if err != nil {
		return nil, err
	}
	constants := map[string]string{}
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		source, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		for _, match := range hubConstant.FindAllStringSubmatch(string(source), -1) {
			constants[match[1]] = match[2]
		}
	}
	return constants, nil
}
