package serve

import (
	"errors"
	"net"
	"os"
	"time"
)

// backlogListener hands over the connections that wait in the system's backlog before it closes. Their clients have
// connected and may have sent a request, and to close the socket would reset them. A busy server often has some.
type backlogListener struct {
	*net.TCPListener
	// closeBy bounds the handing over, since new connections may come as fast. Only Accept uses it.
	closeBy time.Time
}

// withBacklog returns a listener to serve, and a function that has it close soon.
func withBacklog(listener net.Listener) (_ net.Listener, stop func() error) {
	tcp, isTCP := listener.(*net.TCPListener)
	if !isTCP {
		return listener, listener.Close
	}
	return &backlogListener{TCPListener: tcp}, func() error { return tcp.SetDeadline(time.Now()) }
}

// Accept takes an expired deadline as the sign to stop. It closes the socket itself, just after its last look at the
// backlog, since a close from elsewhere takes effect only once this goroutine has had its turn on a core.
func (l *backlogListener) Accept() (net.Conn, error) {
	if l.closeBy.IsZero() {
		conn, err := l.TCPListener.Accept()
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return conn, err
		}
		l.closeBy = time.Now().Add(lastCall)
		_ = l.SetDeadline(l.closeBy) // it fails only if the socket is closed
	}
	if !hasBacklog(l.TCPListener) {
		_ = l.Close()
	}
	conn, err := l.TCPListener.Accept()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, net.ErrClosed // which, unlike a timeout, ends http.Server's loop
	}
	return conn, err
}
