// Package formula spells, in the engine's operators, those that several formats have
// and that need no kernel of their own. An importer reads the attributes, and calls these.
package formula

import (
	"math"

	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

type value = *graph.Value

// toEnd is a bound past the end of any axis.
const toEnd = math.MaxInt

func isZero(b *ops.Builder, x value) value { return b.Op(ops.Equal, x, ops.Like(x, 0)) }

func flat(b *ops.Builder, x value) value { return b.Reshape(x, -1) }

// take returns the slices of x at some indices along its first axis.
func take(b *ops.Builder, x, indices value) value { return b.Op(ops.Gather{}, x, indices) }
