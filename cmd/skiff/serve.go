package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/base/memory"
	"github.com/skiff/skiff/serve"
)

const keyVariable = "SKIFF_API_KEY"

type serveCommand struct {
	engine  engineFlags
	config  serve.Config
	address string
	level   slog.Level
	json    bool
	// names and models are the arguments, in order.
	names, models []string
}

func newServe() *cobra.Command {
	c := &serveCommand{}
	cmd := &cobra.Command{
		Use:   "serve NAME=MODEL...",
		Short: "Serve models over HTTP",
		Long: `Serve models over HTTP: any with the Open Inference Protocol (KServe v2), and text
models with OpenAI's API for embeddings, chat and responses, or Cohere's for reranking.
Whisper answers OpenAI's routes for transcriptions and translations.
If ` + keyVariable + ` is set, requests must bring it as a bearer token.
SIGTERM or Ctrl-C ends the server once it has answered the requests that it has.`,
		Example: `  skiff serve minilm=hf:sentence-transformers/all-MiniLM-L6-v2
  skiff serve --addr 0.0.0.0:8080 digits=model.onnx chat=hf:HuggingFaceTB/SmolLM2-135M-Instruct`,
		Args: c.parse,
		RunE: work(c.run),
	}
	flags := cmd.Flags()
	flags.StringVar(&c.address, "addr", "127.0.0.1:8080", "listen on `HOST:PORT`")
	flags.StringArrayVar(&c.config.AllowedOrigins, "allow-origin", nil,
		"let web pages from `ORIGIN`, or for * any, call the server; may be repeated")
	flags.StringArrayVar(&c.config.AllowedHosts, "allow-host", nil,
		"on a loopback address, answer to the host `NAME` too, or for * any; may be repeated")
	flags.Var(parsed[int64]{&c.config.MaxBody, parseBytes}, "max-body",
		"refuse a request of over `SIZE` (default 64MiB)")
	flags.IntVar(&c.config.MaxTexts, "max-texts", 0, "refuse a request of over `N` texts (default 2048)")
	flags.IntVar(&c.config.MaxRequests, "max-requests", 0, "let `N` requests wait or run (default 256)")
	flags.IntVar(&c.config.MaxRuns, "max-runs", 0,
		"let each model but a generator do `N` runs at once (default one for each core)")
	flags.DurationVar(&c.config.Timeout, "timeout", 0,
		"give up on a request, or on a stream that has stalled, after `TIME` (default 1m)")
	flags.TextVar(&c.level, "log-level", slog.LevelInfo, "log from `LEVEL` up: debug, info, warn or error")
	flags.BoolVar(&c.json, "log-json", false, "log in JSON")
	c.engine.addTo(cmd)
	flags.Lookup("memory-limit").Usage = "let all requests together take up to `SIZE`, such as 2GiB " +
		"(default 3/4 of what the models leave)"
	return cmd
}

func (c *serveCommand) parse(_ *cobra.Command, args []string) error {
	if len(args) == 0 {
		return errors.New("want at least one NAME=MODEL")
	}
	for _, arg := range args {
		name, model, _ := strings.Cut(arg, "=")
		if name == "" || model == "" || slices.Contains(c.names, name) {
			return fmt.Errorf("%q: want NAME=MODEL, with a name of its own", arg)
		}
		c.names = append(c.names, name)
		c.models = append(c.models, model)
	}
	if _, _, err := net.SplitHostPort(c.address); err != nil {
		return fmt.Errorf("--addr: %w", err)
	}
	c.config.MemoryLimit = c.engine.memory
	_, err := serve.New(nil, c.config)
	return err
}

func (c *serveCommand) newLogger(w io.Writer) *slog.Logger {
	options := &slog.HandlerOptions{Level: c.level}
	if c.json {
		return slog.New(slog.NewJSONHandler(w, options))
	}
	return slog.New(slog.NewTextHandler(w, options))
}

func (c *serveCommand) run(cmd *cobra.Command, _ []string) error {
	c.config.Logger = c.newLogger(cmd.ErrOrStderr())
	key, set := os.LookupEnv(keyVariable)
	c.config.APIKey = strings.TrimSpace(key)
	if set && c.config.APIKey == "" { // a secret that is missing must not open the server
		return errors.New(keyVariable + " is set, but empty")
	}
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", c.address) // before a long download
	if err != nil {
		return err
	}
	defer listener.Close()
	if !set && !listener.Addr().(*net.TCPAddr).IP.IsLoopback() {
		c.config.Logger.Warn("other machines can reach the server, and " + keyVariable + " is not set")
	}
	models := map[string]serve.Model{}
	for i, name := range c.names {
		models[name], err = loadTask(cmd, &c.engine, c.models[i], serve.Load)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		defer models[name].Close()
	}
	if os.Getenv("GOMEMLIMIT") == "" { // the collector knows no limit of the system's
		held, room := memory.Room()
		previous := debug.SetMemoryLimit(int64(held + room))
		defer debug.SetMemoryLimit(previous)
	}
	server, err := serve.New(models, c.config)
	if err != nil {
		return err
	}
	return server.Serve(cmd.Context(), listener)
}
