package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/skiff/skiff/internal/exec"
	"github.com/skiff/skiff/internal/generate"
)

func printSpeed(d *generate.Decoder, prompt []int64, tokens, rounds int) {
	// Each text gets a first token of its own, or it would find its prompt in the cache.
	write := func(tokens int, observe func(exec.Event), atFirst func()) {
		prompt[0]++
		continueGreedily(d, slices.Clone(prompt), tokens, observe, atFirst)
	}
	write(tokens, nil, func() {})
	for range rounds {
		var first time.Time
		start := time.Now()
		write(tokens, nil, func() { first = time.Now() })
		rate := float64(tokens-1) / time.Since(first).Seconds()
		fmt.Printf("first token after %.3f ms, then %.3f tokens/s\n", 1e3*first.Sub(start).Seconds(), rate)
	}

	const profiledTokens = 8
	ofPrompt, ofTokens := profile{}, profile{}
	current := ofPrompt
	write(1+profiledTokens, func(e exec.Event) { current.add(e) }, func() { current = ofTokens })
	ofTokens.print("a token", profiledTokens)
	ofPrompt.print("the prompt", 1)
}

func continueGreedily(d *generate.Decoder, prompt []int64, tokens int, observe func(exec.Event), atFirst func()) {
	written := 0
	choose := func(logits []float32, p generate.Progress) (generate.Choice[bool], error) {
		if written == 0 {
			atFirst()
		}
		written++
		id := int64(max(slices.Index(logits, slices.Max(logits)), 0))
		if p.Shortlist != nil {
			id = p.Shortlist[id]
		}
		return generate.Choice[bool]{IDs: []int64{id}, Ends: written == tokens}, nil
	}
	// Drafts would flatter a seeded model, which repeats itself.
	ctx := generate.WithSettings(context.Background(), generate.Settings{NoDrafts: true, Observe: observe})
	request := generate.Request[bool]{Prompt: prompt, Choose: choose, Likeliest: 1}
	for _, err := range generate.Continue(ctx, d, request) {
		check(err)
	}
}

// profile has the times of the steps, by their operator, kernel and output.
type profile map[string][]time.Duration

func (p profile) add(e exec.Event) {
	kind := fmt.Sprint(e.Op, ", ", e.Kernel, ", ", e.Shape)
	p[kind] = append(p[kind], e.Duration)
}

func (p profile) total(kind string) (sum time.Duration) {
	for _, duration := range p[kind] {
		sum += duration
	}
	return sum
}

func (p profile) print(title string, passes int) {
	fmt.Printf("\nThe steps of %s, with a wait for the device after each:\n       ms  steps\n", title)
	slowestFirst := func(a, b string) int { return cmp.Compare(p.total(b), p.total(a)) }
	for _, kind := range slices.SortedFunc(maps.Keys(p), slowestFirst) {
		fmt.Printf("%9.3f %6d  %s\n", 1e3*p.total(kind).Seconds()/float64(passes), len(p[kind])/passes, kind)
	}
}
