package serve

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"time"
)

// Config sets a server's limits. The zero value of each field is its default.
type Config struct {
	// APIKey, if set, must come as a bearer token with every request but those for health and readiness.
	APIKey string
	// MaxBody is the most bytes in a request, after decompression too: 64 MiB. More is a
	// 413. All the requests under way may have four times that together.
	MaxBody int64
	// MaxTexts is the most texts in a request: 2,048. More is a 413.
	MaxTexts int
	// MaxRequests is the most requests that may wait or run at once: 256. More get a 429.
	MaxRequests int
	// MaxRuns is how many runs each model does at once, and how many batches of embeddings: one for each core.
	MaxRuns int
	// Timeout bounds a request from its headers to its last byte: a minute. One that
	// waits half of that for its turn gets a 429, and one that runs past it a 504.
	Timeout time.Duration
	// Logger gets a record for each request, and none of their contents: [slog.Default].
	Logger *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	if c.MaxBody < 0 || c.MaxBody > math.MaxInt/16 || c.MaxTexts < 0 || c.MaxRequests < 0 || c.MaxRuns < 0 || c.Timeout < 0 {
		return c, errors.New("a limit is negative, or too large")
	}
	c.MaxBody, c.MaxTexts, c.MaxRequests = cmp.Or(c.MaxBody, 64<<20), cmp.Or(c.MaxTexts, 2048), cmp.Or(c.MaxRequests, 256)
	c.MaxRuns, c.Timeout, c.Logger = cmp.Or(c.MaxRuns, runtime.GOMAXPROCS(0)), cmp.Or(c.Timeout, time.Minute), cmp.Or(c.Logger, slog.Default())
	return c, nil
}
