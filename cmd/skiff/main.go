// Command skiff runs, inspects, times and checks neural networks, and embeds text.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff/internal/tools/describe"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore) // a second Ctrl-C ends the process at once
	os.Exit(execute(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "skiff",
		Short: "Run neural networks, in pure Go",
		Long: `Skiff runs neural networks, in pure Go.

A MODEL is an ONNX, Paddle, MNN or GGUF file, a folder that holds one or a
checkpoint, or hf:ORG/NAME[@REVISION][/FILE or :QUANT] from the Hugging Face Hub.
The exit status is 0, 1 for a failure, or 2 for wrong usage.`,
		Example: `  skiff embed "a cat sleeps" "a kitten naps" "tax law"
  skiff run model.onnx -i in.npz -o out.npz
  skiff bench hf:Xenova/all-MiniLM-L6-v2 --shape input_ids=1,128`,
		Version:           versionLine(),
		PersistentPreRunE: checkEncoding,
		SilenceErrors:     true,
		SilenceUsage:      true,
	}
	root.SetVersionTemplate("{{.Version}}\n")
	root.AddCommand(
		newRun(), newInspect(), newBench(), newVerify(), newConvert(),
		newEmbed(), newRerank(), newClassify(), newEntities(), newAnswer(), newGenerate(), newOCR(),
		newDetect(), newTranscribe(), newTune(), newMerge(), newServe(), newDevices(), newVersion(),
	)
	root.SetHelpCommand(newHelp())
	return root
}

// newHelp stands for cobra's help command, which succeeds for an unknown topic.
func newHelp() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Show a command's flags and examples",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, rest, err := cmd.Root().Find(args)
			if err != nil {
				return err
			}
			if len(rest) > 0 {
				return fmt.Errorf("unknown command %q for %q", rest[0], topic.CommandPath())
			}
			topic.InitDefaultHelpFlag()
			topic.InitDefaultVersionFlag()
			return topic.Help()
		},
	}
}

// execute runs a command line, and returns its exit status.
func execute(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	out := &checkedWriter{Writer: stdout}
	root := newRoot()
	root.SetArgs(append([]string{}, args...)) // for nil, cobra takes the process's
	root.SetIn(stdin)
	root.SetOut(out)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil && out.err != nil {
		err = failure{out.err}
	}
	_, failed := errors.AsType[failure](err)
	switch {
	case err == nil:
		return 0
	case !failed:
		message := strings.TrimSpace(err.Error())
		fmt.Fprintf(stderr, "skiff: %s\nRun '%s --help' for usage.\n", message, cmd.CommandPath())
		return exitUsage
	case ctx.Err() != nil:
		fmt.Fprintln(stderr, "skiff: interrupted")
	case !errors.Is(err, errReported):
		fmt.Fprintln(stderr, "skiff:", describe.Printable(err.Error()))
	}
	return exitFailure
}

// failure is an error in a command's work. Any other, from cobra or from a
// command's Args, is wrong usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// errReported is the failure of a command whose output has said it all.
var errReported = errors.New("failed")

// work makes a command's RunE.
func work(do func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if err := do(cmd, args); err != nil {
			return failure{err}
		}
		return nil
	}
}

// checkedWriter remembers a failed write, so that results lost to a full disk
// are a failure wherever they were printed.
type checkedWriter struct {
	io.Writer
	err error
}

func (w *checkedWriter) Write(p []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.Writer.Write(p)
	}
	return n, w.err
}
