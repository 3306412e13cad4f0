package hub

import (
	"path/filepath"
	"strings"
	"testing"
)

func TestParseRefuses(t *testing.T) {
	for _, name := range []string{
		"", "a/b", "hf:", "hf:gpt2", "hf:/a/b", "hf:../b", "hf:a/..", "hf:a--b/c", "hf:a/b c",
		"hf:a/b/../c", "hf:a/b//c", "hf:a/b/.", `hf:a/b/..\c`, "hf:a/b/c\x00",
	} {
		if ref, err := ParseRef(name); err == nil {
			t.Errorf("ParseRef(%q) = %v, want an error", name, ref)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("hf:org/name-1.5/onnx/model.onnx")
	f.Add("hf:org/name/")
	f.Fuzz(func(t *testing.T, name string) {
		ref, err := ParseRef(name)
		if err != nil {
			return
		}
		if ref.String() != strings.TrimSuffix(name, "/") || !filepath.IsLocal(filepath.Join(".", ref.File)) {
			t.Errorf("ParseRef(%q) = %#v", name, ref)
		}
	})
}
