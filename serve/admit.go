package serve

import (
	"net/http"
	"time"
)

func busy(reason string) error {
	return refusal(http.StatusTooManyRequests, "the server is busy: %s", reason)
}

var (
	errQueueFull = busy("its queue is full")
	errNoTurn    = busy("the request's turn did not come")
)

// admit reads a request's body and handles it, if there is room for both.
func (x *exchange) admit(handle func(*exchange) error) (err error) {
	if x.r.ContentLength > x.config.MaxBody {
		return x.tooLarge()
	}
	if x.admitted.Load() >= int64(x.config.MaxRequests) {
		return errQueueFull
	}
	if err := x.readBody(); err != nil {
		return err
	}
	// Only now is it counted, so that uploads which stall fill no queue.
	defer x.admitted.Add(-1)
	admitted := x.admitted.Add(1)
	if admitted > int64(x.config.MaxRequests) {
		return errQueueFull
	}
	x.crowdedBefore = x.crowdedArrivals.Load()
	if admitted > fewRequests {
		x.crowdedArrivals.Add(1)
	}
	defer func() { err = x.leaveModel(err) }()
	return handle(x)
}

// patience is how much longer the request may wait for its turn.
func (x *exchange) patience() time.Duration { return x.config.Timeout/2 - time.Since(x.begun) }

// run does some work when the model has room for it. Requests take their turns in order,
// and one that has had a turn waits for its next as long as it may run.
func (x *exchange) run(m *served, work func() error) error {
	select {
	case m.runs <- struct{}{}:
	default:
		var late <-chan time.Time
		if !x.hadTurn {
			late = time.After(x.patience())
		}
		select {
		case m.runs <- struct{}{}:
		case <-late:
			return errNoTurn
		case <-x.ctx.Done():
			return x.ctx.Err()
		}
	}
	defer func() { <-m.runs }()
	x.hadTurn = true
	return work()
}
