package cuda

import (
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"unsafe"

	"github.com/skiff/skiff/internal/base/library"
)

// NoSpills are the options of [Compile] with which registers that spill to memory are an error.
var NoSpills = []string{"--ptxas-options=--warn-on-spills", "--ptxas-options=--warning-as-error"}

// Compile compiles source for an architecture, where 90 is sm_90. It needs NVRTC, but
// no GPU. The result is a cubin, or PTX if the architecture is unknown to NVRTC.
func Compile(source string, arch int, options ...string) ([]byte, error) {
	c, err := findCompiler(releases[0], arch)
	if err != nil {
		return nil, err
	}
	return c.compile(source, options...)
}

// compiler is NVRTC, aimed at one architecture.
type compiler struct {
	version, errorText, archCount, archList       library.Function
	programCreate, programDestroy, programCompile library.Function
	logSize, log, cubinSize, cubin, ptxSize, ptx  library.Function

	major, minor int32
	arch         int
	// exact says that arch is the device's own, and not the newest known one below it.
	exact bool
}

// findCompiler passes over releases after newest, whose output the driver cannot
// load, and those that have dropped arch.
func findCompiler(newest, arch int) (*compiler, error) {
	var reasons []string
	for _, folder := range folders() {
		for _, release := range releases {
			if release > newest {
				continue
			}
			name := fileName("libnvrtc.so.%d", "nvrtc64_%d0_0.dll", release)
			if release == 11 {
				name = fileName("libnvrtc.so.11.2", "nvrtc64_112_0.dll")
			}
			c, err := loadCompiler(folder, name)
			if errors.Is(err, errors.ErrUnsupported) {
				return nil, fmt.Errorf("no NVRTC: %w", err)
			}
			if err == nil {
				err = c.aim(arch)
			}
			if err == nil {
				return c, nil
			}
			reasons = append(reasons, err.Error())
		}
	}
	// Release 12 serves the most GPUs, and the drivers after it.
	return nil, fmt.Errorf("no NVRTC for sm_%d: install the CUDA toolkit %d, or run "+
		"pip install nvidia-cuda-nvrtc-cu%[2]d and add its lib folder (bin on Windows) to %s: %s",
		arch, min(newest, 12), pathVariable, strings.Join(reasons, "; "))
}

func loadCompiler(folder, name string) (*compiler, error) {
	lib, err := library.Open(filepath.Join(folder, name))
	if err != nil {
		return nil, err
	}
	c := new(compiler)
	err = lib.Bind(map[string]*library.Function{
		"nvrtcVersion":              &c.version,
		"nvrtcGetErrorString":       &c.errorText,
		"nvrtcGetNumSupportedArchs": &c.archCount,
		"nvrtcGetSupportedArchs":    &c.archList,
		"nvrtcCreateProgram":        &c.programCreate,
		"nvrtcDestroyProgram":       &c.programDestroy,
		"nvrtcCompileProgram":       &c.programCompile,
		"nvrtcGetProgramLogSize":    &c.logSize,
		"nvrtcGetProgramLog":        &c.log,
		"nvrtcGetCUBINSize":         &c.cubinSize,
		"nvrtcGetCUBIN":             &c.cubin,
		"nvrtcGetPTXSize":           &c.ptxSize,
		"nvrtcGetPTX":               &c.ptx,
	})
	if err != nil {
		return nil, err
	}
	if err := c.call(&c.version, uintptr(unsafe.Pointer(&c.major)), uintptr(unsafe.Pointer(&c.minor))); err != nil {
		return nil, err
	}
	// NVRTC asks for this by its bare name, which in a folder of ours finds it only
	// if it is loaded already. If it is missing, the log of a compilation says so.
	builtins := fileName("libnvrtc-builtins.so.%d.%d", "nvrtc-builtins64_%d%d.dll", c.major, c.minor)
	_, _ = library.Open(filepath.Join(folder, builtins))
	return c, nil
}

func (c *compiler) aim(arch int) error {
	var count int32
	if err := c.call(&c.archCount, uintptr(unsafe.Pointer(&count))); err != nil {
		return err
	}
	known := make([]int32, count)
	if err := c.call(&c.archList, uintptr(unsafe.Pointer(unsafe.SliceData(known)))); err != nil {
		return err
	}
	for _, a := range known {
		if int(a) <= arch {
			c.arch = max(c.arch, int(a))
		}
	}
	if c.arch == 0 {
		return fmt.Errorf("NVRTC %d.%d knows only %v", c.major, c.minor, known)
	}
	c.exact = c.arch == arch
	return nil
}

func (c *compiler) target() string {
	if c.exact {
		return fmt.Sprint("sm_", c.arch)
	}
	return fmt.Sprint("compute_", c.arch)
}

func (c *compiler) String() string {
	return fmt.Sprintf("NVRTC %d.%d for %s", c.major, c.minor, c.target())
}

func (c *compiler) compile(source string, more ...string) ([]byte, error) {
	var program uintptr
	text := library.CString(source)
	name := library.CString("kernel.cu")
	err := c.call(&c.programCreate, uintptr(unsafe.Pointer(&program)),
		uintptr(unsafe.Pointer(text)), uintptr(unsafe.Pointer(name)), 0, 0, 0)
	if err != nil {
		return nil, err
	}
	defer func() { c.programDestroy.Call(uintptr(unsafe.Pointer(&program))) }()

	// By default division and roots are rounded correctly, and subnormals are kept. Products
	// and sums are fused only where the source asks, or they would round unlike the CPU.
	var pins runtime.Pinner
	defer pins.Unpin()
	var options []*byte
	for _, option := range append([]string{"--gpu-architecture=" + c.target(), "--fmad=false"}, more...) {
		options = append(options, library.CString(option))
		pins.Pin(options[len(options)-1])
	}
	count := uintptr(len(options))
	if err := c.call(&c.programCompile, program, count, uintptr(unsafe.Pointer(&options[0]))); err != nil {
		log, _ := c.output(program, &c.logSize, &c.log)
		return nil, fmt.Errorf("%w\n%s", err, library.Text(log))
	}
	if c.exact {
		return c.output(program, &c.cubinSize, &c.cubin)
	}
	return c.output(program, &c.ptxSize, &c.ptx)
}

func (c *compiler) output(program uintptr, measure, fetch *library.Function) ([]byte, error) {
	var size uintptr
	if err := c.call(measure, program, uintptr(unsafe.Pointer(&size))); err != nil || size == 0 {
		return nil, err
	}
	data := make([]byte, size)
	return data, c.call(fetch, program, uintptr(unsafe.Pointer(&data[0])))
}

//go:uintptrescapes
func (c *compiler) call(f *library.Function, args ...uintptr) error {
	status := int32(f.Call(args...))
	if status == 0 {
		return nil
	}
	return fmt.Errorf("%s: %s", f.Name, library.TextAt(c.errorText.Call(uintptr(status))))
}
