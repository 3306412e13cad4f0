package engine

import "github.com/skiff/skiff/internal/graph"

// Trace returns the graph from some inputs to some outputs, both []*expr.Var.
// Package expr sets it, so that package op needs no graph in expr's public API.
var Trace func(inputs, outputs any) (*graph.Graph, error)
