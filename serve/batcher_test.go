package serve

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"
)

// gated embeds a text as its length, and tells of each batch before it waits to be let through.
func gated() (b *batcher, batches chan []string, gate chan struct{}) {
	batches, gate = make(chan []string, 9), make(chan struct{})
	return &batcher{workers: 1, observe: func(float64) {}, embed: func(ctx context.Context, texts []string) (vectors [][]float32, _ error) {
		batches <- texts
		select {
		case <-gate:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		for _, text := range texts {
			if text == "bad" {
				return nil, errors.New(text)
			}
			vectors = append(vectors, []float32{float32(len(text))})
		}
		return vectors, nil
	}}, batches, gate
}

// ask starts a request, and returns when it runs or waits.
func ask(ctx context.Context, b *batcher, texts ...string) <-chan string {
	answer := make(chan string, 1)
	go func() { answer <- fmt.Sprint(b.do(ctx, texts, time.Hour)) }()
	synctest.Wait()
	return answer
}

func same(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestBatchesAreWhatCameMeanwhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, batches, gate := gated()
		start := time.Now()
		first, second, third := ask(t.Context(), b, "a"), ask(t.Context(), b, "bb", "ccc"), ask(t.Context(), b, "bad")
		close(gate)
		same(t, <-first+<-second+<-third, "[[1]] <nil>[[2] [3]] <nil>[] bad")
		same(t, [][]string{<-batches, <-batches}, "[[a] [bb ccc bad]]")
		same(t, time.Since(start), "0s")
	})
}

func TestBatchGoesOnWhileAClientRemains(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, batches, gate := gated()
		early, leaveEarly := context.WithCancel(t.Context())
		late, leaveLate := context.WithCancel(t.Context())
		ask(early, b, "a")
		ask(late, b, "bb")
		stays := ask(t.Context(), b, "ccc")
		leaveEarly()
		same(t, [][]string{<-batches, <-batches}, "[[a] [bb ccc]]")
		leaveLate()
		synctest.Wait()
		close(gate)
		same(t, <-stays, "[[3]] <nil>")
	})
}

func TestPatienceEndsOnlyAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _, gate := gated()
		runs, waits := ask(t.Context(), b, "a"), ask(t.Context(), b, "b")
		same(t, <-waits, "[] "+errNoTurn.Error())
		close(gate)
		same(t, <-runs, "[[1]] <nil>")
	})
}
