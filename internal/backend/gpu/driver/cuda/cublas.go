package cuda

import (
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"unsafe"

	"github.com/skiff/skiff/internal/backend/gpu/driver"
	"github.com/skiff/skiff/internal/base/generic"
	"github.com/skiff/skiff/internal/base/library"
)

// These have the names that cublas_api.h gives them, by which a test checks them.
const (
	cublasOpN               = 0
	cublasOpT               = 1
	cublasCompute32F        = 68
	cublasCompute32FFast16F = 74
	cublasGemmDefault       = -1
	cublasStatusAllocFailed = 3
	cudaR32F                = 0
	cudaR16F                = 2
	cudaR16BF               = 14
)

// largestBatch is the most matrices in one call. Some of cuBLAS's kernels have them along an axis of the grid.
const largestBatch = 1<<16 - 1

// blas is a handle of cuBLAS in its default mode, in which float32 is never rounded to TF32.
type blas struct {
	handleCreate, handleDestroy, setStream, statusName, gemm library.Function

	mu     sync.Mutex // A handle has one workspace.
	handle uintptr
}

// findBLAS returns nil if no release up to newest starts in the current context.
func findBLAS(newest int, stream uintptr) *blas {
	for _, folder := range folders() {
		for _, release := range releases {
			if release > newest {
				continue
			}
			if b, err := loadBLAS(folder, release); err == nil && b.start(stream) == nil {
				return b
			}
		}
	}
	return nil
}

func loadBLAS(folder string, release int) (*blas, error) {
	// cuBLAS needs this by its bare name, which in a folder of ours may find it only if it is loaded already.
	_, _ = library.Open(filepath.Join(folder, fileName("libcublasLt.so.%d", "cublasLt64_%d.dll", release)))
	lib, err := library.Open(filepath.Join(folder, fileName("libcublas.so.%d", "cublas64_%d.dll", release)))
	if err != nil {
		return nil, err
	}
	b := new(blas)
	return b, lib.Bind(map[string]*library.Function{
		"cublasCreate_v2":            &b.handleCreate,
		"cublasDestroy_v2":           &b.handleDestroy,
		"cublasSetStream_v2":         &b.setStream,
		"cublasGetStatusName":        &b.statusName,
		"cublasGemmStridedBatchedEx": &b.gemm,
	})
}

func (b *blas) start(stream uintptr) error {
	if err := b.call(&b.handleCreate, uintptr(unsafe.Pointer(&b.handle))); err != nil {
		return err
	}
	err := b.call(&b.setStream, b.handle, stream)
	if err != nil {
		_ = b.close()
	}
	return err
}

func (b *blas) close() error { return b.call(&b.handleDestroy, b.handle) }

//go:uintptrescapes
func (b *blas) call(f *library.Function, args ...uintptr) error {
	status := int32(f.Call(args...))
	if status == 0 {
		return nil
	}
	name := library.TextAt(b.statusName.Call(uintptr(status)))
	return callError{f.Name, name, status, status == cublasStatusAllocFailed}
}

// multiplier is a device that has cuBLAS.
type multiplier struct{ *device }

var one, zero float32 = 1, 0

// Multiply asks for Yᵀ = Bᵀ·Aᵀ, since cuBLAS is column-major and so sees each matrix transposed.
func (d multiplier) Multiply(p driver.Product) error {
	opB := cublasOpN
	pitchB := pitch(p.B, p.K, p.N)
	if p.TransposeB {
		opB = cublasOpT
		pitchB = pitch(p.B, p.N, p.K)
	}
	pitchA, pitchY := pitch(p.A, p.M, p.K), pitch(p.Y, p.M, p.N)
	if largest := max(p.M, p.N, p.K, pitchA, pitchB, pitchY); largest > math.MaxInt32 {
		return fmt.Errorf("a product has a size or pitch of %d, and cuBLAS takes at most %d", largest, math.MaxInt32)
	}
	factors := [...]uintptr{driver.Float32: cudaR32F, driver.Float16: cudaR16F, driver.BFloat16: cudaR16BF}[p.Factors]
	width := generic.Pick(p.Factors == driver.Float32, 4, 2)
	compute := generic.Pick(p.Half && p.Factors == driver.Float32, cublasCompute32FFast16F, cublasCompute32F)
	kept := generic.Pick(p.Accumulates, &one, &zero)
	algorithm := cublasGemmDefault // a variable, since a negative constant does not convert to uintptr
	return d.use(func() (err error) {
		b := d.blas
		b.mu.Lock()
		defer b.mu.Unlock()
		for first := 0; first < p.Batch && err == nil; first += largestBatch {
			start := func(m driver.Matrix, width int) uintptr { return address(m.Memory, m.Offset+first*m.Next*width) }
			err = b.call(&b.gemm, b.handle, uintptr(opB), cublasOpN, uintptr(p.N), uintptr(p.M), uintptr(p.K),
				uintptr(unsafe.Pointer(&one)),
				start(p.B, width), factors, uintptr(pitchB), uintptr(p.B.Next),
				start(p.A, width), factors, uintptr(pitchA), uintptr(p.A.Next),
				uintptr(unsafe.Pointer(kept)),
				start(p.Y, 4), cudaR32F, uintptr(pitchY), uintptr(p.Y.Next),
				uintptr(min(p.Batch-first, largestBatch)), uintptr(compute), uintptr(algorithm))
		}
		return err
	})
}

// pitch gives a lone row its own length: any pitch describes it, but cuBLAS refuses a short one.
func pitch(m driver.Matrix, rows, columns int) int {
	if rows == 1 {
		return columns
	}
	return m.Pitch
}
