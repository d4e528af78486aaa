// A simulated libcuda.so.1 and cuBLAS. A launch runs the real kernels of kernels/burnin.cu, one thread after another.
//
// The file cuda.state beside the library has a line "<uuid> <behaviour> <has cuBLAS> <free MiB> <MiB of a context>" for
// each card, and ledger.h keeps what processes take of that. The card's clock is simulated too, so that its rates do not
// follow this machine's load; a synchronisation sleeps until it has caught up.
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "ledger.h"

#define __global__
#define __device__
static struct { unsigned x; } blockIdx, blockDim, threadIdx, gridDim;
static void atomicAdd(unsigned long long *sum, unsigned long long value) { *sum += value; }

static char behaviour[32];
static bool is(const char *name) { return !strcmp(behaviour, name); }
static int launches;
static bool is_late() { return launches > 30; }

static bool spoil;
static float spoiled_fmaf(float a, float b, float c)
{
    float exact = __builtin_fmaf(a, b, c);
    return spoil ? (spoil = false, exact + 0.001f) : exact;
}
#define fmaf spoiled_fmaf
#include "burnin.cu"
#include "hold.cu"

static size_t free_mib, context_mib;
static char uuid[64], folder[4096];
static int has_cublas;
static double clock_s, unslept_s;

static void spend(double seconds) { clock_s += seconds, unslept_s += seconds; }
static double slowness() { return is("slow") ? 1.5 : 1; }

static Entry own;
static int own_file = -1;

static size_t free_bytes()
{
    Ledger ledger;
    read_ledger(folder, uuid, &ledger);
    return (free_mib << 20) > ledger.bytes ? (free_mib << 20) - ledger.bytes : 0;
}

static bool take(size_t size)
{
    int turn = open(folder, O_RDONLY);
    flock(turn, LOCK_EX);
    bool fits = size <= free_bytes();
    own.bytes += fits ? size : 0;
    fits = pwrite(own_file, &own, sizeof own, 0) > 0 && fits;
    close(turn);
    return fits;
}

// As a driver that needs a moment to take a context down.
static void keep_entry_after_exit()
{
    int ends[2];
    char byte;
    if (pipe(ends) || fork())
        return;
    setsid();
    for (int other = 0; other < 64; other++)
        if (other != own_file && other != ends[0])
            close(other);
    _exit(read(ends[0], &byte, 1) + usleep(700000));
}

static bool open_entry()
{
    char unlisted[4200], listed[4200];
    snprintf(unlisted, sizeof unlisted, "%s/new.%d", folder, getpid());
    snprintf(listed, sizeof listed, "%s/%s.%d", folder, uuid, getpid());
    own.pid = getpid(), own_file = open(unlisted, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (flock(own_file, LOCK_EX) || rename(unlisted, listed))
        return false;
    if (is("slow_to_free"))
        keep_entry_after_exit();
    return take(context_mib << 20);
}

static void note_load(double seconds)
{
    static double since, busy;
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = time.tv_sec + time.tv_nsec / 1e9;
    busy += since ? seconds : 0, since = since ? since : now;
    if (now - since >= 0.5)
        own.busy_percent = lround(100 * busy / (now - since)), since = now, busy = 0, take(0);
}

#define ARGUMENT(type, n) (*(type *)arguments[n])
static void run_thread(const char *kernel, void **arguments)
{
    if (!strcmp(kernel, "arithmetic_fp32"))
        arithmetic_fp32(ARGUMENT(float *, 0), ARGUMENT(float, 1), ARGUMENT(u32, 2), ARGUMENT(u64 *, 3));
    else if (!strcmp(kernel, "arithmetic_fp64"))
        arithmetic_fp64(ARGUMENT(double *, 0), ARGUMENT(double, 1), ARGUMENT(u32, 2), ARGUMENT(u64 *, 3));
    else if (!strcmp(kernel, "square"))
        square(ARGUMENT(float *, 0), ARGUMENT(float *, 1), ARGUMENT(u32, 2), ARGUMENT(u32, 3));
    else if (!strcmp(kernel, "fill"))
        fill(ARGUMENT(u64 *, 0), ARGUMENT(u64, 1), ARGUMENT(u64, 2), ARGUMENT(u64, 3));
    else if (!strcmp(kernel, "verify"))
        verify(ARGUMENT(u64 *, 0), ARGUMENT(u64, 1), ARGUMENT(u64, 2), ARGUMENT(u64, 3), ARGUMENT(u64 *, 4));
    else
        compare(ARGUMENT(float *, 0), ARGUMENT(u64, 1), ARGUMENT(float *, 2), ARGUMENT(u64, 3), ARGUMENT(u64 *, 4));
}

static float from_half(unsigned short bits)
{
    int exponent = bits >> 10 & 31;
    float size = exponent ? ldexpf(1024 + (bits & 1023), exponent - 25) : ldexpf(bits & 1023, -24);
    return bits >> 15 ? -size : size;
}

extern "C" {

int cuInit(unsigned)
{
    Dl_info self;
    char path[4096];
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    dladdr((void *)cuInit, &self);
    snprintf(path, sizeof path, "%.*s/cuda.state", (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
    snprintf(folder, sizeof folder, "%.*s/ledger", (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
    FILE *state = fopen(path, "r");
    while (state && fscanf(state, "%63s %31s %d %zu %zu", uuid, behaviour, &has_cublas, &free_mib, &context_mib) == 5)
        if (visible && !strcmp(uuid, visible))
            return is("no_init") ? 802 : 0;
    return 100;
}

int cuGetErrorName(int, const char **name) { return *name = "CUDA_ERROR_SIMULATED", 0; }
int cuDeviceGetCount(int *count) { return *count = 1, 0; }
int cuDeviceGet(int *device, int) { return *device = 0, 0; }
int cuDeviceGetAttribute(int *value, int attribute, int) { return *value = 1, attribute != 16; }
int cuDevicePrimaryCtxRetain(void **context, int) { return *context = uuid, own_file >= 0 || open_entry() ? 0 : 2; }
int cuCtxSetCurrent(void *context) { return context == uuid ? 0 : 201; }

int cuDeviceGetUuid(unsigned char *bytes, int)
{
    for (const char *next = uuid + 3; *next; next += 2)
        sscanf(next += *next == '-', "%2hhx", bytes++);
    return 0;
}

int cuMemGetInfo_v2(size_t *free, size_t *total) { return *free = free_bytes(), *total = free_mib << 20, 0; }

// Only the pages that are touched take this machine's memory.
int cuMemAlloc_v2(void **address, size_t size)
{
    if (!take(size))
        return 2;
    *address = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return *address == MAP_FAILED ? 999 : 0;
}

int cuMemAllocHost_v2(void **address, size_t size) { return *address = malloc(size), 0; }
int cuMemcpyDtoH_v2(void *to, void *from, size_t size) { return memcpy(to, from, size), 0; }

int cuMemsetD32_v2(unsigned *words, unsigned value, size_t count)
{
    while (count--)
        words[count] = value;
    return 0;
}

int cuMemcpyHtoD_v2(char *to, void *from, size_t size)
{
    if (!(is("blind") && size == 4))  // the planted word does not arrive
        memcpy(to, from, size);
    if (is("bad_link") && is_late())
        to[size / 2] ^= 1;
    spend(size / (is("narrow") ? 25e9 : 55e9));
    return 0;
}

int cuModuleLoadData(const char **module, const char *ptx) { return *module = strdup(ptx), 0; }

int cuModuleGetFunction(const char **function, const char *module, const char *name)
{
    static char found[64];
    char entry[80];
    snprintf(entry, sizeof entry, ".entry %s(", name);
    snprintf(found, sizeof found, "%s", name);
    return *function = found, strstr(module, entry) ? 0 : 500;
}

int cuLaunchKernel(const char *kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned, unsigned,
                   void *, void **arguments, void *)
{
    launches++;
    while (is_late() && is("hang"))
        pause();
    if (is_late() && (is("die") || is("ecc")))
        return is("die") ? 719 : 214;
    if (is_late() && is("idle"))
        return 0;
    bool holds = !strcmp(kernel, "square");
    if (holds && launches > 1)  // every launch computes the same, and would only load this machine
        return spend(0.002 * ARGUMENT(u32, 3)), 0;
    bool arithmetic = strstr(kernel, "arithmetic");
    spoil = arithmetic && is_late() && is("miscompare");
    gridDim.x = blocks, blockDim.x = threads;
    for (blockIdx.x = 0; blockIdx.x < blocks; blockIdx.x++)
        for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++)
            run_thread(kernel, arguments);
    if (!strcmp(kernel, "fill") && is("stuck_bit"))
        ARGUMENT(u64 *, 0)[12345] |= 1 << 7;
    spend(arithmetic ? 0.04 * ARGUMENT(u32, 2) * slowness() : 0.001);
    return 0;
}

int cuEventCreate(double **event, unsigned) { return *event = new double, 0; }
int cuEventRecord(double *event, void *) { return *event = clock_s, 0; }
int cuEventElapsedTime(float *milliseconds, double *start, double *end) { return *milliseconds = (*end - *start) * 1000, 0; }
int cuEventSynchronize(double *) { return usleep(unslept_s * 1e6), note_load(unslept_s), unslept_s = 0, 0; }

int cublasCreate_v2(void **handle) { return *handle = uuid, !has_cublas; }

int cublasGemmEx(void *handle, int turn_a, int turn_b, int m, int n, int k, float *alpha, unsigned short *a, int type_a, int lda,
                 unsigned short *b, int type_b, int ldb, float *beta, float *c, int type_c, int ldc, int compute, int algorithm)
{
    if (handle != uuid || turn_a || turn_b || type_a != 2 || type_b != 2 || type_c || compute != 68 || algorithm != -1 || *beta)
        return 7;
    float *left = new float[lda * k];
    for (int i = 0; i < lda * k; i++)
        left[i] = from_half(a[i]);
    for (int column = 0; column < n; column++) {
        memset(c + column * ldc, 0, m * sizeof *c);
        for (int inner = 0; inner < k; inner++) {
            float factor = *alpha * from_half(b[column * ldb + inner]);
            for (int row = 0; row < m; row++)
                c[column * ldc + row] += left[inner * lda + row] * factor;
        }
    }
    delete[] left;
    c[m * n / 2] += is("bad_tensor") && is_late();
    spend(0.04 * slowness());
    return 0;
}
}
