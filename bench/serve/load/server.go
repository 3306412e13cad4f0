package main

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"
)

// server is a process that answers on loopback. One runs at a time.
type server struct {
	command *exec.Cmd
	address string
	client  http.Client
}

var running atomic.Pointer[server]

func (w *workload) startSkiff() *server {
	return w.start(func(port string) *exec.Cmd {
		return exec.Command(*skiff, "serve", "--log-level", "warn", "--addr", "127.0.0.1:"+port, "minilm="+w.folder)
	})
}

func (w *workload) startPeer(processes, threads int) *server {
	return w.start(func(port string) *exec.Cmd {
		command := exec.Command(*python, "-m", "uvicorn", "bench.serve.peer:app",
			"--log-level", "warning", "--port", port, "--workers", strconv.Itoa(processes))
		command.Env = append(os.Environ(), "MODEL="+w.folder, "THREADS="+strconv.Itoa(threads),
			"TOKENIZERS_PARALLELISM=false", "ORT_DISABLE_TELEMETRY=1")
		return command
	})
}

func (w *workload) start(command func(port string) *exec.Cmd) *server {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	port := free.Addr().(*net.TCPAddr).Port
	s := &server{command: command(strconv.Itoa(port)), address: free.Addr().String()}
	must(free.Close())
	s.client.Transport = &http.Transport{MaxIdleConnsPerHost: 1 << 12}
	s.command.Stderr = os.Stderr
	must(s.command.Start())
	running.Store(s)
	for begun := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		err := w.ask(s, 0)
		if err == nil {
			break
		}
		if time.Since(begun) > time.Minute {
			must(err)
		}
	}
	// The peer's other processes must be up before the clients connect, or they would get none.
	time.Sleep(2 * time.Second)
	return s
}

func (s *server) stop() {
	if running.CompareAndSwap(s, nil) {
		_ = s.command.Process.Signal(syscall.SIGTERM)
		_ = s.command.Wait()
	}
}

func stopRunning() {
	if s := running.Load(); s != nil {
		s.stop()
	}
}

func (s *server) residentMiB() int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", s.command.Process.Pid))
	must(err)
	var size, pages int
	_, err = fmt.Sscan(string(status), &size, &pages)
	must(err)
	return pages * os.Getpagesize() >> 20
}
