package hub

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const (
	// As in the Python client, five retries come after 1, 2, 4, 8 and 8 s.
	maxRetries     = 5
	maxPauseGrowth = 8
	// maxAskedWait is the window of the hub's rate limits.
	maxAskedWait = 5 * time.Minute
	// outageSpan is how long an outage is taken to last.
	outageSpan = 30 * time.Second
)

// patience is how long a request waits for the hub.
type patience struct {
	silence time.Duration // in one try
	retries int
}

// An outageMemory keeps a model of many files from waiting out an outage for each.
type outageMemory struct {
	mu  sync.Mutex
	err error
	at  time.Time
}

func (m *outageMemory) remember(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = err
	m.at = time.Now()
}

func (m *outageMemory) recent() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if time.Since(m.at) > outageSpan {
		return nil
	}
	return m.err
}

// ask puts a question to the hub, once and briefly if the cache has an answer.
func (c *Client) ask(ctx context.Context, cached bool, question func(context.Context, patience) error) error {
	if c.offline {
		return outageError{errors.New("HF_HUB_OFFLINE is set")}
	}
	p := patience{silence: c.askTimeout, retries: maxRetries}
	outage := &c.lastingOutage
	limited := ctx
	if cached || c.impatient {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeoutCause(ctx, c.quickTimeout, fmt.Errorf("no answer in %v", c.quickTimeout))
		defer cancel()
		p.retries = 0
		outage = &c.quickOutage
	}
	if err := outage.recent(); err != nil {
		return err
	}
	err := question(limited, p)
	if isOutage(err) && ctx.Err() == nil {
		outage.remember(err)
	}
	return err
}

// retrying returns a client that tries again, and hands over the last answer whatever it is.
func (c *Client) retrying(p patience) *retryablehttp.Client {
	return &retryablehttp.Client{
		HTTPClient:   &http.Client{Transport: silenceLimit(p.silence), CheckRedirect: c.checkRedirect},
		RetryMax:     p.retries,
		RetryWaitMin: c.firstPause,
		RetryWaitMax: maxPauseGrowth * c.firstPause,
		CheckRetry:   shouldRetry,
		Backoff:      pause,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
}

func shouldRetry(ctx context.Context, response *http.Response, err error) (bool, error) {
	if err != nil {
		retry, _ := retryablehttp.DefaultRetryPolicy(ctx, nil, err) // err names the cause better
		return retry, nil
	}
	return isTransient(response.StatusCode) && askedWait(response) <= maxAskedWait, nil
}

// pause returns the wait before a retry. It logs that, since a silent wait of
// minutes looks like a hang.
func pause(least, most time.Duration, attempt int, response *http.Response) time.Duration {
	wait := retryablehttp.DefaultBackoff(least, most, attempt, nil)
	answer := "none"
	if response != nil {
		answer = response.Status
		if asked := askedWait(response); asked > 0 {
			wait = asked + least // the hub rounds to seconds
		}
	}
	slog.Warn("waiting to ask the hub again", "answer", answer, "wait", wait)
	return wait
}

// spentQuota matches a RateLimit header with no requests left, such as "api";r=0;t=55.
var spentQuota = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

// askedWait returns how long a response asks the client to stay away, or 0.
func askedWait(response *http.Response) time.Duration {
	value := response.Header.Get("Retry-After")
	quota := spentQuota.FindStringSubmatch(response.Header.Get("RateLimit"))
	if quota != nil && response.StatusCode == http.StatusTooManyRequests {
		value = quota[1]
	}
	if seconds, err := strconv.ParseFloat(value, 64); err == nil && seconds > 0 {
		return fromSeconds(seconds)
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(time.Until(date), 0).Round(time.Second)
	}
	return 0
}
