// Package compile makes a graph faster without changing what it computes.
package compile

import (
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/memory"
)

// Optimize runs the passes for a place. The reference place has none.
func Optimize(g *graph.Graph, _ device.Place, _ memory.Budget) *graph.Graph { return g }
