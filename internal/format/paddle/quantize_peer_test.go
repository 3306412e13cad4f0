package paddle_test

import "testing"

func TestQuantizedByPaddlesTools(t *testing.T) {
	dir := python(t, "quantized.py", "pir")
	pythonIn(t, dir, "quantized.py", "legacy")
	compareAll(t, dir)
}
