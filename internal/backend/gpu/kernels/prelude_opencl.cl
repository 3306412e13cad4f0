// A fused product and sum would round unlike the CPU, before a Floor or a comparison.
#pragma OPENCL FP_CONTRACT OFF

typedef long i64;
typedef ulong u64;

#define KERNEL __kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
#define ARGUMENTS const
#define FUNCTION static inline
#define GLOBAL __global
#define SHARED __local
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD ((int)get_local_id(0))
#define BLOCK ((int)get_group_id(0))
#define CLAIM(word, value) (atomic_cmpxchg((volatile GLOBAL int *)(word), 0, value) == 0)
// Unrolled by force, a tile takes PoCL several times as long to compile.
#define UNROLL

FUNCTION float fromBits(unsigned bits) { return as_float(bits); }
FUNCTION unsigned toBits(float x) { return as_uint(x); }
FUNCTION float fromHalf(unsigned short bits) { return vload_half(0, (const half *)&bits); }
FUNCTION unsigned short toHalf(float x) {
	unsigned short bits;
	vstore_half_rte(x, 0, (half *)&bits);
	return bits;
}
