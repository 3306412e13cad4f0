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
	// lastCall is how long open connections may still bring a request when draining begins.
	lastCall = time.Second
)

// Serve answers on a listener until ctx ends, and then drains: it takes no new connection,
// and returns once it has answered the requests of those that it has.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	var open atomic.Int64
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
			case http.StateClosed:
				open.Add(-1)
			}
		},
	}
	defer server.Close()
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
	_ = listener.Close()
	<-ended //nolint:errcheck // it says that the listener is closed
	// Shutdown would drop a request that is on its way over an idle or a new connection.
	// Each answer now closes its connection, so the busy ones go first.
	for end := time.Now().Add(lastCall); open.Load() > 0 && time.Now().Before(end); {
		time.Sleep(lastCall / 100)
	}
	// Every request has deadlines of its own, and a stream that makes progress is not cut.
	_ = server.Shutdown(context.WithoutCancel(ctx)) // it says that the listener is closed
	return nil
}
