package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// maxWitnesses bounds the requests that explain one bare 404.
const maxWitnesses = 3

// A remoteFile is what the hub says of a file.
type remoteFile struct {
	missing bool
	commit  string // may be empty if missing: mirrors don't say
	etag    string // SHA-256 of a Git LFS file, or else the Git blob's SHA-1
	size    int64  // -1 if unknown
}

func (c *Client) fileURL(repo, revision, file string) string {
	escaped := url.URL{Path: file}
	return c.endpoint.String() + "/" + repo + "/resolve/" + url.PathEscape(revision) + "/" + escaped.EscapedPath()
}

func checkCommit(commit string) error {
	if !sha1Pattern.MatchString(commit) {
		return fmt.Errorf("the server gave %.80q for a commit; is HF_ENDPOINT, or a proxy, not a model hub?", commit)
	}
	return nil
}

// lookFor is describe, and also finds the commit that a bare 404 speaks of.
//
// Mirrors give that answer for a revision that they lack, too. It would make a
// partly cached model pass for a whole one, so they must own to a cached file.
func (c *Client) lookFor(ctx context.Context, p patience, rev *revision, file string) (remoteFile, error) {
	remote, err := c.describe(ctx, p, rev, file)
	if err != nil || remote.commit != "" {
		return remote, err
	}
	commit, _ := rev.current()
	if rev.isConfirmed() {
		return remoteFile{missing: true, commit: commit}, nil
	}
	witnesses := rev.cache.files(commit)
	if len(witnesses) == 0 {
		return remote, nil
	}
	for _, witness := range witnesses[:min(len(witnesses), maxWitnesses)] {
		seen, err := c.describe(ctx, p, rev, witness)
		if err != nil || seen.commit != "" {
			return remoteFile{missing: true, commit: seen.commit}, err
		}
	}
	return remote, errors.New("the hub does not serve this revision of the model: check it, and HF_ENDPOINT")
}

func (c *Client) describe(ctx context.Context, p patience, rev *revision, name string) (remoteFile, error) {
	response, err := c.send(ctx, p, http.MethodHead, c.fileURL(rev.repo, rev.target(), name), 0)
	if err != nil {
		return remoteFile{}, err
	}
	defer response.Body.Close()
	header := response.Header
	file := remoteFile{commit: header.Get("X-Repo-Commit"), size: -1}
	code := header.Get("X-Error-Code")
	file.missing = response.StatusCode == http.StatusNotFound && (code == "EntryNotFound" || code == "")
	if file.missing {
		if file.commit == "" {
			return file, nil
		}
		return file, checkCommit(file.commit)
	}
	if response.StatusCode >= 400 {
		return file, statusError(response)
	}
	if size, err := strconv.ParseUint(header.Get("X-Linked-Size"), 10, 62); err == nil {
		file.size = int64(size)
	} else if response.StatusCode == http.StatusOK {
		file.size = response.ContentLength
	}
	if err := checkCommit(file.commit); err != nil {
		return file, err
	}
	quoted := cmp.Or(header.Get("X-Linked-Etag"), header.Get("Etag"))
	file.etag = strings.Trim(strings.TrimPrefix(quoted, "W/"), `"`)
	if !sha1Pattern.MatchString(file.etag) && !sha256Pattern.MatchString(file.etag) {
		return file, fmt.Errorf("the server's ETag %.80q is no SHA-1 or SHA-256 to check the file by", file.etag)
	}
	return file, nil
}
