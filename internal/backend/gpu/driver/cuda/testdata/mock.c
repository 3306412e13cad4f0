// A stand-in for libcuda and libcublas, whose names, signatures and constants come
// from NVIDIA's headers. Queued work runs as late as it may, so that a missing wait
// or a pointer kept too long gives a wrong answer.
#define _GNU_SOURCE
#include <cublas_v2.h>
#include <cuda.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define DEVICES 2
#define FIRST_DEVICE 40 // A CUdevice need not be its ordinal.
#define MEMORY (24ull << 30)
#define OBJECTS 4096

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static void unlock(int *unused) { pthread_mutex_unlock(&mutex); }
#define LOCK __attribute__((cleanup(unlock))) int locked = pthread_mutex_lock(&mutex)

// Tests reach these by name.
static struct { const char *name; long value; } variables[] = {
	{"devices", DEVICES}, {"arch", 90}, {"version", 12080}, {"blas status"},
	{"live"}, {"launches"}, {"groups"}, {"half"}, {"ptx"}, {"queued"},
};

static long *variable(const char *name) {
	for (size_t i = 0; i < sizeof variables / sizeof *variables; i++)
		if (!strcmp(variables[i].name, name)) return &variables[i].value;
	abort();
}

long mock_get(const char *name) { LOCK; return *variable(name); }
void mock_set(const char *name, long value) { LOCK; *variable(name) = value; }

// Objects

enum kind { NONE, DEVICE_MEMORY, HOST_MEMORY, STREAM, EVENT, MODULE, BLAS, GRAPH, READY_GRAPH };
struct CUctx_st { int references; };
static struct CUctx_st contexts[DEVICES];
static __thread CUcontext current;
static struct object { enum kind kind; CUcontext context; char *start; size_t size; } objects[OBJECTS];
static int initialized;

static void *make(enum kind kind, size_t size) {
	struct object *o = objects;
	while (o->kind != NONE)
		if (++o == objects + OBJECTS) abort();
	void *start = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (start == MAP_FAILED) abort();
	*o = (struct object){kind, current, start, size};
	++*variable("live");
	return start;
}

// find returns the current context's object that holds a range.
static struct object *find(enum kind kind, uintptr_t at, size_t size) {
	for (struct object *o = objects; o < objects + OBJECTS; o++) {
		size_t offset = at - (uintptr_t)o->start;
		if (o->kind == kind && o->context == current && offset < o->size && size <= o->size - offset) return o;
	}
	return 0;
}

#define NEED(condition) if (!(condition)) return CUDA_ERROR_INVALID_VALUE
#define HOLDS(kind, at, size) NEED(find(kind, (uintptr_t)(at), size))
#define HANDLE(kind, at) if (!find(kind, (uintptr_t)(at), 1)) return CUDA_ERROR_INVALID_HANDLE
#define STARTED LOCK; if (!initialized) return CUDA_ERROR_NOT_INITIALIZED
#define ON(device) STARTED; if (device < FIRST_DEVICE || device >= FIRST_DEVICE + DEVICES) return CUDA_ERROR_INVALID_DEVICE
#define IN_CONTEXT LOCK; if (!current) return CUDA_ERROR_INVALID_CONTEXT

static CUresult destroy(enum kind kind, void *start) {
	struct object *o = find(kind, (uintptr_t)start, 1);
	NEED(o && o->start == start);
	munmap(start, o->size);
	o->kind = NONE;
	--*variable("live");
	return CUDA_SUCCESS;
}

// Streams and events

struct affine { unsigned n, scale, shift; };
struct matrix { char *start; long row, column, next; cudaDataType type; };
struct work {
	struct work *next;
	enum { COPY, AFFINE, GEMM } what;
	void *dst;
	const void *src;
	size_t size; // bytes, or threads
	struct affine affine;
	struct matrix a, b, c;
	int m, n, k, batch;
	float alpha, beta;
};
struct CUgraph_st { int count; struct work work[64]; };
struct CUgraphExec_st { struct CUgraph_st graph; };
struct CUstream_st { struct work *first, *last; long queued, done; CUgraph captured; };
struct CUevent_st { CUstream stream; long after; };

static CUresult queue(CUstream s, struct work work) {
	HANDLE(STREAM, s);
	if (s->captured) {
		NEED(work.what == AFFINE && s->captured->count < 64);
		s->captured->work[s->captured->count++] = work;
		return CUDA_SUCCESS;
	}
	struct work *w = memcpy(malloc(sizeof work), &work, sizeof work);
	*(s->first ? &s->last->next : &s->first) = w;
	s->last = w;
	s->queued++;
	++*variable("queued");
	return CUDA_SUCCESS;
}

static int width(struct matrix x) { return x.type == CUDA_R_32F ? 4 : 2; }

static void *at(struct matrix x, int batch, int row, int column) {
	return x.start + (batch * x.next + row * x.row + column * x.column) * width(x);
}

// load knows the halves that are zero or normal.
static float load(struct matrix x, int batch, int row, int column) {
	union { unsigned bits; float value; } wide;
	if (x.type == CUDA_R_32F) return *(float *)at(x, batch, row, column);
	unsigned half = *(unsigned short *)at(x, batch, row, column), size = half & 0x7fff;
	wide.bits = x.type == CUDA_R_16BF ? half << 16 : (half & 0x8000) << 16 | (size ? (size << 13) + ((127 - 15) << 23) : 0);
	return wide.value;
}

static void gemm(struct work *w) {
	for (int t = 0; t < w->batch; t++)
		for (int i = 0; i < w->m; i++)
			for (int j = 0; j < w->n; j++) {
				float sum = 0, *c = at(w->c, t, i, j);
				for (int l = 0; l < w->k; l++) sum += load(w->a, t, i, l) * load(w->b, t, l, j);
				*c = w->alpha * sum + (w->beta ? w->beta * *c : 0);
			}
}

static void run(CUstream s, long until) {
	for (; s->done < until; s->done++) {
		struct work *w = s->first;
		if (w->what == COPY) memcpy(w->dst, w->src, w->size);
		if (w->what == GEMM) gemm(w);
		for (size_t i = 0; w->what == AFFINE && i < w->size && i < w->affine.n; i++)
			((unsigned *)w->dst)[i] = ((const unsigned *)w->src)[i] * w->affine.scale + w->affine.shift;
		s->first = w->next;
		free(w);
		--*variable("queued");
	}
}

CUresult cuStreamCreate(CUstream *s, unsigned flags) { IN_CONTEXT; NEED(flags == CU_STREAM_NON_BLOCKING); *s = make(STREAM, sizeof **s); return 0; }
CUresult cuStreamSynchronize(CUstream s) { IN_CONTEXT; HANDLE(STREAM, s); NEED(!s->captured); run(s, s->queued); return 0; }
CUresult cuStreamDestroy(CUstream s) { IN_CONTEXT; HANDLE(STREAM, s); NEED(!s->first && !s->captured); return destroy(STREAM, s); }
CUresult cuEventCreate(CUevent *e, unsigned flags) { IN_CONTEXT; NEED(flags == CU_EVENT_DISABLE_TIMING); *e = make(EVENT, sizeof **e); return 0; }
CUresult cuEventRecord(CUevent e, CUstream s) { IN_CONTEXT; HANDLE(EVENT, e); HANDLE(STREAM, s); *e = (struct CUevent_st){s, s->queued}; return 0; }
CUresult cuEventSynchronize(CUevent e) { IN_CONTEXT; HANDLE(EVENT, e); if (e->stream) run(e->stream, e->after); return 0; }
CUresult cuEventDestroy(CUevent e) { IN_CONTEXT; return destroy(EVENT, e); }

// Graphs

CUresult cuStreamBeginCapture(CUstream s, CUstreamCaptureMode mode) {
	IN_CONTEXT; HANDLE(STREAM, s);
	NEED(mode == CU_STREAM_CAPTURE_MODE_RELAXED && !s->captured);
	s->captured = make(GRAPH, sizeof *s->captured);
	return 0;
}

CUresult cuStreamEndCapture(CUstream s, CUgraph *g) { IN_CONTEXT; HANDLE(STREAM, s); NEED(s->captured); *g = s->captured; s->captured = 0; return 0; }
CUresult cuGraphDestroy(CUgraph g) { IN_CONTEXT; return destroy(GRAPH, g); }
CUresult cuGraphExecDestroy(CUgraphExec e) { IN_CONTEXT; return destroy(READY_GRAPH, e); }

CUresult cuGraphInstantiateWithFlags(CUgraphExec *e, CUgraph g, unsigned long long flags) {
	IN_CONTEXT; HANDLE(GRAPH, g);
	NEED(!flags);
	*e = make(READY_GRAPH, sizeof **e);
	(*e)->graph = *g;
	return 0;
}

CUresult cuGraphLaunch(CUgraphExec e, CUstream s) {
	IN_CONTEXT; HANDLE(READY_GRAPH, e);
	for (int i = 0; i < e->graph.count; i++) NEED(!queue(s, e->graph.work[i]));
	return 0;
}

// Devices and contexts

CUresult cuInit(unsigned flags) {
	LOCK;
	NEED(!flags);
	initialized = *variable("devices") > 0;
	return initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

#define NAME(status) case status: *name = #status; return 0
CUresult cuGetErrorName(CUresult status, const char **name) {
	switch (status) {
		NAME(CUDA_ERROR_INVALID_VALUE); NAME(CUDA_ERROR_INVALID_HANDLE); NAME(CUDA_ERROR_INVALID_CONTEXT);
		NAME(CUDA_ERROR_OUT_OF_MEMORY); NAME(CUDA_ERROR_INVALID_IMAGE); NAME(CUDA_ERROR_NOT_FOUND);
	default: *name = 0; return CUDA_ERROR_INVALID_VALUE;
	}
}

CUresult cuDriverGetVersion(int *version) { LOCK; *version = *variable("version"); return 0; }
CUresult cuDeviceGetCount(int *count) { STARTED; *count = *variable("devices"); return 0; }
CUresult cuDeviceGet(CUdevice *d, int ordinal) { ON(FIRST_DEVICE + ordinal); *d = FIRST_DEVICE + ordinal; return 0; }
CUresult cuDeviceGetName(char *name, int size, CUdevice d) { ON(d); snprintf(name, size, "Mock %d", d - FIRST_DEVICE); return 0; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice d) { ON(d); *bytes = MEMORY; return 0; }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute what, CUdevice d) {
	ON(d);
	NEED(what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR || what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
	*value = what == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? *variable("arch") / 10 : *variable("arch") % 10;
	return 0;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *c, CUdevice d) { ON(d); *c = &contexts[d - FIRST_DEVICE]; (*c)->references++; ++*variable("live"); return 0; }
CUresult cuDevicePrimaryCtxRelease(CUdevice d) { ON(d); NEED(contexts[d - FIRST_DEVICE].references-- > 0); --*variable("live"); return 0; }
CUresult cuCtxPushCurrent(CUcontext c) { STARTED; NEED(!current && c >= contexts && c < contexts + DEVICES && c->references); current = c; return 0; }
CUresult cuCtxPopCurrent(CUcontext *c) { IN_CONTEXT; *c = current; current = 0; return 0; }

// Memory

CUresult cuMemAlloc(CUdeviceptr *p, size_t size) {
	IN_CONTEXT;
	NEED(size);
	if (size > MEMORY) return CUDA_ERROR_OUT_OF_MEMORY;
	*p = (CUdeviceptr)make(DEVICE_MEMORY, size);
	return 0;
}

CUresult cuMemFree(CUdeviceptr p) { IN_CONTEXT; return destroy(DEVICE_MEMORY, (void *)p); }
CUresult cuMemAllocHost(void **p, size_t size) { IN_CONTEXT; NEED(size); *p = make(HOST_MEMORY, size); return 0; }
CUresult cuMemFreeHost(void *p) { IN_CONTEXT; return destroy(HOST_MEMORY, p); }

CUresult cuMemcpyHtoDAsync(CUdeviceptr dst, const void *src, size_t size, CUstream s) {
	IN_CONTEXT; HOLDS(DEVICE_MEMORY, dst, size); HOLDS(HOST_MEMORY, src, size);
	return queue(s, (struct work){.what = COPY, (void *)dst, src, size});
}

CUresult cuMemcpyDtoHAsync(void *dst, CUdeviceptr src, size_t size, CUstream s) {
	IN_CONTEXT; HOLDS(DEVICE_MEMORY, src, size);
	return queue(s, (struct work){.what = COPY, dst, (void *)src, size});
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dst, CUdeviceptr src, size_t size, CUstream s) {
	IN_CONTEXT; HOLDS(DEVICE_MEMORY, dst, size); HOLDS(DEVICE_MEMORY, src, size);
	return queue(s, (struct work){.what = COPY, (void *)dst, (void *)src, size});
}

// Kernels. Every module has the conformance test's affine, and nothing else.

CUresult cuModuleLoadData(CUmodule *m, const void *image) {
	IN_CONTEXT;
	int cubin = !strncmp(image, "\177ELF", 4);
	if (!cubin && !strstr(image, ".entry")) return CUDA_ERROR_INVALID_IMAGE;
	if (!cubin && *variable("version") < CUDA_VERSION) return CUDA_ERROR_UNSUPPORTED_PTX_VERSION;
	*variable("ptx") = !cubin;
	*m = make(MODULE, 2);
	return 0;
}

CUresult cuModuleUnload(CUmodule m) { IN_CONTEXT; return destroy(MODULE, m); }

CUresult cuModuleGetFunction(CUfunction *f, CUmodule m, const char *name) {
	IN_CONTEXT; HANDLE(MODULE, m);
	if (strcmp(name, "affine")) return CUDA_ERROR_NOT_FOUND;
	*f = (CUfunction)((char *)m + 1);
	return 0;
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY,
		unsigned blockZ, unsigned shared, CUstream s, void **parameters, void **extra) {
	IN_CONTEXT; HANDLE(MODULE, f);
	NEED((uintptr_t)f & 1 && gridX && gridY == 1 && gridZ == 1 && blockY == 1 && blockZ == 1 && !shared && !extra);
	struct work w = {.what = AFFINE, *(void **)parameters[0], *(void **)parameters[1], (size_t)gridX * blockX};
	memcpy(&w.affine, parameters[2], sizeof w.affine);
	w.affine.shift += blockX;
	HOLDS(DEVICE_MEMORY, w.dst, 4 * w.affine.n); HOLDS(DEVICE_MEMORY, w.src, 4 * w.affine.n);
	++*variable("launches");
	*variable("groups") = gridX;
	return queue(s, w);
}

// cuBLAS

struct cublasContext { CUstream stream; };
#define BLAS_NEED(condition) if (!(condition)) return CUBLAS_STATUS_INVALID_VALUE
#define WITH(h) LOCK; if (!current || !find(BLAS, (uintptr_t)h, 1)) return CUBLAS_STATUS_NOT_INITIALIZED

const char *cublasGetStatusName(cublasStatus_t status) {
	return status == CUBLAS_STATUS_INVALID_VALUE ? "CUBLAS_STATUS_INVALID_VALUE" : "another status";
}

cublasStatus_t cublasCreate(cublasHandle_t *h) {
	LOCK;
	if (!current) return CUBLAS_STATUS_NOT_INITIALIZED;
	if (*variable("blas status")) return *variable("blas status");
	*h = make(BLAS, sizeof **h);
	return 0;
}

cublasStatus_t cublasDestroy(cublasHandle_t h) { WITH(h); BLAS_NEED(!destroy(BLAS, h)); return 0; }
cublasStatus_t cublasSetStream(cublasHandle_t h, cudaStream_t s) { WITH(h); h->stream = s; return 0; }

// view describes op(X), which has these rows and columns, where X is column-major.
static int view(struct matrix *x, const void *start, cudaDataType type, cublasOperation_t op, int rows, int columns, int ld, long long next, int batch) {
	if ((op != CUBLAS_OP_N && op != CUBLAS_OP_T) || ld < (op == CUBLAS_OP_N ? rows : columns)) return 0;
	*x = (struct matrix){(char *)start, op == CUBLAS_OP_N ? 1 : ld, op == CUBLAS_OP_N ? ld : 1, next, type};
	return !!find(DEVICE_MEMORY, (uintptr_t)start, (char *)at(*x, batch - 1, rows - 1, columns - 1) + width(*x) - x->start);
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t h, cublasOperation_t opA, cublasOperation_t opB, int m, int n, int k,
		const void *alpha, const void *a, cudaDataType typeA, int lda, long long nextA,
		const void *b, cudaDataType typeB, int ldb, long long nextB,
		const void *beta, void *c, cudaDataType typeC, int ldc, long long nextC,
		int batch, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
	WITH(h);
	if (*variable("blas status")) return *variable("blas status");
	// These are among the combinations in the table of cublasGemmStridedBatchedEx.
	BLAS_NEED(typeA == CUDA_R_32F || typeA == CUDA_R_16F || typeA == CUDA_R_16BF);
	BLAS_NEED(typeB == typeA && typeC == CUDA_R_32F && algorithm == CUBLAS_GEMM_DEFAULT && batch <= 65535);
	BLAS_NEED(compute == CUBLAS_COMPUTE_32F || (compute == CUBLAS_COMPUTE_32F_FAST_16F && typeA == CUDA_R_32F));
	struct work w = {.what = GEMM, .m = m, n, k, batch, *(const float *)alpha, *(const float *)beta};
	BLAS_NEED(view(&w.a, a, typeA, opA, m, k, lda, nextA, batch) && view(&w.b, b, typeB, opB, k, n, ldb, nextB, batch));
	BLAS_NEED(view(&w.c, c, typeC, CUBLAS_OP_N, m, n, ldc, nextC, batch));
	*variable("half") = compute == CUBLAS_COMPUTE_32F_FAST_16F;
	BLAS_NEED(!queue(h->stream, w));
	return 0;
}
