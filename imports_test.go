package skiff_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/skiff/skiff"

// layers run from the top down, and a package may import from its own layer and
// those below. A folder stands for all in it that is not listed by itself.
var layers = []string{
	"cmd bench deploy examples",
	"serve internal/inference",
	"task",
	"nn optim",
	"hub tokenizer tensorfile internal/decodertest internal/locate internal/describe internal/measure internal/valuejson internal/verify",
	"op",
	"expr internal/modeltest",
	"skiff",
	"internal/engine",
	"internal/parity internal/embedtest internal/ocrtest", // for tests
	"internal/grad",
	"internal/format",
	"internal/compile",
	"internal/exec",
	"internal/cpu gpu internal/gpu",
	"internal/ops",
	"internal/element internal/host internal/testenv internal/gpu/driver/drivertest",
	"internal/graph",
	"tensor",
	"device internal/table internal/generate/jinja",
	"internal/atomicfile internal/cpu/simd internal/format/sniff internal/gpu/driver internal/lines internal/memory internal/parallel internal/picture internal/plainjson internal/version internal/spelling internal/textline",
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
	for _, line := range goList(t, "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...") {
		names := strings.Fields(line)
		layer := layerOf(names[0])
		if layer < 0 {
			t.Errorf("%s is in no layer: add it to the list", names[0])
		}
		for _, imported := range names[1:] {
			if below := layerOf(imported); strings.HasPrefix(imported, module) && below >= 0 && below < layer {
				t.Errorf("%s imports %s, which is above it", names[0], imported)
			}
		}
	}
}

func TestLinksNoNetworkCommandLineOrLoader(t *testing.T) {
	linked := goList(t, "-deps", ".")
	if !slices.Contains(linked, module+"/internal/exec") {
		t.Fatalf("the list of dependencies is not whole: %q", linked)
	}
	for _, pkg := range linked {
		for _, banned := range []string{"net/http", "plugin", "runtime/cgo", "github.com/spf13", "github.com/ebitengine/purego"} {
			if strings.HasPrefix(pkg+"/", banned+"/") {
				t.Errorf("package skiff links %s", pkg)
			}
		}
	}
}
