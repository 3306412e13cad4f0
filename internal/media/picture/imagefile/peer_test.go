package imagefile

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/skiff/skiff/internal/media/picture"
	"github.com/skiff/skiff/internal/testing/testenv"
)

func TestFilesMatchPillow(t *testing.T) {
	folder := t.TempDir()
	peer := exec.CommandContext(t.Context(), testenv.Python(t), "testdata/variants.py", folder)
	if output, err := peer.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Chdir(folder)
	names, _ := filepath.Glob("*")
	names = slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, ".ppm") })
	if len(names) == 0 {
		t.Fatal("Pillow wrote no files")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) { compareWithPillow(t, name) })
	}
}

func compareWithPillow(t *testing.T, name string) {
	read := func(name string) []byte {
		file, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		return file
	}
	tolerance := 0
	if strings.Contains(name, "jp") || strings.HasSuffix(name, ".webp") {
		tolerance = 4 // decoders of lossy formats may round differently
	}
	pages, err := Pages(read(name))
	if wanted, _ := filepath.Glob(name + ".*.ppm"); err != nil || len(pages) != len(wanted) {
		t.Fatalf("got %d pages and %v, want %d", len(pages), err, len(wanted))
	}
	for i, page := range pages {
		want, _ := picture.Decode(read(fmt.Sprintf("%s.%d.ppm", name, i)))
		got, err := page.view()
		if err != nil || got.Bounds() != want.Bounds() {
			t.Fatalf("page %d: got %v and %v, want %v", i, got.Bounds(), err, want.Bounds())
		}
		for j := range want.Pix {
			if gap := int(got.Pix[j]) - int(want.Pix[j]); max(gap, -gap) > tolerance {
				t.Fatalf("page %d: byte %d is %d, want %d", i, j, got.Pix[j], want.Pix[j])
			}
		}
	}
}
