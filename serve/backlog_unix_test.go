//go:build unix

package serve_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/skiff/skiff/serve"
)

func TestDrainAnswersConnectionsThatWereNotYetAccepted(t *testing.T) {
	s := newServer(t, serve.Config{})
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	conns := make([]net.Conn, 32)
	for i := range conns {
		conns[i], err = new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
		check(t, err)
		defer conns[i].Close()
		fmt.Fprint(conns[i], "GET /v2/health/live HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
	}
	ended, stop := context.WithCancel(t.Context())
	stop()
	check(t, s.Serve(ended, listener))
	for i, conn := range conns {
		answer, err := io.ReadAll(conn)
		if !bytes.HasPrefix(answer, []byte("HTTP/1.1 200")) {
			t.Fatalf("client %d got %q, %v", i, answer, err)
		}
	}
}
