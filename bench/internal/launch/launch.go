// Package launch starts skiff serve for a benchmark.
package launch

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"
)

// Server is a process that answers on loopback.
type Server struct {
	*exec.Cmd
	URL string
	// logEnded is closed once all of the log has been read.
	logEnded chan struct{}
}

var listening = regexp.MustCompile(`msg=listening address=(\S+)`)

// Serve runs a command line that ends with the arguments of skiff serve, and waits until the models are loaded.
// It passes on the server's log, but for the routine line of each request.
func Serve(commandLine ...string) (*Server, error) {
	s := &Server{Cmd: exec.Command(commandLine[0], commandLine[1:]...), logEnded: make(chan struct{})}
	s.Args = append(s.Args, "--addr", "127.0.0.1:0")
	log, err := s.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := s.Start(); err != nil {
		return nil, err
	}
	address := make(chan string)
	go func() {
		defer close(s.logEnded)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			line := lines.Text()
			if !strings.Contains(line, "level=INFO msg=request") {
				fmt.Fprintln(os.Stderr, line)
			}
			if match := listening.FindStringSubmatch(line); match != nil {
				address <- match[1]
			}
		}
	}()
	select {
	case host := <-address:
		s.URL = "http://" + host
		return s, nil
	case <-s.logEnded:
		return nil, errors.Join(errors.New("the server did not start"), s.Wait())
	}
}

// Stop sends SIGTERM, and waits for the server to end. It fails unless the exit status is 0.
func (s *Server) Stop() error {
	const patience = 5 * time.Minute
	stuck := time.AfterFunc(patience, func() { _ = s.Process.Kill() })
	defer stuck.Stop()
	err := s.Process.Signal(syscall.SIGTERM)
	<-s.logEnded
	return errors.Join(err, s.Wait())
}

// MemoryMiB returns a figure of Linux's for the running server, such as VmRSS for its resident memory,
// or 0 if there is none.
func (s *Server) MemoryMiB(name string) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", s.Process.Pid))
	_, figure, _ := strings.Cut(string(status), name+":")
	var kib int
	_, _ = fmt.Sscan(figure, &kib)
	return kib >> 10
}
