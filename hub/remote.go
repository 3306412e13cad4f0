package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const (
	maxRedirects    = 10
	maxListingBytes = 64 << 20
)

// A missingError matches fs.ErrNotExist.
type missingError string

const errNoSuchFile = missingError("no such file on the hub")

func (e missingError) Error() string      { return string(e) }
func (missingError) Is(target error) bool { return target == fs.ErrNotExist }

// An outageError is the lack of an answer from the hub, as opposed to a refusal.
type outageError struct{ error }

func (e outageError) Unwrap() error { return e.error }

func isOutage(err error) bool {
	_, ok := errors.AsType[outageError](err)
	return ok
}

// A remoteFile is what the hub says of a file.
type remoteFile struct {
	missing bool
	commit  string // may be empty if missing: mirrors don't say
	etag    string // SHA-256 of a Git LFS file, or else the Git blob's SHA-1
	size    int64  // -1 if unknown
}

func (c *Client) fileURL(ref Ref, revision string) string {
	path := url.URL{Path: "/" + ref.Repo + "/resolve/" + revision + "/" + ref.File}
	return c.endpoint.String() + path.EscapedPath()
}

// send makes a request for the bytes from offset on.
func (c *Client) send(ctx context.Context, method, address string, offset int64) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "skiff")
	request.Header.Set("Accept-Encoding", "identity") // sizes and ranges must count the file's own bytes
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := (&http.Client{CheckRedirect: c.checkRedirect}).Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		// The URL is left out, since after a redirect it carries a signature.
		return nil, outageError{fmt.Errorf("can't reach %s: %w", c.endpoint.Host, urlErr.Err)}
	}
	return response, err
}

func (c *Client) checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	// net/http alone would give the token to subdomains and to other ports.
	onHub := next.URL.Scheme == c.endpoint.Scheme && strings.EqualFold(next.URL.Host, c.endpoint.Host)
	if !onHub || via[len(via)-1].Header.Get("Authorization") == "" {
		next.Header.Del("Authorization")
	}
	if !onHub && next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Etag") != "" {
		return http.ErrUseLastResponse // the hub describes a large file as it redirects to storage
	}
	return nil
}

func statusError(response *http.Response) error {
	status := response.StatusCode
	answer := strings.TrimSpace(fmt.Sprintf("the hub answered %d %s", status, http.StatusText(status)))
	switch {
	case status >= 500 || status == http.StatusTooManyRequests:
		return outageError{errors.New(answer)}
	case response.Header.Get("X-Error-Code") == "GatedRepo":
		return fmt.Errorf("%s: the model is gated; accept its terms on the hub and set HF_TOKEN", answer)
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == http.StatusNotFound:
		return fmt.Errorf("%s: check the model's name, and set HF_TOKEN if it is private", answer)
	}
	return errors.New(answer)
}

func checkCommit(commit string) error {
	if !sha1Pattern.MatchString(commit) {
		return fmt.Errorf("the server gave %.80q for a commit hash; is HF_ENDPOINT, or a proxy, not a model hub?", commit)
	}
	return nil
}

func (c *Client) describe(ctx context.Context, ref Ref, revision string) (remoteFile, error) {
	response, err := c.send(ctx, http.MethodHead, c.fileURL(ref, revision), 0)
	if err != nil {
		return remoteFile{}, err
	}
	defer response.Body.Close()
	header := response.Header
	file := remoteFile{commit: header.Get("X-Repo-Commit"), size: -1}
	if response.StatusCode == http.StatusNotFound && cmp.Or(header.Get("X-Error-Code"), "EntryNotFound") == "EntryNotFound" {
		if file.missing = true; file.commit == "" {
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
	file.etag = strings.Trim(strings.TrimPrefix(cmp.Or(header.Get("X-Linked-Etag"), header.Get("Etag")), "W/"), `"`)
	if !sha1Pattern.MatchString(file.etag) && !sha256Pattern.MatchString(file.etag) {
		return file, fmt.Errorf("the server's ETag %.80q is not a SHA-1 or SHA-256 hash, so the file can't be checked", file.etag)
	}
	return file, nil
}

func (c *Client) list(ctx context.Context, repo, revision string) (files []string, commit string, err error) {
	response, err := c.send(ctx, http.MethodGet, c.endpoint.String()+"/api/models/"+repo+"/revision/"+revision, 0)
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
	if err := json.NewDecoder(io.LimitReader(response.Body, maxListingBytes)).Decode(&info); err != nil {
		return nil, "", fmt.Errorf("read the hub's answer: %w", err)
	}
	for _, sibling := range info.Siblings {
		if err := checkFile(sibling.Name); err != nil {
			return nil, "", err
		}
		files = append(files, sibling.Name)
	}
	return files, info.SHA, checkCommit(info.SHA)
}
