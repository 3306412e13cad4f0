package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
)

const maxListingBytes = 64 << 20

// Files returns the sorted paths of all the files of the repository
// ORG/NAME[@REVISION]. If the hub can't be asked, and has not listed them for a
// client of the same cache, the error matches [ErrNotCached].
func (c *Client) Files(ctx context.Context, repo string) ([]string, error) {
	rev, err := c.revision(repo)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	files, err := c.files(ctx, rev)
	if err != nil {
		return nil, fmt.Errorf("the list of the files of %s: %w", Ref{Repo: repo}, err)
	}
	slices.Sort(files)
	return files, nil
}

func (c *Client) files(ctx context.Context, rev *revision) ([]string, error) {
	commit, pinned := rev.current()
	cached := rev.cache.listing(commit)
	known := len(cached) > 0
	if known && pinned {
		return cached, nil
	}
	var listed []string
	var head string
	err := c.ask(ctx, known, func(ctx context.Context, p patience) (err error) {
		listed, head, err = c.list(ctx, p, rev)
		return err
	})
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil && known:
		return cached, rev.pin(commit)
	case err != nil:
		return nil, notCachedError{err}
	}
	if err := rev.confirm(head); err != nil {
		return nil, err
	}
	rev.cache.setListing(head, listed)
	if len(rev.cache.files(commit)) == 0 { // or else the old snapshot stays in use until a file is fetched
		rev.record()
	}
	return listed, nil
}

func (c *Client) list(ctx context.Context, p patience, rev *revision) (files []string, commit string, err error) {
	address := c.endpoint.String() + "/api/models/" + rev.repo + "/revision/" + url.PathEscape(rev.target())
	response, err := c.send(ctx, p, http.MethodGet, address, 0)
	if err != nil {
		return nil, "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, "", statusError(response)
	}
	var info struct {
		SHA      string
		Siblings []struct {
			Name string `json:"rfilename"`
		}
	}
	if err := decodeListing(response.Body, &info); err != nil {
		return nil, "", fmt.Errorf("the hub's answer can't be read: %w", err)
	}
	for _, sibling := range info.Siblings {
		files = append(files, sibling.Name)
	}
	return files, info.SHA, cmp.Or(checkFiles(files), checkCommit(info.SHA))
}

func decodeListing(r io.Reader, into any) error {
	return json.NewDecoder(io.LimitReader(r, maxListingBytes)).Decode(into)
}

func readListing(path string, into any) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return decodeListing(file, into)
}

func checkFiles(files []string) error {
	for _, file := range files {
		if err := checkFile(file); err != nil {
			return err
		}
	}
	return nil
}

// listing returns the files that the hub listed for a commit, or nil if the cache
// has no sound record.
func (r repoCache) listing(commit string) []string {
	if commit == "" {
		return nil
	}
	var files []string
	if readListing(r.path("listings", commit+".json"), &files) != nil || checkFiles(files) != nil {
		return r.tree(commit)
	}
	return files
}

func (r repoCache) setListing(commit string, files []string) {
	encoded, _ := json.Marshal(files) // strings cannot fail
	note(r.path("listings", commit+".json"), encoded)
}

// tree is listing for the Python client's record. Only that shows a file to be
// absent: it is read page by page, where the hub may cut Skiff's one answer short.
func (r repoCache) tree(commit string) []string {
	var tree struct {
		Version int                 `json:"format_version"`
		Files   map[string]struct{} `json:"files"`
	}
	if readListing(r.path("trees", commit+".json"), &tree) != nil || tree.Version != 1 {
		return nil
	}
	files := slices.Collect(maps.Keys(tree.Files))
	if checkFiles(files) != nil {
		return nil
	}
	return files
}
