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

	"github.com/skiff/skiff/internal/base/filelock"
)

var (
	errCorrupt  = errors.New("the download is corrupt")
	errBrokeOff = errors.New("the download broke off")
)

// store puts a file in the cache and returns its path in the snapshot.
func (c *Client) store(ctx context.Context, rev *revision, file string, remote remoteFile) (string, error) {
	unlock, err := filelock.Wait(ctx, rev.cache.lockPath(remote.etag))
	if err != nil {
		return "", err
	}
	defer unlock()
	if path, _ := rev.cache.lookUp(remote.commit, file); path != "" {
		return path, nil // the lock's last holder did the work
	}
	if blob := rev.cache.path("blobs", remote.etag); !isFile(blob) {
		if err := c.download(ctx, rev, file, remote, blob); err != nil {
			return "", err
		}
	}
	return rev.cache.link(remote.commit, file, remote.etag)
}

func (c *Client) download(ctx context.Context, rev *revision, file string, remote remoteFile, blob string) error {
	if err := os.MkdirAll(filepath.Dir(blob), 0o777); err != nil {
		return err
	}
	partial, err := os.OpenFile(blob+".incomplete", os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	t := transfer{client: c, ref: Ref{Repo: rev.spelling, File: file}, remote: remote, file: partial}
	t.address = c.fileURL(rev.repo, remote.commit, file)
	t.done, err = partial.Seek(0, io.SeekEnd)
	if err == nil {
		err = t.complete(ctx)
	}
	err = cmp.Or(err, partial.Close())
	if err == nil {
		return os.Rename(partial.Name(), blob)
	}
	if errors.Is(err, errCorrupt) || t.done == 0 {
		os.Remove(partial.Name())
	}
	return err
}

// A transfer fills a partial file.
type transfer struct {
	client  *Client
	ref     Ref
	address string
	remote  remoteFile
	file    *os.File
	done    int64
}

// complete resumes a download for as long as that gets it further.
func (t *transfer) complete(ctx context.Context) error {
	inherited := t.done > 0
	furthest := t.done
	retries := 0
	for {
		err := t.receive(ctx)
		if t.done > furthest {
			furthest = t.done
			retries = 0
		}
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
			furthest = 0
			if err := t.restart(); err != nil {
				return err
			}
		case errors.Is(err, errBrokeOff) && retries < maxRetries:
			retries++
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(t.client.firstPause):
			}
		default:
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
	p := patience{silence: t.client.stallTimeout, retries: maxRetries}
	response, err := t.client.send(ctx, p, http.MethodGet, t.address, t.done)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := t.accept(response); err != nil {
		return err
	}
	buffer := make([]byte, 256<<10)
	for {
		n, readErr := response.Body.Read(buffer)
		if t.remote.size >= 0 && t.done+int64(n) > t.remote.size {
			return fmt.Errorf("%w: it is longer than the %d bytes announced", errCorrupt, t.remote.size)
		}
		// Where locks don't work, two writers at explicit offsets still agree.
		if _, err := t.file.WriteAt(buffer[:n], t.done); err != nil {
			return err
		}
		t.done += int64(n)
		if t.done != t.remote.size {
			t.report()
		}
		if readErr == io.EOF && t.done >= t.remote.size {
			return nil
		}
		if readErr != nil {
			return fmt.Errorf("%w after %d bytes: %w", errBrokeOff, t.done, readErr)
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
