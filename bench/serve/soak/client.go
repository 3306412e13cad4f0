package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"time"
)

// manner is how a client behaves.
type manner struct {
	// stallsSending pauses in the middle of the request's body, and stallsReading after the reply's headers.
	stallsSending, stallsReading bool
	// leaves closes the connection at some time within a stall's length, if the answer has not come.
	leaves bool
}

// stall is shorter than the 10 s after which the server gives up on a body.
const stall = 4 * time.Second

var prompt = manner{}

// manners are drawn evenly, so half of the clients are prompt.
var manners = []manner{
	prompt, prompt, prompt, prompt, prompt,
	{stallsSending: true},
	{stallsReading: true},
	{leaves: true},
	{stallsSending: true, leaves: true},
	{stallsReading: true, leaves: true},
}

var (
	errBusy = errors.New("429")
	errLeft = errors.New("the client left")
)

var client = http.Client{
	Transport: &http.Transport{MaxIdleConnsPerHost: 256},
	Timeout:   5 * time.Minute, // so that a server which hangs fails the check
}

// incidental matches the fields that differ between two right answers.
var incidental = regexp.MustCompile(`"(id|created|cached_tokens)":[^,}]*`)

// check asks, and compares the answer with the idle server's.
func check(url string, r *request, m manner) error {
	got, err := ask(url, r, m)
	if err == nil && got != r.want {
		return fmt.Errorf("a wrong answer, which ends %q", got[max(len(got)-200, 0):])
	}
	return err
}

func ask(url string, r *request, m manner) (answer string, err error) {
	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	if m.leaves {
		time.AfterFunc(rand.N(stall), leave)
	}
	status, body, err := post(ctx, url, r, m)
	switch {
	case err != nil && ctx.Err() != nil:
		return "", errLeft
	case err != nil:
		return "", err
	case status == http.StatusTooManyRequests:
		return "", errBusy
	case status != http.StatusOK:
		return "", fmt.Errorf("%d: %s", status, body)
	}
	return incidental.ReplaceAllString(string(body), ""), nil
}

func post(ctx context.Context, url string, r *request, m manner) (status int, body []byte, err error) {
	var sent io.Reader = bytes.NewReader(r.body)
	if m.stallsSending {
		half := len(r.body) / 2
		sent = io.MultiReader(bytes.NewReader(r.body[:half]), pause{ctx}, bytes.NewReader(r.body[half:]))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+r.path, sent)
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", r.contentType)
	response, err := client.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	var received io.Reader = response.Body
	if m.stallsReading {
		received = io.MultiReader(pause{ctx}, received)
	}
	body, err = io.ReadAll(received)
	return response.StatusCode, body, err
}

// pause is a reader of nothing, which takes a stall's length to say so.
type pause struct{ ctx context.Context }

func (p pause) Read([]byte) (int, error) {
	select {
	case <-time.After(stall):
		return 0, io.EOF
	case <-p.ctx.Done():
		return 0, p.ctx.Err()
	}
}
