#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): it declares the affinity
                    // calls.
#include "base/system.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

#ifdef __linux__
// Reads up to two numbers from a control group's file. "max", and no file, give zeros.
static void read_limits(long long limits[2], const char *path) {
    char text[64] = "", *rest = NULL;
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (read(file, text, sizeof text - 1) < 0) text[0] = '\0';
        close(file);
    }
    limits[0] = strtoll(text, &rest, 10);
    limits[1] = strtoll(rest, NULL, 10);
}

static int64_t processor_quota(void) {
    long long quota[2], period[2];
    read_limits(quota, "/sys/fs/cgroup/cpu.max");
    if (quota[0] > 0 && quota[1] > 0) return frl_divide_up(quota[0], quota[1]);
    read_limits(quota, "/sys/fs/cgroup/cpu/cpu.cfs_quota_us");
    read_limits(period, "/sys/fs/cgroup/cpu/cpu.cfs_period_us");
    return quota[0] > 0 && period[0] > 0 ? frl_divide_up(quota[0], period[0]) : INT32_MAX;
}
#endif

int frl_usable_processors(void) {
    int64_t count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) count = CPU_COUNT(&allowed);
    count = frl_min(count, processor_quota());
#endif
    return (int)frl_max(count, 1);
}

double frl_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void frl_rest(double seconds) {
    time_t whole = (time_t)seconds;
    if (seconds > 0) {
        nanosleep(&(struct timespec){whole, (long)(1e9 * (seconds - (double)whole))}, NULL);
    } else {
        sched_yield();
    }
}

void *frl_system_allocate(size_t size_bytes) {
#ifdef MADV_HUGEPAGE
    const size_t large_page = (size_t)2 << 20;
    void *block = NULL;
    if (size_bytes >= 2 * large_page && posix_memalign(&block, large_page, size_bytes) == 0) {
        // Only advice: the memory works the same if it is declined.
        (void)madvise(block, size_bytes / large_page * large_page, MADV_HUGEPAGE);
        return block;
    }
#endif
    return malloc(size_bytes);
}

frl_float_mode frl_float_mode_enter(void) {
    frl_float_mode previous = 0;
#if defined(__x86_64__)
    const unsigned traps_masked = 0x1F80, flush_results = 0x8000, flush_operands = 0x40;
    previous = _mm_getcsr();
    _mm_setcsr(traps_masked | flush_results | flush_operands);
#elif defined(__aarch64__)
    const uint64_t flush = 1U << 24;
    __asm__ volatile("mrs %0, fpcr" : "=r"(previous));
    __asm__ volatile("msr fpcr, %0" : : "r"(flush));
#elif defined(__arm__) && defined(__ARM_FP)
    const uint32_t flush = 1U << 24;
    uint32_t status = 0;
    __asm__ volatile("vmrs %0, fpscr" : "=r"(status));
    __asm__ volatile("vmsr fpscr, %0" : : "r"(flush));
    previous = status;
#endif
    return previous;
}

void frl_float_mode_leave(frl_float_mode previous) {
#if defined(__x86_64__)
    _mm_setcsr((unsigned)previous);
#elif defined(__aarch64__)
    __asm__ volatile("msr fpcr, %0" : : "r"(previous));
#elif defined(__arm__) && defined(__ARM_FP)
    __asm__ volatile("vmsr fpscr, %0" : : "r"((uint32_t)previous));
#else
    (void)previous;
#endif
}
