package onnxout

import (
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
)

// unconverted says why each operator that has no converter needs none, or is refused.
var unconverted = map[string]string{
	"only the compiler makes it":                        "Formula",
	"only variants for inference have them":             "SequenceAttention WritePages",
	"refused: ONNX has no such operator":                "DeltaRule Mixture SequenceConv",
	"it is only a part of others":                       "Bins",
	"refused: it keeps its tables in a form of its own": "Forest Lookup NGrams",
	"refused: ONNX has it only inside other operators":  "Couple Entries Tokenize",
}

func TestEveryOperatorIsConvertedOrDeclared(t *testing.T) {
	accounted, known := map[string]bool{}, testenv.OperatorTypes(t, "../../ops", "Infer", "Run")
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
	for _, name := range testenv.OperatorTypes(t, "../../ops", "Expand") {
		accounted[name] = true // its decomposition serves
	}
	for _, name := range known {
		if !accounted[name] {
			t.Errorf("%s has no converter, and is not declared to need none", name)
		}
	}
}

// WriteWithin is Write with a limit past which the weights get a file of their own.
var WriteWithin = write
