package memory

import (
	"errors"
	"testing"
)

func TestPoolSharesOneBudget(t *testing.T) {
	pool := NewPool(100)
	first, second := pool.Open(), pool.Open()
	take := func(a *Account, n int, want error) {
		t.Helper()
		if err := a.Take(n); !errors.Is(err, want) {
			t.Fatalf("taking %d with %d held: got %v, want %v", n, pool.Held(), err, want)
		}
	}
	take(first, 60, nil)
	take(second, 41, ErrBusy)
	take(first, 41, ErrTooLarge)
	take(second, 40, nil)
	first.Give(10)
	take(second, 10, nil)
	first.Close()
	second.Close()
	if pool.Held() != 0 {
		t.Errorf("%d bytes are still held", pool.Held())
	}
}

func TestSparesGoWhenTheirRoomIsNeeded(t *testing.T) {
	pool, dropped := NewPool(100), ""
	job := pool.Open()
	spares := map[string]*Spare{}
	for _, name := range []string{"a", "b", "c"} {
		if err := job.Take(20); err != nil {
			t.Fatal(err)
		}
		spares[name] = job.Leave(20, 10, func() { dropped += name })
	}
	spares["a"].Forget()
	for _, step := range []struct {
		take int
		want string
	}{{40, ""}, {1, "b"}, {29, "b"}, {30, "bc"}} {
		if err := job.Take(step.take); err != nil || dropped != step.want {
			t.Fatalf("with %d held: dropped %q, want %q (%v)", pool.Held(), dropped, step.want, err)
		}
	}
}
