// Package hub fetches the files of models on the Hugging Face Hub, into the
// cache that the Python client uses.
//
// A file appears under its name only when it is whole and its hash is right. An
// interrupted download resumes, and any number of processes may share a cache.
// When the hub can't be reached, the cache answers for it. A file counts as
// absent only if the hub has said so.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"sync"
	"time"
)

// A Client fetches files from repositories. It keeps to the commit that it first
// sees for each branch or tag, so that a model's files belong together and lie in
// one folder. It is safe for concurrent use.
type Client struct {
	*session
	impatient bool
	vet       func(contents io.Reader, size int64) error // or nil
}

// A session is what a client shares with those that are made from it.
type session struct {
	endpoint *url.URL
	cacheDir string
	token    string
	offline  bool
	progress func(Progress)

	quickTimeout time.Duration // for a question that can do without an answer
	askTimeout   time.Duration // for each try of any other question
	stallTimeout time.Duration // between two reads of a download
	firstPause   time.Duration // between two tries; it doubles

	// A hub that is merely slow fails quick questions alone.
	quickOutage, lastingOutage outageMemory

	mu        sync.Mutex
	revisions map[string]*revision
}

// Progress is the state of one download.
type Progress struct {
	Ref   Ref
	Done  int64 // bytes so far, with those of an earlier attempt
	Total int64 // -1 while unknown; equal to Done in the last report of a whole file
}

// An Option configures a Client.
type Option func(*settings)

// settings are what takes the place of the environment.
type settings struct {
	endpoint, cacheDir string
	token              *string
	progress           func(Progress)
}

// WithProgress has report called as bytes arrive, on the goroutine that called
// [Client.File]. It isn't called for a cached file.
func WithProgress(report func(Progress)) Option { return func(s *settings) { s.progress = report } }

// WithEndpoint sets the URL of the hub or a mirror, in place of HF_ENDPOINT. It is
// sent the token, wherever that came from.
func WithEndpoint(url string) Option { return func(s *settings) { s.endpoint = url } }

// WithToken sets the token, in place of HF_TOKEN and the token file. With "" none
// is sent.
func WithToken(token string) Option { return func(s *settings) { s.token = &token } }

// WithCache sets the folder of the cache, in place of HF_HUB_CACHE.
func WithCache(dir string) Option { return func(s *settings) { s.cacheDir = dir } }

// New returns a client. What the options leave open is set by the Python client's
// variables, such as HF_HOME, HF_HUB_CACHE, HF_ENDPOINT, HF_HUB_OFFLINE, and
// HF_TOKEN or the token file of `hf auth login`.
func New(options ...Option) (*Client, error) {
	var s settings
	for _, apply := range options {
		if apply != nil {
			apply(&s)
		}
	}
	c := &Client{session: &session{progress: s.progress, firstPause: time.Second, revisions: map[string]*revision{}}}
	if err := c.configure(s); err != nil {
		return nil, err
	}
	return c, nil
}

// Impatient returns a client that keeps to the same commits as c, for files that
// the caller can do without. Where c would wait for the hub and try again, it soon
// fails with [ErrNotCached]. A download that has begun is seen through.
func (c *Client) Impatient() *Client { return &Client{session: c.session, impatient: true, vet: c.vet} }

// Vetting returns a client that keeps to the same commits as c, and calls vet before it downloads
// a file. Vet may read as much of the file's start as it needs, which has not been checked against the
// file's hash. If it returns an error, nothing is stored, and [Client.File] fails with that error.
// The size is -1 if the hub does not say.
func (c *Client) Vetting(vet func(contents io.Reader, size int64) error) *Client {
	return &Client{session: c.session, impatient: c.impatient, vet: vet}
}

// File returns the local path of a file of the repository ORG/NAME[@REVISION],
// and downloads it if need be.
//
// The error matches [fs.ErrNotExist] only if the hub has said, now or to a client
// of the same cache, that there is no such file. If neither the hub nor the cache
// can tell, it matches [ErrNotCached].
func (c *Client) File(ctx context.Context, repo, file string) (string, error) {
	rev, err := c.revision(repo)
	if err := cmp.Or(err, checkFile(file), ctx.Err()); err != nil {
		return "", err
	}
	path, err := c.file(ctx, rev, file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", Ref{Repo: repo, File: file}, err)
	}
	rev.record() // only now, so that a failed update leaves the old snapshot in use
	return path, nil
}

func (c *Client) file(ctx context.Context, rev *revision, file string) (string, error) {
	commit, pinned := rev.current()
	path, known := rev.cache.lookUp(commit, file)
	if !known || !pinned {
		var remote remoteFile
		err := c.ask(ctx, known, func(ctx context.Context, p patience) (err error) {
			remote, err = c.lookFor(ctx, p, rev, file)
			return err
		})
		switch {
		case err == nil:
			return c.fetch(ctx, rev, file, remote)
		case ctx.Err() != nil:
			return "", ctx.Err()
		case !known:
			return "", notCachedError{err}
		}
		if err := rev.pin(commit); err != nil {
			return "", err
		}
	}
	if path == "" {
		return "", errNoSuchFile
	}
	return path, nil
}

// fetch brings the cache into line with what the hub said of a file.
func (c *Client) fetch(ctx context.Context, rev *revision, file string, remote remoteFile) (string, error) {
	if remote.commit == "" {
		rev.markMissingOnceConfirmed(file)
		return "", errNoSuchFileOrModel
	}
	if err := rev.confirm(remote.commit); err != nil {
		return "", err
	}
	if remote.missing {
		rev.cache.markMissing(remote.commit, file)
		return "", errNoSuchFile
	}
	if path, _ := rev.cache.lookUp(remote.commit, file); path != "" {
		return path, nil
	}
	if err := c.vetRemote(ctx, rev, file, remote); err != nil {
		return "", err
	}
	path, err := c.store(ctx, rev, file, remote)
	if errors.Is(err, fs.ErrNotExist) {
		// A fault of the cache must not read as a file that the model lacks.
		return "", errors.New(err.Error())
	}
	return path, err
}
