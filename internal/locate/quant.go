package locate

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/skiff/skiff/hub"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/format/gguf"
)

// usualQuants are llama.cpp's choices, in order, for a name that states none. After them comes the first file.
var usualQuants = []string{"Q4_K_M", "Q8_0"}

// quantFile returns the GGUF file for the quantisation in the site's name.
func (s *Site) quantFile(ctx context.Context) (string, error) {
	quant := s.ref.Quant
	files, unlisted := s.client.Files(ctx, s.ref.Repo)
	if unlisted != nil {
		file, err := findByCustom(ctx, s.client, s.ref.Repo, quant)
		if file == "" && err == nil {
			err = s.errUnlisted(unlisted)
		}
		return file, err
	}
	all := gguf.Models(files)
	if len(all) == 0 {
		return "", fmt.Errorf("%s: the repository has no GGUF file: leave out :%s", s, quant)
	}
	if file := withQuant(all, quant); file != "" {
		return file, nil
	}
	quants := slices.Compact(slices.Sorted(slices.Values(generic.Map(all, gguf.Quant))))
	return "", fmt.Errorf("%s: the repository has no %s file, only %s", s, quant, strings.Join(quants, ", "))
}

func (s *Site) errUnlisted(cause error) error {
	return fmt.Errorf("%s: found no such GGUF file under a usual name, so name one as %s%s/FILE; %w",
		s, hub.Prefix, s.ref.Repo, cause)
}

// usualGGUF returns the file to take of those that a repository lists, or "" if none is GGUF.
func usualGGUF(files []string) string {
	all := gguf.Models(files)
	for _, quant := range usualQuants {
		if file := withQuant(all, quant); file != "" {
			return file
		}
	}
	if len(all) == 0 {
		return ""
	}
	return all[0]
}

// withQuant returns the first file whose path has a quantisation as a whole word, so that F16 is not BF16.
func withQuant(files []string, quant string) string {
	word := regexp.MustCompile(`(?i)(^|[^a-z0-9])` + regexp.QuoteMeta(quant) + `[.-]`)
	if at := slices.IndexFunc(files, word.MatchString); at >= 0 {
		return files[at]
	}
	return ""
}

var ggufRepoSuffix = regexp.MustCompile(`(?i)[-_.]gguf$`)

// repoName returns the NAME of ORG/NAME[@REVISION].
func repoName(repo string) string {
	repo, _, _ = strings.Cut(repo, "@")
	return repo[strings.Index(repo, "/")+1:]
}

func isNamedForGGUF(repo string) bool { return ggufRepoSuffix.MatchString(repoName(repo)) }

// findByCustom is for a hub that cannot list files. For each quantisation in turn, it asks for the names that
// publishers give such a file, and it returns "" if the repository has none of them.
func findByCustom(ctx context.Context, client *hub.Client, repo string, quants ...string) (string, error) {
	stem := ggufRepoSuffix.ReplaceAllString(repoName(repo), "")
	for _, quant := range quants {
		upper, lower := strings.ToUpper(quant), strings.ToLower(quant)
		lowerStem := strings.ToLower(stem)
		var unknown error
		for _, name := range []string{
			stem + "-" + upper, stem + "." + upper, lowerStem + "-" + lower, lowerStem + "." + upper,
		} {
			err := probe(ctx, client, repo, name+gguf.Extension)
			switch {
			case err == nil:
				return name + gguf.Extension, nil
			case errors.Is(err, hub.ErrNotCached):
				unknown = err
			case !errors.Is(err, fs.ErrNotExist):
				return "", err
			}
		}
		if unknown != nil { // the next quantisation must not stand in for one that may be there
			return "", unknown
		}
	}
	return "", nil
}
