package serve

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// gated embeds a text as its length, and tells of each batch before it waits to be let through.
func gated() (b *batcher, batches chan []string, gate chan struct{}) {
	batches, gate = make(chan []string, 9), make(chan struct{})
	return &batcher{workers: 1, observe: func(float64) {}, embed: func(ctx context.Context, texts []string) (vectors [][]float32, tokens []int, _ error) {
		batches <- texts
		select {
		case <-gate:
		case <-ctx.Done():
			return nil, nil, ctx.Err()
		}
		for _, text := range texts {
			if text == "bad" {
				return nil, nil, errors.New(text)
			}
			vectors, tokens = append(vectors, []float32{float32(len(text))}), append(tokens, 1)
		}
		return vectors, tokens, nil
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
		same(t, <-first+<-second+<-third, "[[1]] 1 <nil>[[2] [3]] 2 <nil>[] 0 bad")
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
		same(t, <-stays, "[[3]] 1 <nil>")
	})
}

func TestPatienceEndsOnlyAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, _, gate := gated()
		runs, waits := ask(t.Context(), b, "a"), ask(t.Context(), b, "b")
		same(t, <-waits, "[] 0 "+errNoTurn.Error())
		close(gate)
		same(t, <-runs, "[[1]] 1 <nil>")
	})
}

func TestSmallRequestsPassLargeOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, batches, gate := gated()
		large, small := ask(t.Context(), b, slices.Repeat([]string{"a"}, 3*gatheredTexts)...), ask(t.Context(), b, "small")
		close(gate)
		<-batches
		same(t, <-batches, "[small]")
		same(t, <-small, "[[5]] 1 <nil>")
		same(t, strings.Count(<-large, "[1]"), fmt.Sprint(3*gatheredTexts))
	})
}
