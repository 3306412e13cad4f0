package hub

import (
	"context"
	"os"
	"path/filepath"
	"time"
)

// lock waits for the kind of lock that the Python client takes, which the
// system releases if its holder dies.
func lock(ctx context.Context, path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	for {
		f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
		if err != nil {
			return nil, err
		}
		// Some holders delete the file as they let go, and a lock on that one excludes nobody.
		if !heldElsewhere(f) && isAt(f, path) {
			return func() { f.Close() }, nil
		}
		f.Close()
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func isAt(f *os.File, path string) bool {
	open, openErr := f.Stat()
	named, namedErr := os.Stat(path)
	return openErr == nil && namedErr == nil && os.SameFile(open, named)
}
