package serve

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"runtime"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
)

// Config sets a server's limits. The zero value of each field is its default.
type Config struct {
	// APIKey, if set, must come as a bearer token with every request but those for health and readiness.
	APIKey string
	// AllowedOrigins are the web pages, such as "https://example.com", whose scripts may call the
	// server; "*" is any. Other cross-origin requests get a 403.
	AllowedOrigins []string
	// AllowedHosts are the names, beside localhost and IP addresses, by which a server on a loopback
	// address may be reached, such as a proxy's; "*" is any. Others get a 403.
	AllowedHosts []string
	// MemoryLimit is the most bytes that all requests may hold together, for their bodies,
	// tokens, runs, KV caches and replies: three quarters of what the process has left when
	// the server is made. A request gets a 429 if others hold the room, and a 413 if it needs more.
	MemoryLimit int64
	// MaxBody is the most bytes in a request, after decompression too: 64 MiB. More is a 413.
	MaxBody int64
	// MaxTexts is the most texts in a request: 2,048. More is a 413.
	MaxTexts int
	// MaxRequests is the most requests that may wait or run at once: 256. More get a 429.
	MaxRequests int
	// MaxRuns is how many runs each model does at once, and how many batches of embeddings: one for each core.
	// It does not apply to generators and transcribers, whose texts share their passes.
	MaxRuns int
	// Timeout bounds a request from its headers to its last byte: a minute. One that
	// waits half of that for its turn gets a 429, and one that runs past it a 504. If it ran past it among
	// more than eight requests, it gets a 429, and its model admits half as many until it answers quickly again.
	// A stream that has had its turn gets a 504 only if its model computes nothing for that long.
	Timeout time.Duration
	// Logger gets a record for each request, and none of their contents: [slog.Default].
	Logger *slog.Logger
}

func (c Config) withDefaults() (Config, error) {
	negative := min(c.MaxBody, c.MemoryLimit) < 0 || min(c.MaxTexts, c.MaxRequests, c.MaxRuns) < 0 || c.Timeout < 0
	tooLarge := c.MaxBody > math.MaxInt/16 || c.MemoryLimit > math.MaxInt/4
	if negative || tooLarge {
		return c, errors.New("a limit is negative, or too large")
	}
	c.MaxBody = cmp.Or(c.MaxBody, 64<<20)
	c.MaxTexts = cmp.Or(c.MaxTexts, 2048)
	c.MaxRequests = cmp.Or(c.MaxRequests, 256)
	c.MaxRuns = cmp.Or(c.MaxRuns, runtime.GOMAXPROCS(0))
	c.Timeout = cmp.Or(c.Timeout, time.Minute)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.MemoryLimit == 0 {
		_, room := memory.Room()
		c.MemoryLimit = int64(room / 4 * 3) // the rest is for garbage, and for what is too small to count
	}
	return c, nil
}
