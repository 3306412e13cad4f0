package hub

import (
	"cmp"
	"fmt"
	"sync"
)

// A revision is a commit, a tag or a branch of a repository, and the commit that a
// client has pinned it to.
type revision struct {
	spelling   string // ORG/NAME[@REVISION]
	repo, name string
	cache      repoCache

	mu        sync.Mutex
	commit    string   // "" until pinned
	confirmed bool     // the hub has shown that it serves the commit
	recorded  bool     // the cache has been told of the commit
	missing   []string // files that the hub denied before it named a commit
}

func (c *Client) revision(spelling string) (*revision, error) {
	repo, name, err := splitRepo(spelling)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	key := repo + "@" + name
	if rev, ok := c.revisions[key]; ok {
		return rev, nil
	}
	rev := &revision{spelling: spelling, repo: repo, name: name, cache: c.cache(repo)}
	if sha1Pattern.MatchString(name) {
		rev.commit = name
	}
	c.revisions[key] = rev
	return rev, nil
}

// current returns the pinned commit, or else the one that the cache last saw, or "".
func (r *revision) current() (commit string, pinned bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.commit != "" {
		return r.commit, true
	}
	return r.cache.ref(r.name), false
}

// target returns the revision to ask the hub about.
func (r *revision) target() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return cmp.Or(r.commit, r.name)
}

// pin fails if the revision is pinned to another commit.
func (r *revision) pin(commit string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.commit = cmp.Or(r.commit, commit)
	switch r.commit {
	case commit:
		return nil
	case r.name:
		return fmt.Errorf("the server answered for the commit %s instead: check HF_ENDPOINT", commit)
	}
	return fmt.Errorf("the repository changed to the commit %s while it was being read; try again", commit)
}

// confirm is pin for a commit that the hub has named.
func (r *revision) confirm(commit string) error {
	if err := r.pin(commit); err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.confirmed = true
	for _, file := range r.missing {
		r.cache.markMissing(commit, file)
	}
	r.missing = nil
	return nil
}

func (r *revision) isConfirmed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.confirmed
}

func (r *revision) markMissingOnceConfirmed(file string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.missing = append(r.missing, file)
}

// record tells the cache which commit the hub gave for a branch or a tag. It does
// so once, lest a client that lives long undo the updates of later ones.
func (r *revision) record() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.confirmed && !r.recorded && r.commit != r.name {
		r.cache.setRef(r.name, r.commit)
		r.recorded = true
	}
}
