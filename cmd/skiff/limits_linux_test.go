package main

import (
	"archive/zip"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/skiff/skiff/internal/format/onnxpb/onnxtest"
	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

const limitedVariable = "SKIFF_TEST_LIMITED"

// TestLimitedProcess is the command, in the process that limited starts.
func TestLimitedProcess(t *testing.T) {
	if args := os.Getenv(limitedVariable); args != "" {
		os.Args = append([]string{"skiff"}, strings.Fields(args)...)
		main()
	}
}

// limited runs the command in a folder under a shell's ulimit, and returns what it said if it exits with 1.
func limited(t *testing.T, dir, ulimit, args string) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	script := "ulimit " + ulimit + ` && exec "$0" -test.run=TestLimitedProcess`
	cmd := exec.CommandContext(t.Context(), "sh", "-c", script, self)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), limitedVariable+"="+args, "HF_HUB_OFFLINE=1", "HF_HUB_CACHE="+dir)
	said, _ := cmd.CombinedOutput()
	if cmd.ProcessState.Sys().(syscall.WaitStatus).ExitStatus() != 1 {
		t.Errorf("%s: %v\n%.2000s", args, cmd.ProcessState, said)
	}
	return string(said)
}

func giving(parts ...Part) []byte { return Model(17, append(parts, OutputOf("y", nil))...) }

func list(name string, values ...int64) Part { return Initializer(name, tensor.Of(values, -1)) }

func expanded(dims ...int64) []Part {
	return []Part{
		Initializer("one", tensor.Scalar[float32](1)),
		list("shape", dims...),
		Node("Expand", "one shape", "y"),
	}
}

func nestedBranches(depth int) Part {
	inner := Node("Identity", "c", "y")
	for range depth {
		then := Graph(inner, OutputOf("y", nil))
		otherwise := Graph(OutputOf("c", nil))
		inner = Node("If", "c", "y", Attr("then_branch", then), Attr("else_branch", otherwise))
	}
	return inner
}

func zipBomb() []byte {
	var file bytes.Buffer
	archive := zip.NewWriter(&file)
	header := &zip.FileHeader{Name: "x.npy", Method: zip.Deflate}
	header.CompressedSize64 = 4 << 20
	header.UncompressedSize64 = 4000 << 20
	w, _ := archive.CreateRaw(header)
	_, _ = w.Write(make([]byte, 4<<20))
	_ = archive.Close()
	return file.Bytes()
}

func TestRefusalsInEightGibibytes(t *testing.T) {
	xor, _ := filepath.Abs("../../testdata/xor.onnx")
	for _, c := range []struct {
		name, args string
		file       []byte
		want       string
	}{
		{"a large tensor", "run file", giving(list("shape", 1<<16, 1<<15), Node("ConstantOfShape", "shape", "y")),
			"needs 8 GiB, over the memory limit"},
		{"a large Expand", "run file", giving(expanded(1<<20, 1<<20)...), "needs 4 TiB, over the memory limit"},
		{"overflow", "run file", giving(expanded(1<<31-1, 1<<31-1, 1<<31-1)...), "overflows"},
		{"short weights", "run file", giving(RawInitializer("y", tensor.Float32, []int64{1 << 30}, make([]byte, 8))),
			"needs 4294967296 bytes, but has 8"},
		{"a cycle", "run file", giving(Node("Neg", "y", "z"), Node("Neg", "z", "y")), "cycle"},
		{"deep nesting", "run file", giving(Initializer("c", tensor.Scalar(true)), nestedBranches(300)), "deep"},
		{"a zip bomb", "run " + xor + " -i file", zipBomb(), "zip bomb"},
		{"a bad index", "run file", giving(list("a", 1, 2), list("i", 2), Node("Gather", "a i", "y")),
			"index 2 is out of range"},
		{"a path that leaves", "run file", giving(External("y", tensor.Uint8, []int64{1}, "../data", 0, 1)),
			"leaves the model's folder"},
		{"a hub path that leaves", "run hf:org/name/../../x.onnx", nil, "../../x.onnx"},
	} {
		t.Run(c.name, func(t *testing.T) {
			dir := testenv.Folder(t, map[string]string{"file": string(c.file)})
			if said := limited(t, dir, "-v 8388608", c.args); !strings.Contains(said, c.want) {
				t.Errorf("it said %.2000s, want %q", said, c.want)
			}
		})
	}
}

// A limit on the size of files makes writes fail halfway, as a full disk does.
func TestFailedWritesKeepTheOldFile(t *testing.T) {
	model := giving(Initializer("y", tensor.Zeros(tensor.Float32, 1<<16)))
	for output, args := range map[string]string{
		"old.npy": "run file -o", "old.npz": "run file -o", "old.safetensors": "run file -o",
		"old.onnx": "convert file -o",
	} {
		dir := testenv.Folder(t, map[string]string{"file": string(model), output: "old"})
		said := limited(t, dir, "-f 8", args+" "+output)
		kept, _ := os.ReadFile(filepath.Join(dir, output))
		entries, _ := os.ReadDir(dir)
		explained := strings.Contains(said, "too large") && strings.Contains(said, output)
		if !explained || string(kept) != "old" || len(entries) != 2 {
			t.Errorf("%s: it said %s, and left %.10q among %d files", output, said, kept, len(entries))
		}
	}
}
