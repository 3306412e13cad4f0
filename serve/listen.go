package serve

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/skiff/skiff/internal/base/memory"
)

const (
	headerTime     = 10 * time.Second
	idleTime       = 2 * time.Minute
	maxHeaderBytes = 64 << 10
	// lastCall is how long a draining server waits for its open connections to bring one more request.
	lastCall = time.Second
)

// Serve answers on a listener until ctx ends, and then drains: it takes no new connection,
// and returns once it has answered the requests of those that it has.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	var open, begun atomic.Int64 // connections, and requests
	server := &http.Server{
		Handler: s, ReadHeaderTimeout: headerTime, IdleTimeout: idleTime, MaxHeaderBytes: maxHeaderBytes,
		ErrorLog: slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context {
			return context.WithValue(context.Background(), listenerKey{}, listener.Addr())
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				open.Add(1)
			case http.StateActive:
				begun.Add(1)
			case http.StateClosed:
				open.Add(-1)
			}
		},
	}
	defer server.Close()
	listener, stopListening := withBacklog(listener)
	ended := make(chan error, 1)
	go func() { ended <- server.Serve(listener) }()
	s.config.Logger.Info("listening",
		"address", listener.Addr().String(), "models", s.names, "memory", memory.Format(s.memory.Size()))
	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
	}

	s.config.Logger.Info("draining", "requests", s.admitted.Load())
	s.draining.Store(true)
	_ = stopListening()
	<-ended //nolint:errcheck // it says that the listener is closed
	// Shutdown would drop a request that is on its way over an idle or a new connection.
	// Each answer now closes its connection, so the busy ones go first.
	awaitLastRequests(&open, &begun)
	// Every request has deadlines of its own, and a stream that makes progress is not cut.
	_ = server.Shutdown(context.WithoutCancel(ctx)) // it says that the listener is closed
	return nil
}

// awaitLastRequests returns when no connection is open, or when clients have ceased to use those that are.
func awaitLastRequests(open, begun *atomic.Int64) {
	const pause = lastCall / 100
	var quiet time.Duration
	for end := time.Now().Add(headerTime); open.Load() > 0 && quiet < lastCall && time.Now().Before(end); {
		before := begun.Load()
		time.Sleep(pause)
		quiet += pause
		if begun.Load() > before {
			quiet = 0
		}
	}
}
