//go:build !gpu

package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

const howToGetGPUs = "go install -tags gpu ./cmd/skiff"

func TestDevicesWithoutTheTag(t *testing.T) {
	succeed(t, "devices", "cpu  ", "reference  ", "opencl  ", "cuda  ", howToGetGPUs)
	var found []map[string]any
	check(t, json.Unmarshal([]byte(succeed(t, "devices --json")), &found))
	cpu := found[0]
	if cpu["device"] != "cpu" || cpu["available"] != true || cpu["description"] == nil || cpu["error"] != nil {
		t.Errorf("the first device is %v", cpu)
	}
	for _, kind := range gpuKinds {
		if !slices.ContainsFunc(found, func(d map[string]any) bool {
			return d["device"] == string(kind) && d["available"] == false && d["error"] == errNoGPU.Error()
		}) {
			t.Errorf("no reason for %s in %v", kind, found)
		}
	}
}

func TestAskingForAGPUSaysHowToGetOne(t *testing.T) {
	enterSamples(t)
	for _, command := range []string{"run model.onnx", "bench model.onnx", "inspect model.onnx", "verify cases"} {
		for _, place := range []string{"opencl", "cuda:1"} {
			status, stdout, stderr := invoke(t, "", command+" --device "+place)
			if status != exitFailure || stdout != "" || !strings.Contains(stderr, howToGetGPUs) {
				t.Errorf("%s on %s: status %d, output %q, error %q", command, place, status, stdout, stderr)
			}
		}
	}
}
