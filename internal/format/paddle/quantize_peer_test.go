package paddle_test

import (
	"path/filepath"
	"testing"
)

func TestQuantizedByPaddlesTools(t *testing.T) {
	dir := python(t, "quantized.py", "pir")
	pythonIn(t, dir, "quantized.py", "legacy")
	compareAll(t, dir)
	folders, err := filepath.Glob(filepath.Join(dir, "*"))
	check(t, err)
	for _, path := range folders {
		if count := integerProducts(t, path); count != 4 {
			t.Errorf("%s: %d of its 4 products are on the integer kernels", filepath.Base(path), count)
		}
	}
}
