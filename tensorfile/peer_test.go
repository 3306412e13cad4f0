package tensorfile

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/skiff/skiff/internal/testing/testenv"
	"github.com/skiff/skiff/tensor"
)

// The peers write files, Skiff rewrites each, and the peers read them back.
func TestAgainstNumPyAndSafetensors(t *testing.T) {
	python, dir := testenv.Python(t), t.TempDir()
	peer := func(step string) {
		command := exec.Command(python, filepath.Join("testdata", "peer.py"), step, dir)
		if out, err := command.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", step, err, out)
		}
	}
	peer("write")
	for _, path := range must(filepath.Glob(filepath.Join(dir, "peer-*"))) {
		f := must(Read(path))
		must(0, Write(filepath.Join(dir, "skiff-"+filepath.Base(path)), f))
		for _, named := range f.Tensors {
			if filepath.Ext(path) == ".safetensors" && named.Tensor.DType().String() != named.Name {
				t.Errorf("%s was read as %v", named.Name, named.Tensor.DType())
			}
		}
	}
	file := must(Read(filepath.Join(dir, "peer-3.npy")))
	if got := file.Tensors[0].Tensor; !equal(got, tensor.Of([]int32{0, 1, 2, 3, 4, 5}, 2, 3)) {
		t.Errorf("got %v", got)
	}
	peer("check")
}
