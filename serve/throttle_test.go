package serve

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestThrottleHalvesOnATimeoutAndRecovers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const offered = 100
		throttle := &throttle{timeout: time.Minute}
		// round has all that are admitted take some time, and returns how many they were.
		round := func(took time.Duration) (admitted int) {
			time.Sleep(time.Second)
			begun := time.Now()
			for admitted < offered && throttle.enter() {
				admitted++
			}
			time.Sleep(took)
			for range admitted {
				throttle.leave(begun, took < time.Minute, took >= time.Minute)
			}
			return admitted
		}
		const late, slow, quick = time.Minute, 55 * time.Second, time.Second
		for i, step := range []struct {
			took time.Duration
			want int
		}{
			{late, 100}, {late, 50}, {late, 25}, {late, 12}, {late, 8}, {slow, 8}, {quick, 8},
			{slow, 16}, {slow, 16}, {slow, 16}, {slow, 16}, {slow, 16}, {slow, 100},
		} {
			if got := round(step.took); got != step.want {
				t.Errorf("round %d admitted %d, want %d", i, got, step.want)
			}
		}
	})
}
