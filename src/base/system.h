// What the library asks of the processor and the operating system, files and threads aside.
#ifndef FRL_BASE_SYSTEM_H
#define FRL_BASE_SYSTEM_H

#include "base/common.h"

// The processors that this process may use, by its affinity and its control group's quota.
int frl_usable_processors(void);

// From some fixed moment, by a clock that never goes back.
double frl_seconds(void);

// Lets other threads run: for about that long or, with 0, only those that are waiting to.
void frl_rest(double seconds);

// As malloc, but a big block gets large pages, which spare it faults and TLB misses.
void *frl_system_allocate(size_t size_bytes);

// Subnormal numbers can slow arithmetic a hundredfold, so kernels run with them flushed to zero,
// rounding to nearest and traps off. Entering returns the thread's mode, for leaving to restore.
typedef uint64_t frl_float_mode;
frl_float_mode frl_float_mode_enter(void);
void frl_float_mode_leave(frl_float_mode previous);

// Tells the processor that this thread is spinning.
static inline void frl_spin_pause(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

#endif
