typedef long long i64;
typedef unsigned long long u64;

// Unless it is told that two groups at once are enough, the assembler spills registers to fit more.
#define KERNEL extern "C" __global__ __launch_bounds__(GROUP, 2)
// Without this, each thread that indexes an array among the arguments first copies them all to local memory.
#if __CUDA_ARCH__ >= 700 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1107
#define ARGUMENTS const __grid_constant__
#else
#define ARGUMENTS const
#endif
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define SHARED __shared__
#define BARRIER __syncthreads()
#define THREAD ((int)threadIdx.x)
#define BLOCK ((int)blockIdx.x)
#define CLAIM(word, value) (atomicCAS((int *)(word), 0, value) == 0)
#define UNROLL _Pragma("unroll")
#define INFINITY __int_as_float(0x7f800000)

FUNCTION float fromBits(unsigned bits) { return __uint_as_float(bits); }
FUNCTION unsigned toBits(float x) { return __float_as_uint(x); }
FUNCTION float fromHalf(unsigned short bits) {
	float x;
	asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
	return x;
}
FUNCTION unsigned short toHalf(float x) {
	unsigned short bits;
	asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
	return bits;
}
