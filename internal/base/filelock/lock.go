// Package filelock takes the kind of lock that the hub's Python client takes, which
// the system releases if its holder dies.
package filelock

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// ErrHeld says that another has the lock.
var ErrHeld = errors.New("the lock is held")

// Try makes the file and its folder if need be, and locks it or fails at once.
func Try(path string) (unlock func(), err error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	// Some holders delete the file as they let go, and a lock on that one excludes nobody.
	if heldElsewhere(f) || !isAt(f, path) {
		f.Close()
		return nil, ErrHeld
	}
	return func() { f.Close() }, nil
}

// Wait is [Try], until the lock is free.
func Wait(ctx context.Context, path string) (unlock func(), err error) {
	for {
		if unlock, err := Try(path); !errors.Is(err, ErrHeld) {
			return unlock, err
		}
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
