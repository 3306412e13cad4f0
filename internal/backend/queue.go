package backend

import (
	"context"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/internal/base/parallel"
	"github.com/skiff/skiff/internal/graph"
	"github.com/skiff/skiff/internal/ops"
)

// Queue is how one run at a time reaches a device that has kernels. Its work may
// fail after the run has ended, so failures travel with the memory.
type Queue interface {
	// Copier also copies to the device and from it, for a region that is one run
	// of elements. A copy from it fails if the run's work has.
	ops.Copier
	// Depend makes a failure of the work that writes an input the run's own.
	Depend(input *graph.Remote)
	// Publish makes the run's failures those of a result.
	Publish(result *graph.Remote)
	// Wait blocks until the run's work so far is done.
	Wait(ctx context.Context)
	// End forgets the run.
	End()
}

// NewWorkspace returns what the steps of one run at a time share.
func (b *Backend) NewWorkspace(threads int, budget memory.Budget) *ops.Workspace {
	w := &ops.Workspace{Team: parallel.NewTeam(threads), Budget: budget, Copier: plainCopier{}}
	if b.NewCopier != nil {
		w.Copier = b.NewCopier()
	}
	if b.NewQueue != nil {
		w.Copier = &sidedCopier{host: w.Copier, queue: b.NewQueue()}
	}
	return w
}

// QueueOf returns a workspace's queue, or nil if its back end has none.
func QueueOf(w *ops.Workspace) Queue {
	if sided, ok := w.Copier.(*sidedCopier); ok {
		return sided.queue
	}
	return nil
}

type plainCopier struct{}

func (plainCopier) Copy(_ *ops.Workspace, r *ops.Region, dst, src *graph.Array) { r.Copy(dst, src) }

// sidedCopier leaves to the host the copies that do not touch the device.
type sidedCopier struct {
	host  ops.Copier
	queue Queue
}

func (s *sidedCopier) Copy(w *ops.Workspace, r *ops.Region, dst, src *graph.Array) {
	if dst.Remote == nil && src.Remote == nil {
		s.host.Copy(w, r, dst, src)
		return
	}
	s.queue.Copy(w, r, dst, src)
}
