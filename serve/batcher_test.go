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
	batches, gate = make(chan []string, 99), make(chan struct{})
	embed := func(ctx context.Context, _ vectorKind, texts []string) (vectors [][]float32, _ error) {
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
	}
	return &batcher{workers: 1, embed: embed}, batches, gate
}

// ask starts a request whose texts have a token for each byte, and returns when it runs or waits.
func ask(ctx context.Context, b *batcher, texts ...string) <-chan string {
	answer := make(chan string, 1)
	var tokens []int
	for _, text := range texts {
		tokens = append(tokens, len(text))
	}
	go func() { answer <- fmt.Sprint(b.do(ctx, vectorKind{}, texts, tokens, time.Hour)) }()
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
		first := ask(t.Context(), b, "a")
		second := ask(t.Context(), b, "bb", "ccc")
		third := ask(t.Context(), b, "bad")
		close(gate)
		same(t, <-first+<-second+<-third, "[[1]] <nil>[[2] [3]] <nil>[] bad")
		same(t, [][]string{<-batches, <-batches}, "[[a] [ccc bb bad]]")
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

// bulk returns the texts of some turns, each of two texts of one letter.
func bulk(letter string, turns int) []string {
	return slices.Repeat([]string{strings.Repeat(letter, turnTokens/2)}, 2*turns)
}

func TestShortRequestWaitsForNoLongOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, batches, gate := gated()
		first, second := ask(t.Context(), b, bulk("a", 3)...), ask(t.Context(), b, bulk("b", 3)...)
		short := ask(t.Context(), b, "short")
		same(t, len(<-batches), "2")
		same(t, <-batches, "[short]") // while the first turn is still at the gate
		close(gate)
		same(t, <-short, "[[5]] <nil>")
		same(t, strings.Count(<-first+<-second, "[256]"), "12")
	})
}

func TestLongRequestsShareByTokens(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, batches, gate := gated()
		few := ask(t.Context(), b, bulk("a", 4)...)
		many := ask(t.Context(), b, slices.Repeat([]string{"b"}, 2*turnTokens)...)
		close(gate)
		<-few
		<-many
		order := ""
		for range 6 {
			order += (<-batches)[0][:1]
		}
		same(t, order, "aabbaa") // two turns each while both wait, though one has 512 times the texts
	})
}
