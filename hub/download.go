package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// maxAttempts bounds the requests for one file, each resuming where the last broke off.
const maxAttempts = 5

var errCorrupt = errors.New("the download is corrupt")

// store puts a file in the cache and returns its path in the snapshot.
func (c *Client) store(ctx context.Context, ref Ref, remote remoteFile) (string, error) {
	cache := c.cache(ref.Repo)
	unlock, err := lock(ctx, cache.lockPath(remote.etag))
	if err != nil {
		return "", err
	}
	defer unlock()
	path, _ := cache.lookUp(remote.commit, ref.File) // the lock's last holder may have done the work
	if path == "" {
		if blob := cache.path("blobs", remote.etag); !isFile(blob) {
			if err := c.download(ctx, ref, remote, blob); err != nil {
				return "", err
			}
		}
		if path, err = cache.link(remote.commit, ref.File, remote.etag); err != nil {
			return "", err
		}
	}
	// This comes last, so that a failed update leaves the old snapshot in use.
	return path, cache.setMainCommit(remote.commit)
}

func (c *Client) download(ctx context.Context, ref Ref, remote remoteFile, blob string) error {
	if err := os.MkdirAll(filepath.Dir(blob), 0o777); err != nil {
		return err
	}
	partial, err := os.OpenFile(blob+".incomplete", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	t := transfer{client: c, ref: ref, remote: remote, file: partial}
	if t.done, err = partial.Seek(0, io.SeekEnd); err == nil {
		err = t.complete(ctx)
	}
	if err = cmp.Or(err, partial.Close()); err == nil {
		return os.Rename(partial.Name(), blob)
	}
	if errors.Is(err, errCorrupt) || t.done == 0 {
		os.Remove(partial.Name())
	}
	return err
}

// A transfer fills a partial file.
type transfer struct {
	client *Client
	ref    Ref
	remote remoteFile
	file   *os.File
	done   int64
}

func (t *transfer) complete(ctx context.Context) error {
	inherited := t.done > 0
	for attempt := 1; ; attempt++ {
		before := t.done
		err := t.receive(ctx)
		if err == nil {
			err = t.verify()
		}
		switch {
		case err == nil:
			t.remote.size = t.done
			t.report()
			return t.file.Sync()
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errCorrupt) && inherited: // the old bytes may be to blame
			inherited = false
			if err := t.restart(); err != nil {
				return err
			}
		case !isOutage(err) || t.done <= before || attempt >= maxAttempts:
			return err
		}
	}
}

func (t *transfer) restart() error {
	t.done = 0
	return t.file.Truncate(0)
}

func (t *transfer) report() {
	if t.client.progress != nil {
		t.client.progress(Progress{t.ref, t.done, t.remote.size})
	}
}

// receive makes one request for the rest of the file.
func (t *transfer) receive(ctx context.Context) error {
	if t.remote.size >= 0 && t.done >= t.remote.size {
		return nil
	}
	patience := t.client.stallTimeout
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no data for %v", patience)) })
	defer watchdog.Stop()

	response, err := t.client.send(ctx, http.MethodGet, t.client.fileURL(t.ref, t.remote.commit), t.done)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := t.accept(response); err != nil {
		return err
	}
	buffer := make([]byte, 256<<10)
	for {
		watchdog.Reset(patience)
		n, readErr := response.Body.Read(buffer)
		watchdog.Stop()
		if t.remote.size >= 0 && t.done+int64(n) > t.remote.size {
			return fmt.Errorf("%w: it is longer than the %d bytes announced", errCorrupt, t.remote.size)
		}
		// Where locks don't work, two writers at explicit offsets still agree.
		if _, err := t.file.WriteAt(buffer[:n], t.done); err != nil {
			return err
		}
		if t.done += int64(n); t.done != t.remote.size {
			t.report()
		}
		if readErr == io.EOF && t.done >= t.remote.size {
			return nil
		}
		if readErr != nil {
			return outageError{fmt.Errorf("the download broke off after %d bytes: %w", t.done, cmp.Or(context.Cause(ctx), readErr))}
		}
	}
}

// accept lines the partial file up with the body of the response.
func (t *transfer) accept(response *http.Response) error {
	switch response.StatusCode {
	case http.StatusOK: // any range was ignored
		if t.remote.size < 0 {
			t.remote.size = response.ContentLength
		}
		return t.restart()
	case http.StatusPartialContent, http.StatusRequestedRangeNotSatisfiable:
		if !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.done)) {
			return fmt.Errorf("%w: the server didn't resume at byte %d", errCorrupt, t.done)
		}
		return nil
	}
	return statusError(response)
}

func (t *transfer) verify() error {
	hash := sha256.New()
	if len(t.remote.etag) == 2*sha1.Size {
		hash = sha1.New()
		fmt.Fprintf(hash, "blob %d\x00", t.done)
	}
	if _, err := t.file.Seek(0, io.SeekStart); err != nil {
		return err
	}
	if _, err := io.Copy(hash, t.file); err != nil {
		return err
	}
	if got := hex.EncodeToString(hash.Sum(nil)); got != t.remote.etag {
		return fmt.Errorf("%w: its hash is %s, and should be %s", errCorrupt, got, t.remote.etag)
	}
	return nil
}
