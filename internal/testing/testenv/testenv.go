// Package testenv gives tests what a plain checkout lacks. Each function skips
// the test when its resource is missing, or fails it under SKIFF_TEST_STRICT,
// which CI sets.
package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Shared returns the folder of outside test data.
func Shared(t testing.TB) string { t.Helper(); return need(t, "SKIFF_TEST_SHARED") }

// NodeSuite unpacks ONNX's own operator tests, and returns their folder.
func NodeSuite(t testing.TB) string {
	t.Helper()
	archive, unpacked := filepath.Join(Shared(t), "onnx", "node-tests-1.22.tar.xz"), t.TempDir()
	tar := exec.CommandContext(t.Context(), "tar", "-xf", archive, "-C", unpacked)
	if out, err := tar.CombinedOutput(); err != nil {
		t.Fatalf("tar: %v\n%s", err, out)
	}
	return unpacked
}

// Python returns an interpreter that has the peers installed.
func Python(t testing.TB) string { t.Helper(); return need(t, "SKIFF_TEST_PYTHON") }

// Clients returns the Python environment that .ci/clients fills with the server's clients.
func Clients(t testing.TB) string { t.Helper(); return need(t, "SKIFF_TEST_CLIENTS") }

// Models returns the folder of models that the benchmark exports.
func Models(t testing.TB) string { t.Helper(); return need(t, "SKIFF_TEST_MODELS") }

// ArmAssembler returns GNU's assembler for arm64.
func ArmAssembler(t testing.TB) string { t.Helper(); return need(t, "SKIFF_TEST_ARM_AS") }

// X86Assembler returns GNU's assembler for amd64.
func X86Assembler(t testing.TB) string { t.Helper(); return need(t, "SKIFF_TEST_X86_AS") }

// FFmpeg returns the program, which must have the encoders of LAME, Vorbis and Opus.
func FFmpeg(t testing.TB) string { t.Helper(); return need(t, "SKIFF_TEST_FFMPEG") }

// GPU returns the device to test on, such as "opencl" or "cuda:1".
func GPU(t testing.TB) string { t.Helper(); return need(t, "SKIFF_TEST_GPU") }

// CUDA returns the folder that .ci/cuda fills: NVRTC in lib, and NVIDIA's headers in include.
func CUDA(t testing.TB) string { t.Helper(); return need(t, "SKIFF_TEST_CUDA") }

// MPI returns the folder that .ci/mpi fills with MPICH 5. Debian's MPICH and gcc must be installed too.
func MPI(t testing.TB) string { t.Helper(); return need(t, "SKIFF_TEST_MPI") }

// Network returns only if the test may download from the model hub.
func Network(t testing.TB) { t.Helper(); need(t, "SKIFF_TEST_NETWORK") }

func need(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		if os.Getenv("SKIFF_TEST_STRICT") != "" {
			t.Fatalf("%s is not set", variable)
		}
		t.Skipf("%s is not set", variable)
	}
	return value
}
