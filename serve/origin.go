package serve

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// A browser lets any page post to any address. And a page whose name is pointed at 127.0.0.1
// counts as the origin of a server there, so such a server must also know its own names.

// anyName allows every origin, or every host.
const anyName = "*"

func newOriginCheck(allowed []string) (*http.CrossOriginProtection, error) {
	check := http.NewCrossOriginProtection()
	for _, origin := range allowed {
		if origin == anyName {
			continue
		}
		if err := check.AddTrustedOrigin(origin); err != nil {
			return nil, fmt.Errorf("%w: want the like of https://example.com", err)
		}
	}
	return check, nil
}

// checkOrigin refuses other pages' requests, and lets the allowed pages read their answers.
func (x *exchange) checkOrigin() error {
	origin := x.r.Header.Get("Origin")
	allowed := x.config.AllowedOrigins
	if len(allowed) > 0 {
		x.w.Header().Add("Vary", "Origin")
	}
	if origin != "" && (slices.Contains(allowed, origin) || slices.Contains(allowed, anyName)) {
		x.w.Header().Set("Access-Control-Allow-Origin", origin)
		x.w.Header().Set("Access-Control-Expose-Headers", "*")
		return nil
	}
	request := *x.r
	if origin != "" {
		request.Method = http.MethodPost // the check passes any GET, and a script's needs no passing
	}
	if x.origins.Check(&request) != nil {
		return refusal(http.StatusForbidden,
			"a request from the web page %.100q is refused: allow it with --allow-origin", origin)
	}
	return nil
}

// isPreflight reports whether an allowed page's browser asks what it may send.
func (x *exchange) isPreflight() bool {
	return x.r.Method == http.MethodOptions && x.w.Header().Get("Access-Control-Allow-Origin") != ""
}

func (x *exchange) answerPreflight() error {
	x.w.Header().Set("Access-Control-Allow-Methods", "GET, POST")
	x.w.Header().Set("Access-Control-Allow-Headers", x.r.Header.Get("Access-Control-Request-Headers"))
	x.writeHeader(http.StatusNoContent, "text/plain")
	return nil
}

// listenerKey has the address that [Server.Serve] listens on.
type listenerKey struct{}

// onLoopback goes by the listener if it is known. A proxy in the same pod reaches
// a server that listens everywhere through the loopback too, under any name.
func onLoopback(ctx context.Context) bool {
	address := ctx.Value(listenerKey{})
	if address == nil {
		address = ctx.Value(http.LocalAddrContextKey)
	}
	tcp, ok := address.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

func (x *exchange) checkHost() error {
	name := hostName(x.r.Host)
	_, notIP := netip.ParseAddr(name)
	isOwn := notIP == nil || name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost")
	allows := func(allowed string) bool { return allowed == anyName || hostName(allowed) == name }
	if isOwn || !onLoopback(x.r.Context()) || slices.ContainsFunc(x.config.AllowedHosts, allows) {
		return nil
	}
	return refusal(http.StatusForbidden, "the host name %.100q is not this server's: allow it with --allow-host", name)
}

// hostName returns a host in lower case, without its port or a final dot.
func hostName(host string) string {
	name := (&url.URL{Host: host}).Hostname()
	return strings.TrimSuffix(strings.ToLower(name), ".")
}
