package gpu

import (
	"embed"
	"fmt"
	"strings"
	"sync"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/graph"
)

//go:embed kernels
var sources embed.FS

// Dialect names the prelude that fits the kernels to a compiler.
type Dialect string

// The dialects.
const (
	OpenCL Dialect = "prelude_opencl.cl"
	CUDA   Dialect = "prelude_cuda.cu"
)

// entry is the name of the kernel in every program.
const entry = "run"

// programs has the kernels that a device has loaded.
type programs struct {
	device  driver.Device
	dialect Dialect

	mu     sync.Mutex
	loaded map[string]func() (driver.Kernel, error)
}

// kernel returns the kernel of a launch. Those that want it meanwhile wait for one compilation.
func (p *programs) kernel(l *launch) (driver.Kernel, error) {
	l.key = append(append(join(l.key, l.body), l.defines...), l.fields...)
	for _, pointer := range l.pointers {
		l.key = join(l.key, pointer.element, ",")
	}
	p.mu.Lock()
	load := p.loaded[string(l.key)]
	if load == nil {
		if p.loaded == nil {
			p.loaded = map[string]func() (driver.Kernel, error){}
		}
		name, source := l.body, l.source()
		load = sync.OnceValues(func() (driver.Kernel, error) { return p.load(name, p.dialect.Program(source)) })
		p.loaded[string(l.key)] = load
	}
	p.mu.Unlock()
	k, err := load()
	if err != nil { // it may have been for want of memory
		p.mu.Lock()
		delete(p.loaded, string(l.key))
		p.mu.Unlock()
	}
	return k, err
}

func (p *programs) load(name, source string) (driver.Kernel, error) {
	stored := cacheEntry(p.device.Info().Compiler, source)
	if binary := stored.read(); binary != nil {
		if k, err := p.device.Load(binary, entry); err == nil {
			return k, nil
		}
	}
	binary, err := p.device.Compile(source)
	if err != nil {
		return 0, fmt.Errorf("compiling the %s kernel: %w", name, err)
	}
	stored.write(binary)
	return p.device.Load(binary, entry)
}

// Program returns a kernel's source with all that the dialect's compiler needs before it.
func (d Dialect) Program(kernel string) string {
	return fmt.Sprintf("#define GROUP %d\n%s%s%s", driver.GroupSize, read(string(d)), read("common.cl"), kernel)
}

func read(name string) []byte {
	text, err := sources.ReadFile("kernels/" + name)
	graph.Check(err)
	return text
}

func (l *launch) source() string {
	var parameters, pointers strings.Builder
	for _, p := range l.pointers {
		fmt.Fprintf(&parameters, "GLOBAL char *%sBuffer, ", p.name)
		const declaration = "GLOBAL %[1]s *const %[2]s = (GLOBAL %[1]s *)(%[2]sBuffer + a.%[2]sOffset);\n"
		fmt.Fprintf(&pointers, declaration, p.element, p.name)
	}
	return fmt.Sprintf("%s\ntypedef struct {\n%s} Args;\n\nKERNEL void %s(%sARGUMENTS Args a) {\n%s\n%s}\n",
		l.defines, l.fields, entry, &parameters, &pointers, read(l.body+".cl"))
}
