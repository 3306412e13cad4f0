package main

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	tiff "github.com/skiff/skiff/internal/media/picture/tifftest"
	tiny "github.com/skiff/skiff/internal/testing/checkpointtest"
)

func TestClassifyEveryPage(t *testing.T) {
	dot := func(pixel string) tiff.Page {
		return tiff.Grey(1, 1, tiff.Tags{tiff.Photometric: {2}, tiff.Samples: {3}}, pixel)
	}
	red := dot("\xff\x00\x00")
	blue := dot("\x00\x00\xff")
	lab := tiff.Grey(1, 1, tiff.Tags{tiff.Photometric: {8}}, "?")
	t.Chdir(tiny.Painter().Folder(t, tiny.Files{
		"two.tif": string(tiff.File(red, blue)), "odd.tif": string(tiff.File(lab, blue)),
	}))
	const classify = "classify --model . --top 1 "
	want := fmt.Sprintf("==> two.tif, page 1 <==\n%.4[1]f  red\n\n==> two.tif, page 2 <==\n%.4[1]f  blue\n",
		math.E/(math.E+2))
	if got := succeed(t, classify+"two.tif"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	lines := regexp.MustCompile(`^{"input":"two.tif","page":1,.*"red".*\n{"input":"two.tif","page":2,.*"blue".*\n$`)
	if got := succeed(t, classify+"two.tif --json"); !lines.MatchString(got) {
		t.Errorf("got %q", got)
	}
	status, stdout, stderr := invoke(t, "", classify+"odd.tif")
	if status != exitFailure || !strings.Contains(stdout, "blue") || !strings.Contains(stderr, "odd.tif, page 1: ") {
		t.Errorf("status %d, output %q, error %q", status, stdout, stderr)
	}
}
