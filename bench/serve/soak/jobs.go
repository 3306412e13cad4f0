package main

import (
	"bytes"
	"errors"
	"fmt"
	"mime/multipart"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/bench/internal/wav"
)

// job is the requests for one model.
type job struct {
	name     string
	requests []request
	// capacity is how many of them the server answers in a second, when it has no others.
	capacity float64
}

type request struct {
	path, contentType string
	body              []byte
	// want is the idle server's answer.
	want string
}

var subjects = []string{"cats", "rivers", "tax law", "winter", "trains", "music", "old cities", "bread"}

func embeddings() *job {
	j := &job{name: "embeddings"}
	for i, subject := range subjects {
		text := strings.Repeat("This is a short note about "+subject+". ", 1+i)
		body := fmt.Appendf(nil, `{"input": [%q], "encoding_format": "base64"}`, text)
		j.requests = append(j.requests, request{path: "/v1/embeddings", body: body})
	}
	return j
}

// chats has a stream for every second request, as transcriptions does.
func chats() *job {
	const form = `{"messages": [{"role": "user", "content": %q}], "temperature": 0, "max_tokens": 32, "stream": %t}`
	j := &job{name: "chats"}
	for i, subject := range subjects {
		body := fmt.Appendf(nil, form, "Tell me a story about "+subject+".", i%2 == 0)
		j.requests = append(j.requests, request{path: "/v1/chat/completions", body: body})
	}
	return j
}

func transcriptions(speech wav.Recording) *job {
	const clips, seconds = 4, 5
	j := &job{name: "transcriptions"}
	for i := range clips {
		var body bytes.Buffer // writing to which cannot fail
		form := multipart.NewWriter(&body)
		_ = form.WriteField("stream", strconv.FormatBool(i%2 == 0))
		file, _ := form.CreateFormFile("file", "speech.wav")
		_, _ = file.Write(speech.Clip(i*seconds, seconds))
		_ = form.Close()
		j.requests = append(j.requests,
			request{path: "/v1/audio/transcriptions", contentType: form.FormDataContentType(), body: body.Bytes()})
	}
	return j
}

// calibrate notes the idle server's answers, and then measures its capacity.
func (j *job) calibrate(url string) (err error) {
	for i := range j.requests {
		j.requests[i].want, err = ask(url, &j.requests[i], prompt)
		if err != nil {
			return fmt.Errorf("%s: %w", j.name, err)
		}
	}
	const clients, length = 16, 5 * time.Second
	var answered atomic.Int64
	var all sync.WaitGroup
	errs := make([]error, clients)
	begun := time.Now()
	for client := range clients {
		all.Go(func() {
			for n := client; time.Since(begun) < length && errs[client] == nil; n++ {
				switch err := check(url, &j.requests[n%len(j.requests)], prompt); {
				case err == nil:
					answered.Add(1)
				case errors.Is(err, errBusy):
					time.Sleep(time.Second) // as Retry-After asks
				default:
					errs[client] = fmt.Errorf("%s: %w", j.name, err)
				}
			}
		})
	}
	all.Wait()
	j.capacity = float64(answered.Load()) / time.Since(begun).Seconds()
	return errors.Join(errs...)
}
