package serve

import (
	"context"
	"errors"
	"sync"
	"time"
)

// Requests that share a model all slow each other. If too many begin, none ends within the timeout, and all their
// work is lost. How many is too many depends on the model, the requests and the machine, so the server learns it as
// TCP learns its window: a timeout halves the number, and each quick answer adds one.

const (
	// fewRequests are too few to blame for a timeout. A throttle always admits so many.
	fewRequests = 8
	// A throttle lifts after so many timeouts' worth of time in which no request has timed out.
	throttleLife = 5
)

var errThrottled = busy("the model has as many requests as it can answer in time")

// throttle limits the requests that wait for one model or run on it.
type throttle struct {
	timeout time.Duration

	mu       sync.Mutex
	requests int
	limit    int       // 0 is none
	halved   time.Time // when the limit last was
}

// enter reports whether one more request may begin.
func (t *throttle) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Since(t.halved)/throttleLife > t.timeout {
		t.limit = 0
	}
	if t.limit > 0 && t.requests >= t.limit {
		return false
	}
	t.requests++
	return true
}

// leave follows enter, for a request that had begun at some time.
func (t *throttle) leave(begun time.Time, answered, crowdedOut bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case crowdedOut && begun.After(t.halved): // an older request says nothing of the present limit
		t.limit = max(t.requests/2, fewRequests)
		t.halved = time.Now()
	case answered && t.limit > 0 && time.Since(begun) < t.timeout/2:
		t.limit++
	}
	t.requests--
}

// enterModel counts the request against a model's throttle, until [exchange.leaveModel].
func (x *exchange) enterModel(m *served) error {
	if !m.throttle.enter() {
		return errThrottled
	}
	x.entered = m
	return nil
}

// leaveModel returns the request's error. That becomes a 429 if it timed out among many others,
// since it may well be answered later.
func (x *exchange) leaveModel(err error) error {
	if x.entered == nil {
		return err
	}
	timedOut := err != nil && errors.Is(context.Cause(x.ctx), context.DeadlineExceeded)
	crowdedOut := timedOut && x.crowdedArrivals.Load() > x.crowdedBefore
	x.entered.throttle.leave(x.begun, err == nil, crowdedOut)
	if crowdedOut {
		return busy("among so many others, the request did not end within " + x.config.Timeout.String())
	}
	return err
}
