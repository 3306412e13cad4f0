// Package hub fetches the files of models on the Hugging Face Hub, into the
// cache that the Python client uses.
//
// A file appears under its name only when it is whole and its hash is right. An
// interrupted download resumes, and any number of processes may share a cache.
// When the hub can't be reached, a cached model is used as it stands.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// A Client fetches files from the main branch of repositories. It keeps to the
// commit that it first sees for each, so that a model's files belong together
// and lie in one folder. It is safe for concurrent use.
type Client struct {
	endpoint *url.URL
	cacheDir string
	token    string
	offline  bool
	progress func(Progress)

	refreshTimeout time.Duration // for a question that the cache can answer too
	askTimeout     time.Duration // for any other question
	stallTimeout   time.Duration // between two reads of a download

	mu       sync.Mutex
	pins     map[string]pin
	outage   error // why the hub last gave no answer
	outageAt time.Time
}

// A pin is the commit that a client uses for a repository.
type pin struct {
	commit  string
	fromHub bool // and not from the cache, for want of an answer
}

// outageMemory keeps a model of many files from waiting out a timeout for each.
const outageMemory = 30 * time.Second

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

// New returns a client. What the options leave open is set by HF_HOME,
// HF_HUB_CACHE, HF_ENDPOINT, HF_HUB_OFFLINE, and HF_TOKEN or the token file of
// `hf auth login`.
func New(options ...Option) (*Client, error) {
	var s settings
	for _, apply := range options {
		if apply != nil {
			apply(&s)
		}
	}
	c := &Client{
		progress:       s.progress,
		refreshTimeout: 2 * time.Second,
		askTimeout:     10 * time.Second,
		stallTimeout:   30 * time.Second,
		pins:           map[string]pin{},
	}
	if err := c.configure(s); err != nil {
		return nil, err
	}
	return c, nil
}

// File returns the local path of a file of the repository ORG/NAME, and
// downloads it if need be.
//
// The error matches [fs.ErrNotExist] if the repository has no such file. While
// the hub can't be asked, the files that a cached model has count as all it has.
func (c *Client) File(ctx context.Context, repo, file string) (string, error) {
	if err := cmp.Or(checkRepo(repo), checkFile(file), ctx.Err()); err != nil {
		return "", err
	}
	ref := Ref{repo, file}
	path, err := c.file(ctx, ref)
	if err != nil {
		return "", fmt.Errorf("%s: %w", ref, err)
	}
	return path, nil
}

func (c *Client) file(ctx context.Context, ref Ref) (string, error) {
	cache := c.cache(ref.Repo)
	pinned := c.pinned(ref.Repo)
	commit := cmp.Or(pinned.commit, cache.mainCommit())
	path, known := cache.lookUp(commit, ref.File)
	if !known || pinned.commit == "" {
		var remote remoteFile
		err := c.ask(ctx, known, func(ctx context.Context) (err error) {
			remote, err = c.describe(ctx, ref, cmp.Or(pinned.commit, "main"))
			return err
		})
		switch {
		case err == nil:
			return c.fetch(ctx, ref, remote)
		case ctx.Err() != nil:
			return "", ctx.Err()
		case known:
			c.pin(ref.Repo, pin{commit: commit})
		case commit != "" && !pinned.fromHub && isOutage(err):
			return "", missingError("not in the cache, and " + err.Error())
		case isOutage(err):
			return "", fmt.Errorf("not in the cache, and %w", err)
		default:
			return "", err
		}
	}
	if path == "" {
		return "", errNoSuchFile
	}
	return path, nil
}

// fetch brings the cache into line with what the hub said of a file.
func (c *Client) fetch(ctx context.Context, ref Ref, remote remoteFile) (string, error) {
	if remote.commit == "" {
		return "", errNoSuchFile
	}
	if c.pin(ref.Repo, pin{remote.commit, true}) != remote.commit {
		return "", errors.New("the repository changed while it was being read; try again")
	}
	cache := c.cache(ref.Repo)
	if remote.missing {
		cache.markMissing(remote.commit, ref.File)
		return "", errNoSuchFile
	}
	if path, _ := cache.lookUp(remote.commit, ref.File); path != "" {
		_ = cache.setMainCommit(remote.commit) // a read-only cache is still of use
		return path, nil
	}
	path, err := c.store(ctx, ref, remote)
	if errors.Is(err, fs.ErrNotExist) {
		// A fault of the cache must not read as a file that the model lacks.
		return "", errors.New(err.Error())
	}
	return path, err
}

// Files returns the sorted paths of a repository's files. While the hub can't
// be asked, it returns those in the cache.
func (c *Client) Files(ctx context.Context, repo string) ([]string, error) {
	if err := cmp.Or(checkRepo(repo), ctx.Err()); err != nil {
		return nil, err
	}
	cache := c.cache(repo)
	pinned := c.pinned(repo)
	commit := cmp.Or(pinned.commit, cache.mainCommit())
	files := cache.files(commit)
	err := c.ask(ctx, len(files) > 0 && !pinned.fromHub, func(ctx context.Context) error {
		listed, head, err := c.list(ctx, repo, cmp.Or(pinned.commit, "main"))
		if err == nil {
			files = listed
			c.pin(repo, pin{head, true})
		}
		return err
	})
	if err != nil {
		if ctx.Err() != nil || len(files) == 0 || pinned.fromHub {
			return nil, fmt.Errorf("list %s: %w", Ref{Repo: repo}, cmp.Or(ctx.Err(), err))
		}
		c.pin(repo, pin{commit: commit})
	}
	slices.Sort(files)
	return files, nil
}

// ask puts a question to the hub, with less patience if the cache has an answer.
func (c *Client) ask(ctx context.Context, cached bool, question func(context.Context) error) error {
	if c.offline {
		return outageError{errors.New("HF_HUB_OFFLINE is set")}
	}
	c.mu.Lock()
	outage, recent := c.outage, time.Since(c.outageAt) < outageMemory
	c.mu.Unlock()
	if recent {
		return outage
	}
	attempt := func(timeout time.Duration) error {
		limited, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer in %v", timeout))
		defer cancel()
		return question(limited)
	}
	if cached {
		return attempt(c.refreshTimeout) // a hub that is merely slow is not remembered as down
	}
	err := attempt(c.askTimeout)
	if isOutage(err) && ctx.Err() == nil {
		c.mu.Lock()
		c.outage, c.outageAt = err, time.Now()
		c.mu.Unlock()
	}
	return err
}

func (c *Client) pinned(repo string) pin {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.pins[repo]
}

// pin sets a repository's commit unless it has one, and returns the one in force.
func (c *Client) pin(repo string, p pin) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, ok := c.pins[repo]; !ok {
		c.pins[repo] = p
	}
	return c.pins[repo].commit
}

func (c *Client) configure(s settings) error {
	endpoint := cmp.Or(s.endpoint, os.Getenv("HF_ENDPOINT"), "https://huggingface.co")
	var err error
	c.endpoint, err = url.Parse(strings.TrimRight(endpoint, "/"))
	if err != nil || c.endpoint.Host == "" || (c.endpoint.Scheme != "https" && c.endpoint.Scheme != "http") {
		return fmt.Errorf("the endpoint (HF_ENDPOINT) is %q: want an http or https URL", endpoint)
	}
	offline := cmp.Or(os.Getenv("HF_HUB_OFFLINE"), os.Getenv("TRANSFORMERS_OFFLINE"))
	c.offline = slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(offline))

	home := cmp.Or(os.Getenv("HF_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache"), "huggingface"))
	c.cacheDir, err = expandPath(cmp.Or(s.cacheDir, os.Getenv("HF_HUB_CACHE"), os.Getenv("HUGGINGFACE_HUB_CACHE"), filepath.Join(home, "hub")))
	if err != nil {
		return fmt.Errorf("no folder for the model cache (set HF_HOME): %w", err)
	}
	if s.token != nil {
		c.token = strings.TrimSpace(*s.token)
		return nil
	}
	c.token = strings.TrimSpace(os.Getenv("HF_TOKEN"))
	if path, err := expandPath(cmp.Or(os.Getenv("HF_TOKEN_PATH"), filepath.Join(home, "token"))); c.token == "" && err == nil {
		saved, _ := os.ReadFile(path) // most users have none
		c.token = strings.TrimSpace(strings.TrimPrefix(string(saved), "\uFEFF"))
	}
	return nil
}

// expandPath expands "~" and variables that are set, as the Python client does.
func expandPath(path string) (string, error) {
	if path == "~" || strings.HasPrefix(filepath.ToSlash(path), "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = home + path[1:]
	}
	return filepath.Abs(os.Expand(path, func(name string) string {
		return cmp.Or(os.Getenv(name), "$"+name)
	}))
}
