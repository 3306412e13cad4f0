package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/skiff/skiff"
	"github.com/skiff/skiff/device"
	"github.com/skiff/skiff/internal/engine"
)

// parsed is a flag that is checked as it is read, so a bad value is wrong usage.
type parsed[T any] struct {
	value *T
	parse func(string) (T, error)
}

func (p parsed[T]) String() string { return fmt.Sprint(*p.value) }
func (p parsed[T]) Type() string   { return "value" }

func (p parsed[T]) Set(text string) (err error) {
	*p.value, err = p.parse(text)
	return err
}

// optional is a flag for a number that stays nil unless it is given.
type optional[T int | int64 | float64] struct{ value **T }

func (o optional[T]) String() string { return "" }
func (o optional[T]) Type() string   { return "number" }

func (o optional[T]) Set(text string) error {
	*o.value = new(T)
	if _, err := fmt.Sscanln(text, *o.value); err != nil {
		return fmt.Errorf("want a number of the type %T", **o.value)
	}
	return nil
}

// engineFlags are those of every command that runs a model.
type engineFlags struct {
	threads   int
	memory    int64
	place     device.Place
	precision device.Precision
}

func (e *engineFlags) addTo(cmd *cobra.Command) {
	e.place = device.CPU
	flags := cmd.Flags()
	flags.Var(parsed[int]{&e.threads, parseThreads}, "threads", "use at most `N` cores (default all)")
	flags.Var(parsed[device.Place]{&e.place, device.ParsePlace}, "device",
		"run on `DEVICE`: cpu, opencl[:N], cuda[:N], or reference for the plain kernels; see 'skiff devices'")
	flags.Var(parsed[int64]{&e.memory, parseBytes}, "memory-limit",
		"let one run or tensor take up to `SIZE`, such as 2GiB (default 3/4 of the machine's)")
	flags.Var(parsed[device.Precision]{&e.precision, device.ParsePrecision}, "precision",
		"trade accuracy for speed: `LEVEL` is high, normal or low")
}

func (e *engineFlags) options() []skiff.Option {
	return []skiff.Option{
		skiff.WithThreads(e.threads),
		skiff.WithDevice(e.place),
		skiff.WithPrecision(e.precision),
		skiff.WithMemoryLimit(e.memory),
	}
}

func parseThreads(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil {
		return 0, errors.New("want a whole number")
	}
	_, err = engine.Configure([]skiff.Option{skiff.WithThreads(n)})
	return n, err
}

func parseBytes(text string) (int64, error) {
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	unit := text[len(number):]
	shift, known := map[string]int{"": 0, "KiB": 10, "MiB": 20, "GiB": 30}[unit]
	n, err := strconv.ParseInt(strings.TrimSpace(number), 10, 64-shift)
	if !known || err != nil || n < 0 {
		return 0, errors.New("want a whole number of bytes, KiB, MiB or GiB")
	}
	return n << shift, nil
}

func oneModel(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("want one MODEL, got %d arguments", len(args))
	}
	return nil
}

// checkFolderOf refuses, before the work is done, an output with nowhere to go.
func checkFolderOf(paths ...string) error {
	for _, path := range paths {
		if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
			return fmt.Errorf("%s: there is no folder %s", path, filepath.Dir(path))
		}
	}
	return nil
}
