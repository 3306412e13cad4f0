//go:build unix

package serve

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

// hasBacklog reports whether a connection waits to be accepted.
func hasBacklog(listener *net.TCPListener) bool {
	socket, err := listener.SyscallConn()
	if err != nil {
		return false
	}
	ready := 0
	_ = socket.Control(func(fd uintptr) { // it fails only if the socket is closed
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			ready, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		}
	})
	return ready > 0
}
