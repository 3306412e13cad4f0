package ops

import (
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/tensor"
)

// inBlocks shares rows across the team, some at a time, until the run is
// cancelled. It is for plain kernels that have no tuned twin.
func inBlocks(c *Call, rows, block int, do func(worker, first, end int)) {
	c.Team.For((rows+block-1)/block, parallel.Func(func(worker, part int) {
		graph.Check(c.Context.Err())
		do(worker, part*block, min(part*block+block, rows))
	}))
}

// scratchEach is [Scratch] with a matrix for each worker.
func scratchEach[T any](c *Call, rows, columns int) func(worker int) []T {
	const gap = 16 // keeps the workers off each other's cache lines
	pitch := tensor.ShapeOf(rows, columns+gap).Size()
	all := Scratch[T](c.Workspace, tensor.ShapeOf(c.Team.Size(), pitch).Size())
	return func(worker int) []T { return all[worker*pitch:][:rows*columns] }
}
