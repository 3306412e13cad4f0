package layout_test

import (
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/skiff/skiff"

// layers run from the top down, and a package may import from its own layer and
// those below. A folder stands for all in it that is not listed by itself.
var layers = []string{
	"cmd bench deploy examples",
	"serve internal/protocol/inference",
	"task",
	"internal/tuning",
	"internal/trainable",
	"nn optim mpi",
	"hub tokenizer tensorfile internal/locate internal/tools internal/protocol",
	"op",
	"expr",
	"skiff",
	"internal/generate",
	"internal/engine",
	"internal/backend/external",
	"internal/format/onnx internal/models",
	"internal/grad",
	"internal/format",
	"internal/compile",
	"internal/exec",
	"gpu internal/backend",
	"internal/ops",
	"internal/graph internal/tools/element",
	"tensor",
	"device internal/format/table internal/format/sniff internal/media",
	"internal/generate/jinja internal/generate/grammar",
	"internal/base internal/backend/gpu/driver",
}

// forTests are the packages that may import anything, and that only tests import.
func forTests(pkg string) bool {
	return strings.HasPrefix(pkg, module+"/internal/testing/") || strings.HasSuffix(pkg, "test")
}

// layerOf returns the layer of one of our packages, or -1 if it has none.
func layerOf(pkg string) int {
	folders := strings.Split(strings.TrimPrefix(pkg, module+"/"), "/")
	if pkg == module {
		folders = []string{"skiff"}
	}
	for n := len(folders); n > 0; n-- {
		for i, layer := range layers {
			if slices.Contains(strings.Fields(layer), strings.Join(folders[:n], "/")) {
				return i
			}
		}
	}
	return -1
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	var complaints strings.Builder
	command := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	command.Stderr = &complaints
	out, err := command.Output()
	if err != nil {
		t.Fatalf("go list: %v\n%s", err, &complaints)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func TestImportsPointDown(t *testing.T) {
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"/...") {
		names := strings.Fields(line)
		if forTests(names[0]) {
			continue
		}
		layer := layerOf(names[0])
		if layer < 0 {
			t.Errorf("%s is in no layer: add it to the list", names[0])
		}
		for _, imported := range names[1:] {
			if !strings.HasPrefix(imported, module) {
				continue
			}
			if forTests(imported) || layerOf(imported) < layer {
				t.Errorf("%s imports %s, which is above it", names[0], imported)
			}
		}
	}
}

func TestLinksNoNetworkSoundCommandLineOrLoader(t *testing.T) {
	linked := goList(t, "-deps", module)
	if !slices.Contains(linked, module+"/internal/exec") {
		t.Fatalf("the list of dependencies is not whole: %q", linked)
	}
	unwanted := []string{
		"net/http", "plugin", "runtime/cgo", "github.com/spf13", "github.com/ebitengine/purego",
		module + "/internal/media/sound",
	}
	for _, pkg := range linked {
		for _, banned := range unwanted {
			if strings.HasPrefix(pkg+"/", banned+"/") {
				t.Errorf("package skiff links %s", pkg)
			}
		}
	}
}

func TestTheArchitectureNamesEveryFolder(t *testing.T) {
	page, err := os.ReadFile("../../../docs/architecture.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, pkg := range goList(t, module+"/...") {
		folder := strings.TrimPrefix(pkg, module+"/")
		top, _, _ := strings.Cut(folder, "/")
		if top != "internal" {
			folder = top
		}
		if pkg != module && !strings.Contains(string(page), path.Base(folder)+"`") {
			t.Errorf("docs/architecture.md does not name %s", folder)
		}
	}
}
