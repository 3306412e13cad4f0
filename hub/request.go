package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

const maxRedirects = 10

// send makes a request for the bytes from offset on.
func (c *Client) send(ctx context.Context, p patience, method, address string, offset int64) (*http.Response, error) {
	request, err := retryablehttp.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "skiff")
	request.Header.Set("Accept-Encoding", "identity") // sizes and ranges must count the file's own bytes
	if offset > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := c.retrying(p).Do(request)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		// The URL is left out, since after a redirect it carries a signature.
		return nil, outageError{fmt.Errorf("%s can't be reached (%w)", c.endpoint.Host, urlErr.Err)}
	}
	return response, err
}

func (c *Client) checkRedirect(next *http.Request, via []*http.Request) error {
	if len(via) > maxRedirects {
		return fmt.Errorf("stopped after %d redirects", maxRedirects) // in these words, it isn't retried
	}
	// net/http alone would give the token to subdomains and to other ports.
	onHub := next.URL.Scheme == c.endpoint.Scheme && strings.EqualFold(next.URL.Host, c.endpoint.Host)
	if !onHub || via[len(via)-1].Header.Get("Authorization") == "" {
		next.Header.Del("Authorization")
	}
	if !onHub && next.Method == http.MethodHead && next.Response.Header.Get("X-Linked-Etag") != "" {
		return http.ErrUseLastResponse // the hub describes a large file as it redirects to storage
	}
	return nil
}

// A silenceLimit is a transport that gives up once a server has sent nothing for
// so long. A limit on the whole request would cut large downloads short.
type silenceLimit time.Duration

func (s silenceLimit) RoundTrip(request *http.Request) (*http.Response, error) {
	limit := time.Duration(s)
	ctx, cancel := context.WithCancelCause(request.Context())
	watchdog := time.AfterFunc(limit, func() { cancel(fmt.Errorf("no data for %v", limit)) })
	response, err := http.DefaultTransport.RoundTrip(request.WithContext(ctx))
	watchdog.Stop()
	if err != nil {
		defer cancel(nil)
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	response.Body = &watchedBody{body: response.Body, limit: limit, watchdog: watchdog, ctx: ctx, cancel: cancel}
	return response, nil
}

type watchedBody struct {
	body     io.ReadCloser
	limit    time.Duration
	watchdog *time.Timer
	ctx      context.Context
	cancel   context.CancelCauseFunc
}

func (b *watchedBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.limit)
	n, err := b.body.Read(p)
	b.watchdog.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.body.Close()
}
