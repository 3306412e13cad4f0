package hub

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

// Prefix starts the name of a model on the hub.
const Prefix = "hf:"

// A Ref names a model's repository, and perhaps one file in it.
type Ref struct {
	Repo string // ORG/NAME
	File string // with forward slashes; empty for the whole repository
}

// ParseRef reads a name of the form hf:ORG/NAME[/FILE].
func ParseRef(name string) (Ref, error) {
	rest, ok := strings.CutPrefix(name, Prefix)
	parts := strings.SplitN(strings.TrimSuffix(rest, "/"), "/", 3)
	if !ok || len(parts) < 2 {
		return Ref{}, fmt.Errorf("%q is not of the form hf:ORG/NAME[/FILE]", name)
	}
	ref := Ref{Repo: parts[0] + "/" + parts[1]}
	err := checkRepo(ref.Repo)
	if err == nil && len(parts) == 3 {
		ref.File = parts[2]
		err = checkFile(ref.File)
	}
	if err != nil {
		return Ref{}, err
	}
	return ref, nil
}

// String returns the name that ParseRef reads.
func (r Ref) String() string {
	if r.File == "" {
		return Prefix + r.Repo
	}
	return Prefix + r.Repo + "/" + r.File
}

var (
	repoPattern   = regexp.MustCompile(`^\w([\w.-]{0,94}\w)?/\w([\w.-]{0,94}\w)?$`)
	sha1Pattern   = regexp.MustCompile(`^[0-9a-f]{40}$`)
	sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// checkRepo applies the hub's rules. Without "--", no two repositories share a cache folder.
func checkRepo(repo string) error {
	if !repoPattern.MatchString(repo) || strings.Contains(repo, "--") || strings.Contains(repo, "..") {
		return fmt.Errorf("%q is not a repository name: want ORG/NAME in letters, digits, '-', '_' and '.'", repo)
	}
	return nil
}

func checkFile(file string) error {
	if file == "." || !fs.ValidPath(file) || !filepath.IsLocal(file) ||
		strings.Contains(file, `\`) || strings.ContainsFunc(file, unicode.IsControl) {
		return fmt.Errorf("%q is not a path inside a repository", file)
	}
	return nil
}
