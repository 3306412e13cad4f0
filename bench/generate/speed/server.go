package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"time"

	"github.com/skiff/skiff/serve"
	"github.com/skiff/skiff/task"
)

// streamPrompt is the tokens in each stream's.
const streamPrompt = 16

func newServer(g *task.Generator) *httptest.Server {
	config := serve.Config{Logger: slog.New(slog.DiscardHandler), Timeout: 10 * time.Minute}
	handler, err := serve.New(map[string]serve.Model{"model": {Generator: g}}, config)
	check(err)
	server := httptest.NewUnstartedServer(handler)
	server.Config.BaseContext = func(net.Listener) context.Context { return withoutDrafts(nil) }
	server.Start()
	return server
}

// stream reads a completion to its end, unless ctx ends first, and calls begun at its first token.
func stream(ctx context.Context, server *httptest.Server, prompt, tokens int, begun func()) {
	s := sampled(tokens)
	body, err := json.Marshal(map[string]any{
		"model": "model", "prompt": words(prompt), "stream": true, "min_tokens": tokens, "max_tokens": tokens,
		"temperature": s.Temperature, "top_k": s.TopK, "top_p": s.TopP, "min_p": s.MinP,
	})
	check(err)
	route := server.URL + "/v1/completions"
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, route, bytes.NewReader(body))
	check(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := server.Client().Do(request)
	if ctx.Err() != nil {
		return
	}
	check(err)
	defer response.Body.Close()
	begun()
	ended := false
	for lines := bufio.NewScanner(response.Body); lines.Scan(); {
		ended = ended || lines.Text() == "data: [DONE]"
	}
	if !ended && ctx.Err() == nil {
		log.Fatalf("a stream did not end well: %s", response.Status)
	}
}

// streamsRate counts the tokens that all generate, over the time that they and their prompts take.
func streamsRate(g *task.Generator) any {
	warmUp(g)
	server := newServer(g)
	defer server.Close()
	var clients sync.WaitGroup
	start := time.Now()
	for range *streams {
		clients.Go(func() { stream(context.Background(), server, streamPrompt, *generated, func() {}) })
	}
	clients.Wait()
	return float64(*streams**generated) / time.Since(start).Seconds()
}

// waitBesideStreams returns the most seconds that a short request waits for its first token beside four long
// ones, while those have prompts left and then while they write.
func waitBesideStreams(g *task.Generator) any {
	warmUp(g)
	server := newServer(g)
	defer server.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var writing sync.WaitGroup
	for range 4 {
		writing.Add(1)
		go stream(ctx, server, *prompt, 1000, writing.Done)
	}
	var waits []float64
	for i := range 6 {
		if i == 3 {
			writing.Wait()
		}
		time.Sleep(50 * time.Millisecond)
		start := time.Now()
		stream(ctx, server, streamPrompt, 1, func() { waits = append(waits, time.Since(start).Seconds()) })
	}
	return slices.Max(waits)
}
