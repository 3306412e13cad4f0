package main

import (
	"fmt"
	"math"
	"strings"
	"testing"

	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
)

func TestClassifyTexts(t *testing.T) {
	t.Chdir(tiny.Critic().Folder(t, tiny.Files{"lines.txt": "bad\n"}))
	sure := chance(1, 3)
	for line, want := range map[string]string{
		"good": fmt.Sprintf("%.4f  good\n%.4f  bad\n", sure, 1-sure),
		"good --file lines.txt --top 1": fmt.Sprintf(
			"==> good <==\n%.4f  good\n\n==> bad <==\n%.4f  bad\n", sure, sure),
		"--text lines.txt --json": `{"input":"lines.txt",` +
			`"labels":[{"label":"bad","score":0.5},{"label":"good","score":0.5}]}` + "\n",
	} {
		if got := succeed(t, "classify --model . "+line); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
	for _, line := range []string{"classify", "classify cat.jpg good", "classify cat.jpg --file lines.txt"} {
		if status, _, _ := invoke(t, "", line); status != exitUsage {
			t.Errorf("%s: status %d", line, status)
		}
	}
}

func TestClassifyImages(t *testing.T) {
	const green = "P6 1 1 255 \x00\xff\x00"
	t.Chdir(tiny.Painter().Folder(t, tiny.Files{"lawn": green}))
	want := fmt.Sprintf("%.4f  green\n", math.E/(math.E+2))
	if got := succeed(t, "classify --model . lawn --top 1"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	status, stdout, stderr := invoke(t, green, "classify --model . lost.jpg - --top 1")
	if status != exitFailure || stdout != "==> - <==\n"+want || !strings.Contains(stderr, "lost.jpg: ") {
		t.Errorf("status %d, output %q, error %q", status, stdout, stderr)
	}
	status, _, stderr = invoke(t, "", "classify --model . ./")
	if status != exitFailure || !strings.HasPrefix(stderr, "skiff: ./: ") {
		t.Errorf("a folder gives status %d, error %q", status, stderr)
	}
}

func TestBlankTextsGetNoLabel(t *testing.T) {
	t.Chdir(tiny.Critic().Folder(t, tiny.Files{"lines.txt": "\ngood\n \n", "rows.csv": "n;text\n1;\n2;good\n3; \n"}))
	want := `{"input":"","labels":[]}` + "\n" + succeed(t, "classify --model . --json good", `"label":"good"`) +
		`{"input":" ","labels":[]}` + "\n"
	for _, file := range []string{"lines.txt", "rows.csv --column text"} {
		if got := succeed(t, "classify --model . --json --file "+file); got != want {
			t.Errorf("%s: got %q, want %q", file, got, want)
		}
	}
}
