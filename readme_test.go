package skiff_test

import (
	"os"
	"strings"
	"testing"
)

func readText(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func TestReadmeShowsTheExample(t *testing.T) {
	asProgram := strings.NewReplacer("package skiff_test", "package main", "func Example()", "func main()")
	program := asProgram.Replace(readText(t, "example_test.go"))
	if !strings.Contains(readText(t, "README.md"), "```go\n"+program+"```\n") {
		t.Errorf("README.md lacks this program:\n%s", program)
	}
}
