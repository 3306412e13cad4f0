package generate

import "math"

// With LongRoPE, all the keys and values of a text change once it is longer than the model's short context.
// Such a text is marked by complementing its first id. It then begins like no short text, and so shares no
// page of one.

// markIfLong has a text that has passed the short context begin again.
func (s *scheduler) markIfLong(t *text) {
	if len(t.ids) > s.sameUpTo(t) {
		s.cache.release(&t.lease)
		t.ids[0] = ^t.ids[0]
	}
}

// sameUpTo returns the length up to which a text keeps the keys and values that it has.
func (s *scheduler) sameUpTo(t *text) int {
	if s.shortContext == 0 || t.isLong() {
		return math.MaxInt
	}
	return s.shortContext
}

func (t *text) isLong() bool { return t.ids[0] < 0 }

// longFlag is isLong as the network takes it.
func (t *text) longFlag() int64 {
	if t.isLong() {
		return 1
	}
	return 0
}

func unmarked(id int64) int64 { return max(id, ^id) }
