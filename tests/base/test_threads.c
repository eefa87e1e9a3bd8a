// The context's thread pool, and what the library asks of the processor.
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier): it declares the affinity calls.
#include "support/support.h"

#include "base/context.h"
#include "base/system.h"

#include <float.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { THREADS = 3, MOST_TASKS = 50 };

typedef struct {
    int runs[MOST_TASKS]; // Not atomic, so that ThreadSanitizer checks the pool's ordering.
    atomic_int busy[THREADS], clashes;
} tally;

static void count_task(const void *job, int64_t task, int worker) {
    tally *counts = (tally *)job;
    counts->clashes += counts->busy[worker]++ != 0;
    counts->runs[task]++;
    counts->busy[worker]--;
}

// Returns the context if every task of every job ran once, with no worker's number shared.
static void *run_jobs(void *context) {
    bool sound = true;
    for (int job = 0; job < 3000; job++) {
        tally counts = {0};
        frl_pool *pool = frl_pool_acquire(((ferrule_context *)context)->pool);
        frl_parallel(pool, job % MOST_TASKS, count_task, &counts);
        frl_pool_release(pool);
        for (int i = 0; i < MOST_TASKS; i++) sound &= counts.runs[i] == (i < job % MOST_TASKS);
        sound &= !counts.clashes;
    }
    return sound ? context : NULL;
}

static ferrule_context *new_context(void) {
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new(&context, "threads=%d", THREADS));
    return context;
}

TEST(every_task_runs_once_though_threads_share_the_pool) {
    ferrule_context *context = new_context();
    pthread_t other;
    void *theirs = NULL;
    assert_int_equal(pthread_create(&other, NULL, run_jobs, context), 0);
    void *ours = run_jobs(context);
    assert_int_equal(pthread_join(other, &theirs), 0);
    assert_true(ours && theirs);
    ferrule_context_free(context);
}

// Ends only once every thread is in a task at the same time.
static void meet(const void *job, int64_t task, int worker) {
    (void)task, (void)worker;
    atomic_int *arrived = (atomic_int *)job;
    for (++*arrived; *arrived < THREADS;) sched_yield();
}

TEST(workers_wake_from_sleep_and_work_together) {
    ferrule_context *context = new_context();
    frl_pool *pool = frl_pool_acquire(context->pool);
    assert_non_null(pool);
    assert_null(frl_pool_acquire(context->pool));
    for (int round = 0; round < 3; round++) {
        atomic_int arrived = 0;
        nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
        frl_parallel(pool, THREADS, meet, &arrived);
        assert_int_equal(arrived, THREADS);
    }
    frl_pool_release(pool);
    ferrule_context_free(context);
}

TEST(a_forked_child_works_alone_and_can_free_the_context) {
    ferrule_context *context = new_context();
    assert_non_null(run_jobs(context));
    pid_t child = fork();
    if (child == 0) {
        bool sound = !frl_pool_acquire(context->pool) && run_jobs(context);
        ferrule_context_free(context);
        _exit(!sound);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    assert_non_null(run_jobs(context));
    ferrule_context_free(context);
}

static void *fail_once(void *message) {
    frl_error_set("%s", (const char *)message);
    return NULL;
}

TEST(each_thread_has_its_own_message) {
    pthread_t other;
    fail_once("ours");
    assert_true(pthread_create(&other, NULL, fail_once, "theirs") == 0 &&
                pthread_join(other, NULL) == 0);
    assert_string_equal(ferrule_last_error(), "ours");
}

TEST(a_context_has_one_thread_unless_asked) {
    ferrule_context *context = NULL;
    EXPECT_OK(ferrule_context_new(&context, NULL));
    assert_true(context->threads == 1 && !context->pool);
    ferrule_context_free(context);
    EXPECT_OK(ferrule_context_new(&context, "threads=0"));
    assert_in_range(context->threads, 1, (uintmax_t)sysconf(_SC_NPROCESSORS_ONLN));
    ferrule_context_free(context);
    EXPECT_ERROR("negative", ferrule_context_new(&context, "threads=-1"), FERRULE_E_OPTION,
                 "at least 0");
    assert_null(context);
}

TEST(subnormal_numbers_are_flushed_only_until_the_mode_is_left) {
    volatile float least = FLT_MIN, inside = 0, after = 0;
    frl_float_mode previous = frl_float_mode_enter();
    inside = least / 2;
    frl_float_mode_leave(previous);
    after = least / 2;
    assert_true(after > 0);
#if defined(__x86_64__) || defined(__aarch64__) || defined(__ARM_FP)
    assert_true(inside == 0);
#else
    assert_true(inside == after);
#endif
}

TEST(the_default_follows_the_processors_that_may_be_used) {
#ifndef __linux__
    skip();
#else
    cpu_set_t allowed, one;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    CPU_ZERO(&one);
    for (size_t i = CPU_SETSIZE; i > 0 && !CPU_COUNT(&one); i--) // The last, so not just number 0.
        if (CPU_ISSET(i - 1, &allowed)) CPU_SET(i - 1, &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    ferrule_context *context = NULL;
    ferrule_status status = ferrule_context_new(&context, "threads=0");
    assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
    EXPECT_OK(status);
    assert_int_equal(context->threads, 1);
    ferrule_context_free(context);
#endif
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once_though_threads_share_the_pool),
        cmocka_unit_test(workers_wake_from_sleep_and_work_together),
        cmocka_unit_test(a_forked_child_works_alone_and_can_free_the_context),
        cmocka_unit_test(each_thread_has_its_own_message),
        cmocka_unit_test(a_context_has_one_thread_unless_asked),
        cmocka_unit_test(subnormal_numbers_are_flushed_only_until_the_mode_is_left),
        cmocka_unit_test(the_default_follows_the_processors_that_may_be_used),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
