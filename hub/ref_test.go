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
		"hf:a@v1", "hf:a@v1/b", "hf:a/b@", "hf:a/b@/c", "hf:a/b@..", "hf:a/b@..%2F..%2Fc", "hf:a/b@%2Fc", "hf:a/b@%",
		"hf:a/b@refs/pr/..", "hf:a/b:", "hf:a/b:Q4/c", "hf:a/b:Q4:Q8", "hf:a/b:Q 4", "hf:a:Q4/b", "hf:a/b:Q4@v1",
	} {
		if ref, err := ParseRef(name); err == nil {
			t.Errorf("ParseRef(%q) = %v, want an error", name, ref)
		}
	}
}

func TestParseRevisions(t *testing.T) {
	for name, want := range map[string]Ref{
		"hf:a/b@v1.0":                    {Repo: "a/b@v1.0"},
		"hf:a/b@v1/onnx/m@2.onnx":        {Repo: "a/b@v1", File: "onnx/m@2.onnx"},
		"hf:a/b:Q4_K_M":                  {Repo: "a/b", Quant: "Q4_K_M"},
		"hf:a/b@refs/pr/12:UD-q4_k_xl":   {Repo: "a/b@refs/pr/12", Quant: "UD-q4_k_xl"},
		"hf:a/b/c:Q4":                    {Repo: "a/b", File: "c:Q4"},
		"hf:a/b/m@2.onnx":                {Repo: "a/b", File: "m@2.onnx"},
		"hf:a/b@refs/pr/12":              {Repo: "a/b@refs/pr/12"},
		"hf:a/b@refs/pr/12/model.onnx":   {Repo: "a/b@refs/pr/12", File: "model.onnx"},
		"hf:a/b@team%2Ftrial/model.onnx": {Repo: "a/b@team%2Ftrial", File: "model.onnx"},
	} {
		if got, err := ParseRef(name); got != want {
			t.Errorf("ParseRef(%q) = %#v, %v", name, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("hf:org/name-1.5/onnx/model.onnx")
	f.Add("hf:org/name/")
	f.Add("hf:org/name@v1:Q4_0")
	f.Add("hf:org/name@refs/pr/1/a")
	f.Add("hf:org/name@a%2Fb")
	f.Fuzz(func(t *testing.T, name string) {
		ref, err := ParseRef(name)
		if err != nil {
			return
		}
		_, revision, _ := splitRepo(ref.Repo)
		staysInside := filepath.IsLocal(revision) && filepath.IsLocal(filepath.Join(".", ref.File))
		if ref.String() != strings.TrimSuffix(name, "/") || !staysInside {
			t.Errorf("ParseRef(%q) = %#v", name, ref)
		}
	})
}
