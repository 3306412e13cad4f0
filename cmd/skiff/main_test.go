package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/tools/measure"
	"github.com/skiff/skiff/tensor"
	"github.com/skiff/skiff/tensorfile"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, path string, data []byte) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o777))
	check(t, os.WriteFile(path, data, 0o666))
}

// invoke runs a command line whose words have no spaces.
func invoke(t *testing.T, stdin, line string) (status int, stdout, stderr string) {
	var out, complaints strings.Builder
	status = execute(t.Context(), strings.Fields(line), strings.NewReader(stdin), &out, &complaints)
	return status, out.String(), complaints.String()
}

// succeed runs a command line, whose output must hold each of want.
func succeed(t *testing.T, line string, want ...string) string {
	t.Helper()
	status, stdout, stderr := invoke(t, "", line)
	if status != 0 || stderr != "" {
		t.Fatalf("%s: status %d: %s", line, status, stderr)
	}
	for _, part := range want {
		if !strings.Contains(stdout, part) {
			t.Errorf("%s: want %q in:\n%s", line, part, stdout)
		}
	}
	return stdout
}

// enterSamples moves to a folder of models and inputs, good and bad.
func enterSamples(t *testing.T) {
	t.Chdir(t.TempDir())
	x := onnxtest.Input("x", tensor.Float32, "batch", 2)
	model := onnxtest.Model(17, x,
		onnxtest.Initializer("w", tensor.Of([]float32{1, 2, 3, 4}, 2, 2)),
		onnxtest.Node("MatMul", "x w", "z", onnxtest.Name("a\"];\\N&lt;\n\x1b")), onnxtest.Node("Log", "x", "y"),
		onnxtest.Output("z", tensor.Float32, "batch", 2), onnxtest.Output("y", tensor.Float32, "batch", 2))
	write(t, "model.onnx", model)
	write(t, "truncated.onnx", model[:len(model)/2])
	write(t, "pointer.onnx", []byte("version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"))
	write(t, "page.onnx", []byte("<!DOCTYPE html><html></html>"))
	write(t, "odd.onnx", onnxtest.Model(17, x,
		onnxtest.Node("Whirl", "x", "a"), onnxtest.Node("Twirl", "a", "y"), onnxtest.Output("y", tensor.Float32)))
	write(t, "list.onnx", onnxtest.Model(17, x, onnxtest.Node("SequenceConstruct", "x", "s"),
		onnxtest.OutputOf("s", onnxtest.SequenceOf(onnxtest.Unranked(tensor.Float32)))))
	good := tensor.Of([]float32{1, 0}, 1, 2)
	for path, named := range map[string]tensorfile.Named{
		"x.npy": {Tensor: good}, "a=b.npz": {Name: "x", Tensor: good}, "misnamed.npz": {Name: "pixels", Tensor: good},
		"wide.npy":   {Tensor: tensor.Zeros(tensor.Float32, 1, 3)},
		"double.npy": {Tensor: tensor.Zeros(tensor.Float64, 1, 2)},
	} {
		check(t, tensorfile.Write(path, &tensorfile.File{Tensors: []tensorfile.Named{named}}))
	}
	for name, second := range map[string]float32{"right": 2, "wrong": 2.5} {
		write(t, "cases/"+name+"/model.onnx", model)
		write(t, "cases/"+name+"/test_data_set_0/input_0.pb", onnxtest.Tensor("x", good))
		output := tensor.Of([]float32{1, second}, 1, 2)
		write(t, "cases/"+name+"/test_data_set_0/output_0.pb", onnxtest.Tensor("z", output))
	}
}

func TestRun(t *testing.T) {
	enterSamples(t)
	for _, input := range []string{"x.npy", "x=x.npy", "a=b.npz", "x=misnamed.npz"} {
		succeed(t, "run model.onnx --json -i "+input,
			`{"z":{"dtype":"float32","shape":[1,2],"data":[1,2]},`+
				`"y":{"dtype":"float32","shape":[1,2],"data":[0,"-Infinity"]}}`)
	}
	succeed(t, "run model.onnx -i x.npy --device reference --precision high --threads 1", "z: float32[1, 2]")
	succeed(t, "run list.onnx -i x.npy", "s: sequence of 1")
	succeed(t, "run list.onnx -i x.npy --json", `{"s":[{"dtype":"float32","shape":[1,2],"data":[1,0]}]}`)
	succeed(t, "run model.onnx -i x.npy -o out.npz")
	file, err := tensorfile.Read("out.npz")
	check(t, err)
	first := file.Tensors[0]
	if len(file.Tensors) != 2 || first.Name != "z" || tensor.Data[float32](first.Tensor)[1] != 2 {
		t.Errorf("out.npz holds %v", file.Tensors)
	}
}

func TestEachFaultGetsOneClearLine(t *testing.T) {
	enterSamples(t)
	for line, want := range map[string]string{
		"run model.onnx":                       `missing input "x" (float32[batch, 2])`,
		"run model.onnx -i misnamed.npz":       `no input "pixels": its inputs are ["x"]`,
		"run model.onnx -i X=x.npy":            `no input "X"`,
		"run model.onnx -i wide.npy":           "want float32[batch, 2], got float32[1, 3]",
		"run model.onnx -i double.npy":         "want float32[batch, 2], got float64[1, 2]",
		"run model.onnx -i x.npy -i x=x.npy":   "given twice",
		"run model.onnx -i absent.npy":         "absent.npy",
		"run model.onnx -i x.npy -o out.npy":   "holds one tensor",
		"run model.onnx -i x.npy -o no/y.npz":  "there is no folder no",
		"run model.onnx --device abacus":       `unknown device "abacus"`,
		"run list.onnx -i x.npy -o out.npz":    "use --json",
		"run truncated.onnx -i x.npy":          "truncated.onnx: ",
		"inspect truncated.onnx":               "is truncated",
		"run pointer.onnx":                     "Git LFS pointer",
		"bench page.onnx":                      "HTML page",
		"inspect org/name":                     "hf:org/name",
		"run odd.onnx":                         "unsupported operators: Twirl, Whirl",
		"inspect odd.onnx --dot":               "unsupported operators: Twirl, Whirl",
		"bench model.onnx --shape x=1,3":       "got float32[1, 3]",
		"verify absent":                        "absent",
		"embed a --model model.onnx":           "needs a tokenizer.json",
		"embed --model model.onnx --file gone": "gone",
	} {
		status, stdout, stderr := invoke(t, "", line)
		oneLine := strings.Count(stderr, "\n") == 1
		if status != exitFailure || stdout != "" || !oneLine || !strings.Contains(stderr, want) {
			t.Errorf("%s: status %d, output %q, error %q; want %q", line, status, stdout, stderr, want)
		}
	}
}

func TestWrongUsage(t *testing.T) {
	for _, line := range []string{
		"walk", "run", "run a b", "run a --fast", "run a -o out.txt",
		"run a --threads -1", "run a --precision best", "run a --device cpu:x",
		"inspect a --dot --json", "bench a --runs 0", "bench a --shape 1,2", "bench a --shape x=1,-2",
		"verify", "verify a --atol nan", "embed", "embed a -o out.npz",
		"version 2", "devices cuda", "help nope", "help run nope",
	} {
		status, stdout, stderr := invoke(t, "", line)
		if status != exitUsage || stdout != "" || !strings.Contains(stderr, "--help") {
			t.Errorf("%s: status %d, output %q, error %q", line, status, stdout, stderr)
		}
	}
	for _, cmd := range newRoot().Commands() {
		succeed(t, "help "+cmd.Name(), succeed(t, cmd.Name()+" --help", "Examples:", "  skiff "+cmd.Name()))
	}
}

func TestInspect(t *testing.T) {
	enterSamples(t)
	succeed(t, "inspect odd.onnx",
		"ONNX, opset 17", "x  float32[batch, 2]", "unsupported operators:\n  Twirl\n  Whirl\n")
	if plan := succeed(t, "inspect model.onnx --plan", "plan:", "MatMul"); strings.Contains(plan, "\x1b") {
		t.Errorf("a name reached the terminal raw: %q", plan)
	}
	succeed(t, "inspect model.onnx --dot", "input0 -> step0", `a\\\"];\\\\N&amp;lt;`)
	var got struct {
		Inputs    []struct{ Shape []any }
		Operators map[string]int
		Plan      []struct{ Kernel string }
	}
	check(t, json.Unmarshal([]byte(succeed(t, "inspect model.onnx --plan --json")), &got))
	shape := got.Inputs[0].Shape
	if shape[0] != "batch" || shape[1] != 2.0 || got.Operators["Log"] != 1 || got.Plan[0].Kernel == "" {
		t.Errorf("got %+v", got)
	}
}

func TestBench(t *testing.T) {
	enterSamples(t)
	succeed(t, "bench model.onnx -i x.npy --runs 2 --profile", "GFLOP/s", "MatMul", "median")
	var r measure.Report
	check(t, json.Unmarshal([]byte(succeed(t, "bench model.onnx --shape batch=5 --runs 3 --json --trace trace.json",
		`"median_ms"`, `"min_ms"`, `"p99_ms"`, `"load_ms"`, `"peak_rss_bytes"`, `"flops"`, `"peak_gflops"`)), &r))
	asAsked := r.Runs == 3 && fmt.Sprint(r.Inputs) == "[{x float32[5, 2] float32 [5 2]}]"
	ordered := r.MinMS <= r.MedianMS && r.MedianMS <= r.P99MS
	if !asAsked || !ordered || r.Flops < 2*5*2*2 || r.PeakRSSBytes < 1<<20 {
		t.Errorf("got %+v", r)
	}
	var trace struct{ TraceEvents []struct{ Name, Ph string } }
	data, err := os.ReadFile("trace.json")
	check(t, errors.Join(err, json.Unmarshal(data, &trace)))
	if len(trace.TraceEvents) != 3*2 || trace.TraceEvents[0].Ph != "X" {
		t.Errorf("the trace is %s", data)
	}
}

func TestVerify(t *testing.T) {
	enterSamples(t)
	want := "FAIL " + filepath.Join("cases", "wrong") +
		": test_data_set_0: output \"z\": 1 of 2 elements differ, first at [0, 1]: want 2.5, got 2\n" +
		"1 passed, 1 failed\n"
	status, stdout, stderr := invoke(t, "", "verify cases")
	if status != exitFailure || stdout != want || stderr != "" {
		t.Errorf("status %d, output %q, error %q", status, stdout, stderr)
	}
	succeed(t, "verify cases --atol 0.5", "2 passed, 0 failed\n")
	succeed(t, "verify cases --rtol 0.25", "2 passed, 0 failed\n")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space") }

func TestLostOutputAndInterruptionAreFailures(t *testing.T) {
	enterSamples(t)
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	var stderr strings.Builder
	first := execute(t.Context(), []string{"run", "model.onnx", "-i", "x.npy"}, nil, fullDisk{}, &stderr)
	second := execute(cancelled, []string{"bench", "model.onnx"}, nil, io.Discard, &stderr)
	if first != exitFailure || second != exitFailure || stderr.String() != "skiff: no space\nskiff: interrupted\n" {
		t.Errorf("statuses %d and %d, errors %q", first, second, &stderr)
	}
}
