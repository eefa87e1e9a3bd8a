// The CUDA module's own C, run over stand-ins for the vendor's libraries.
#include "cuda/stand_ins.h"
#include "support/support.h"

#include <string.h>

static const frl_driver *const driver = &ferrule_driver;
static char text[FRL_MESSAGE_SIZE];
static float a, b, c;

static frl_queue *open_queue(bool tf32) {
    vendor = (vendor_state){.driver_version = CUDART_VERSION, .devices = 1};
    frl_queue *queue = driver->open(text, &(frl_driver_options){.tf32 = tf32});
    assert_string_equal(text, "a stand-in");
    return queue;
}

static void close_queue(frl_queue *queue) {
    driver->close(queue);
    assert_int_equal(vendor.held, 0);
}

TEST(a_machine_that_cannot_run_it_is_told_why) {
    static const struct {
        vendor_state machine;
        int number;
        const char *says;
    } cases[] = {
        {{0, 0, cudaErrorInsufficientDriver}, 0, "there is no CUDA driver"},
        {{11080, 0, cudaErrorInsufficientDriver}, 0, "the driver is for CUDA 11.8"},
        {{13000, 0, cudaErrorNoDevice}, 0, "there is no CUDA device; check"},
        {{13000, 0, cudaErrorSystemDriverMismatch}, 0, "CUDA cannot start: it went wrong"},
        {{13000, 2}, 2, "no CUDA device 2; give a number below 2"},
        {{13000, 1, .code_error = cudaErrorNoKernelImageForDevice}, 0, "ARCHITECTURES=native"},
        {{13000, 1, .malloc_error = cudaErrorMemoryAllocation}, 0, "that it is free"},
    };
    for (size_t i = 0; i < COUNT(cases); i++) {
        vendor = cases[i].machine;
        assert_null(driver->open(text, &(frl_driver_options){cases[i].number}));
        EXPECT(strstr(text, cases[i].says), "wanted \"%s\" in \"%s\"", cases[i].says, text);
        assert_int_equal(vendor.held, 0);
    }
}

TEST(the_programs_own_device_stays_current) {
    for (int own = 0; own < 2; own++) {
        vendor = (vendor_state){CUDART_VERSION, 2, .current_device = own};
        frl_queue *queue = driver->open(text, &(frl_driver_options){1 - own});
        assert_int_equal(vendor.current_device, own);
        driver->enter(queue);
        assert_int_equal(vendor.current_device, 1 - own);
        driver->leave(queue);
        close_queue(queue);
        assert_int_equal(vendor.current_device, own);
    }
}

static bool are_equal(const frl_blas_matrix *first, const frl_blas_matrix *second) {
    return first->values == second->values && first->leading == second->leading &&
           first->spacing == second->spacing && first->transposed == second->transposed;
}

TEST(products_reach_cublas_as_they_were_given) {
    const frl_blas_product products[] = {
        {{&a, 11, 0, true}, {&b, 12}, {&c, 13}, 2, 3, 4, 1},
        {{&a, 11, 101}, {&b, 12, 102, true}, {&c, 13, 103}, 2, 3, 4, 5},
        {{&a, 11, 101, true}, {&b, 12, 102}, {&c, 13, 103}, 2, 3, 4, 5, true},
    };
    for (size_t i = 0; i < COUNT(products); i++) {
        const frl_blas_product *given = &products[i], *got = &vendor.product;
        frl_queue *queue = open_queue(i == 1);
        driver->multiply(queue, given);
        assert_true(are_equal(&got->a, &given->a) && are_equal(&got->b, &given->b) &&
                    are_equal(&got->c, &given->c));
        assert_true(got->m == 2 && got->n == 3 && got->k == 4 && got->batch == given->batch &&
                    got->is_wide == given->is_wide);
        assert_int_equal(vendor.math, i == 1 ? CUBLAS_TF32_TENSOR_OP_MATH : CUBLAS_DEFAULT_MATH);
        assert_ptr_equal(vendor.latest_stream, queue->stream);
        close_queue(queue);
    }
}

// Of one, two and three axes.
static const frl_convolution_form forms[] = {
    {0, false, 2, 1, 3, 5, {1, 1, 9}, {1, 1, 5}, {1, 1, 3}, {1, 1, 1}, {1, 1, 2}, {0, 0, 0}},
    {0, false, 3, 2, 4, 6, {1, 8, 7}, {1, 4, 5}, {1, 3, 5}, {1, 2, 1}, {1, 1, 1}, {0, 1, 1}},
    {0, false, 2, 4, 4, 4, {3, 4, 5}, {4, 2, 2}, {2, 3, 1}, {1, 1, 3}, {1, 1, 1}, {1, 0, 0}},
};

TEST(cudnn_reads_each_convolution_as_it_was_meant) {
    for (size_t i = 0; i < 3 * COUNT(forms); i++) {
        frl_queue *queue = open_queue(i % 2);
        frl_convolution_work work = {forms[i / 3], &a, &b, &c};
        work.form.pass = (int32_t)(i % 3);
        assert_true(driver->convolves(queue, &work.form));
        driver->convolve(queue, &work);
        assert_null(driver->failure(queue));
        assert_memory_equal(&vendor.convolution.form, &work.form, sizeof work.form);
        assert_true(vendor.convolution.x == &a && vendor.convolution.filters == &b &&
                    vendor.convolution.y == &c);
        assert_int_equal(vendor.rank, i / 3 == 2 ? 5 : 4);
        assert_int_equal(vendor.convolution_math, i % 2 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH);
        assert_ptr_equal(vendor.latest_stream, queue->stream);
        close_queue(queue);
    }
}

TEST(the_algorithm_is_the_first_that_is_deterministic_and_fits) {
    static const struct {
        unsigned varying;
        bool is_greedy, sums_plainly;
        int chosen[3]; // By pass.
    } cases[] = {
        {0, false, false, {2, 2, 2}},
        {0, false, true, {2, 1, 1}},
        {1U << 2, false, false, {1, 1, 1}},
        {1U << 1, true, false, {0, 0, 0}},
        {1U << 1 | 1U, true, false, {-1, -1, -1}},
    };
    for (size_t i = 0; i < 3 * COUNT(cases); i++) {
        frl_queue *queue = open_queue(false);
        frl_convolution_work work = {forms[1]};
        work.form.pass = (int32_t)(i % 3);
        work.form.sums_plainly = cases[i / 3].sums_plainly;
        vendor.varying = cases[i / 3].varying;
        vendor.workspaces[2] = (size_t)FRL_CUDNN_WORKSPACE_BYTES + cases[i / 3].is_greedy;
        vendor.algorithm = -1;
        if (driver->convolves(queue, &work.form)) driver->convolve(queue, &work);
        assert_int_equal(vendor.algorithm, cases[i / 3].chosen[i % 3]);
        assert_null(driver->failure(queue));
        close_queue(queue);
    }
}

TEST(a_launch_has_a_thread_for_each_lane_of_each_item) {
    frl_queue *queue = open_queue(false);
    driver->launch(queue, 0, true, (const int64_t[]){257});
    assert_int_equal(vendor.threads, 512);
    driver->launch(queue, 1, false, (const int64_t[]){0, 24});
    assert_int_equal(vendor.threads, 24 * 32);
    driver->send(queue, &a, &b, sizeof a);
    assert_ptr_equal(vendor.latest_stream, queue->copy_stream);
    close_queue(queue);
}

TEST(a_failure_ends_the_recording_and_stays) {
    frl_queue *queue = open_queue(false);
    vendor.malloc_error = cudaErrorMemoryAllocation;
    assert_null(driver->allocate(queue, FRL_DEVICE_MEMORY, 1));
    driver->begin_recording(queue);
    void *recording = driver->end_recording(queue);
    driver->replay(queue, recording);
    driver->release_recording(queue, recording);
    assert_null(driver->failure(queue));

    vendor.launch_error = cudaErrorLaunchFailure;
    driver->begin_recording(queue);
    driver->launch(queue, 0, false, (const int64_t[]){1});
    assert_null(driver->end_recording(queue));
    assert_false(vendor.is_capturing);
    assert_string_equal(driver->failure(queue), "cudaLaunchKernel: it went wrong, while recording "
                                                "a graph, which replay=false avoids");
    close_queue(queue);
}

// The real module, with the real libraries. Whatever the machine, it has no such device.
TEST(the_module_loads_and_explains_itself) {
    ferrule_context *context = NULL;
    EXPECT_ERROR("absent", ferrule_context_new(&context, "device=cuda:999"), FERRULE_E_SYSTEM,
                 "CUDA");
    EXPECT(!strstr(ferrule_last_error(), "cannot be loaded"), "%s", ferrule_last_error());
    print_message("%s\n", ferrule_last_error());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_machine_that_cannot_run_it_is_told_why),
        cmocka_unit_test(the_programs_own_device_stays_current),
        cmocka_unit_test(products_reach_cublas_as_they_were_given),
        cmocka_unit_test(cudnn_reads_each_convolution_as_it_was_meant),
        cmocka_unit_test(the_algorithm_is_the_first_that_is_deterministic_and_fits),
        cmocka_unit_test(a_launch_has_a_thread_for_each_lane_of_each_item),
        cmocka_unit_test(a_failure_ends_the_recording_and_stays),
        cmocka_unit_test(the_module_loads_and_explains_itself),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
