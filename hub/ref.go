package hub

import (
	"fmt"
	"io/fs"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"
)

// Prefix starts the name of a model on the hub.
const Prefix = "hf:"

// A Ref names a model's repository, and perhaps one file or one quantisation in it.
type Ref struct {
	Repo string // ORG/NAME[@REVISION], as [Client.File] takes it
	File string // with forward slashes; empty for the whole repository
	// Quant chooses among a repository's GGUF files, as Q4_K_M does. It is empty if there is a File.
	Quant string
}

// ParseRef reads a name of the form hf:ORG/NAME[@REVISION][/FILE] or hf:ORG/NAME[@REVISION]:QUANT.
//
// A revision is a commit, a tag or a branch, and is main if left out. A slash in it
// is written %2F, which refs/pr/N and refs/convert/NAME can do without.
func ParseRef(name string) (Ref, error) {
	parts := namePattern.FindStringSubmatch(strings.TrimSuffix(name, "/"))
	if parts == nil {
		return Ref{}, fmt.Errorf("%q is not of the form hf:ORG/NAME[@REVISION][/FILE or :QUANT]", name)
	}
	repo, quant, hasQuant := strings.Cut(parts[1], ":")
	file, hasFile := strings.CutPrefix(parts[2], "/")
	if hasQuant && (hasFile || !quantPattern.MatchString(quant)) {
		return Ref{}, fmt.Errorf("%q does not end with a quantisation after its colon, as in :Q4_K_M", name)
	}
	_, _, err := splitRepo(repo)
	if err == nil && hasFile {
		err = checkFile(file)
	}
	if err != nil {
		return Ref{}, err
	}
	return Ref{Repo: repo, File: file, Quant: quant}, nil
}

// String returns the name that ParseRef reads.
func (r Ref) String() string {
	if r.Quant != "" {
		return Prefix + r.Repo + ":" + r.Quant
	}
	if r.File == "" {
		return Prefix + r.Repo
	}
	return Prefix + r.Repo + "/" + r.File
}

var (
	namePattern = regexp.MustCompile(`^hf:([^/@]*/[^/@]*(?:@(?:refs/pr/|refs/convert/)?[^/]*)?)(/.*)?$`)
	// The cache has the hub's oldest models under a NAME alone.
	repoPattern   = regexp.MustCompile(`^(\w([\w.-]{0,94}\w)?/)?\w([\w.-]{0,94}\w)?$`)
	quantPattern  = regexp.MustCompile(`^\w[\w.-]{0,63}$`)
	sha1Pattern   = regexp.MustCompile(`^[0-9a-f]{40}$`)
	sha256Pattern = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// splitRepo reads ORG/NAME[@REVISION].
func splitRepo(spelling string) (repo, revision string, err error) {
	repo, escaped, hasRevision := strings.Cut(spelling, "@")
	if err := checkRepo(repo); err != nil {
		return "", "", err
	}
	if !hasRevision {
		return repo, "main", nil
	}
	// A revision names a file in the cache, and Git forbids these characters.
	revision, err = url.PathUnescape(escaped)
	if err != nil || checkFile(revision) != nil || strings.ContainsAny(revision, " ~^:?*[") {
		return "", "", fmt.Errorf("%q is not a revision: want a commit, a tag or a branch after the @", escaped)
	}
	return repo, revision, nil
}

// checkRepo applies the hub's rules. Without "--", no two repositories share a cache folder.
func checkRepo(repo string) error {
	if !repoPattern.MatchString(repo) || strings.Contains(repo, "--") || strings.Contains(repo, "..") {
		return fmt.Errorf("%q is not a repository name: want ORG/NAME in letters, digits, '-', '_' and '.'", repo)
	}
	return nil
}

func checkFile(file string) error {
	isInside := file != "." && fs.ValidPath(file) && filepath.IsLocal(file)
	if !isInside || strings.Contains(file, `\`) || strings.ContainsFunc(file, unicode.IsControl) {
		return fmt.Errorf("%q is not a path inside a repository", file)
	}
	return nil
}
