package main

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestServeUntilInterrupted(t *testing.T) {
	t.Setenv(keyVariable, "sesame\n")
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	logs, stderr := io.Pipe()
	status := make(chan int, 1)
	go func() {
		args := strings.Fields("serve --addr 127.0.0.1:0 --log-json xor=../../testdata/xor.onnx")
		status <- execute(ctx, args, nil, io.Discard, stderr)
		stderr.Close()
	}()
	var listening struct{ Address string }
	check(t, json.NewDecoder(logs).Decode(&listening))
	go io.Copy(io.Discard, logs) //nolint:errcheck // it ends with the pipe
	for key, want := range map[string]int{"sesame": 200, "": 401} {
		request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+listening.Address+"/v2/models/xor", nil)
		request.Close, request.Header["Authorization"] = true, []string{"Bearer " + key}
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		response.Body.Close()
		if response.StatusCode != want {
			t.Errorf("the key %q got %d", key, response.StatusCode)
		}
	}
	interrupt()
	if <-status != 0 {
		t.Error("draining is a failure")
	}
}

func TestServeRefuses(t *testing.T) {
	for line, want := range map[string]int{
		"serve":                                   exitUsage,
		"serve model.onnx":                        exitUsage,
		"serve a=x a=y":                           exitUsage,
		"serve --addr 8080 a=x":                   exitUsage,
		"serve --max-requests -1 a=x":             exitUsage,
		"serve --max-body 1TB a=x":                exitUsage,
		"serve --addr 127.0.0.1:0 a=missing.onnx": exitFailure,
	} {
		if status, _, stderr := invoke(t, "", line); status != want {
			t.Errorf("%s: status %d: %s", line, status, stderr)
		}
	}
	t.Setenv(keyVariable, "")
	if _, _, stderr := invoke(t, "", "serve --addr 127.0.0.1:0 a=x"); !strings.Contains(stderr, "set, but empty") {
		t.Errorf("an empty key gave %q", stderr)
	}
}
