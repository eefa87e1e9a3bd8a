#include "device/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MOST_ARGUMENT_BYTES = 512, NAN_BYTE = 0xFF };

FERRULE_API test_meter ferrule_test_meter;
static test_meter *const meter = &ferrule_test_meter;

// What the library sees is a mapping with no access. The contents are elsewhere.
typedef struct block {
    struct block *next;
    char *address, *contents;
    int64_t size_bytes;
} block;

typedef struct {
    enum { FETCH, COPY, LAUNCH, MULTIPLY, CONVOLVE } kind;
    void *to, *from;
    int64_t size_bytes;
    const test_body *body;
    union {
        void *arguments[MOST_ARGUMENT_BYTES / sizeof(void *)];
        frl_blas_product product;
        frl_convolution_work convolution;
    };
} task;

typedef struct {
    task *items;
    size_t count, capacity;
} task_list;

struct frl_queue {
    block *blocks;
    task_list waiting, *recording;
    bool is_entered;
    const char *failure;
};

static bool require(frl_queue *queue, bool condition, const char *otherwise) {
    if (!condition && !queue->failure) queue->failure = otherwise;
    return !queue->failure;
}

static bool may_call(frl_queue *queue, bool may_be_recording) {
    return require(queue, queue->is_entered, "it was called without the lock") &&
           require(queue, may_be_recording || !queue->recording, "a call broke into a recording");
}

static void *allocated(void *memory) {
    if (!memory) abort();
    return memory;
}

// The contents behind an address, or NULL.
static void *find(const frl_queue *queue, const void *address, int64_t size_bytes) {
    for (const block *own = queue->blocks; own; own = own->next) {
        uintptr_t offset = (uintptr_t)address - (uintptr_t)own->address;
        if (offset <= (uintptr_t)own->size_bytes && (int64_t)offset + size_bytes <= own->size_bytes)
            return own->contents + offset;
    }
    return NULL;
}

static void *reveal(frl_queue *queue, const void *address, int64_t size_bytes) {
    void *contents = find(queue, address, size_bytes);
    require(queue, contents != NULL, "an address is not in its memory");
    return contents;
}

static void reveal_matrix(frl_queue *queue, const frl_blas_product *product, frl_blas_matrix *own,
                          int64_t rows, int64_t columns) {
    int64_t height = own->transposed ? columns : rows, width = own->transposed ? rows : columns;
    require(queue, height > 0 && width > 0 && own->leading >= height, "a matrix is ill-formed");
    int64_t count = (product->batch - 1) * own->spacing + (width - 1) * own->leading + height;
    own->values = reveal(queue, own->values, count * (product->is_wide ? 8 : 4));
}

static void reveal_convolution(frl_queue *queue, frl_convolution_work *work) {
    const frl_convolution_form *form = &work->form;
    for (int axis = 0; axis < 3; axis++) {
        int32_t room = form->input[axis] + 2 * form->padding[axis] -
                       ((form->size[axis] - 1) * form->dilation[axis] + 1);
        require(queue, room >= 0 && form->output[axis] == 1 + room / form->stride[axis],
                "a convolution's sizes do not agree");
    }
    void **parts[] = {&work->x, &work->filters, &work->y};
    for (size_t i = 0; i < FRL_COUNT(parts); i++) {
        require(queue, (uintptr_t)*parts[i] % 16 == 0, "a convolution's operand is not aligned");
        *parts[i] = reveal(queue, *parts[i], 1);
    }
}

static void perform(frl_queue *queue, task work) {
    frl_blas_product *product = &work.product;
    switch (work.kind) {
    case COPY: work.to = reveal(queue, work.to, work.size_bytes); // Falls through.
    case FETCH:
        work.from = reveal(queue, work.from, work.size_bytes);
        if (work.to && work.from) memcpy(work.to, work.from, (size_t)work.size_bytes);
        break;
    case LAUNCH:
        for (size_t i = 0; i < work.body->addresses; i++) {
            // Where addresses have 32 bits, the last may be only the padding before `count`.
            bool may_pad = sizeof(void *) < sizeof(int64_t) && i + 1 == work.body->addresses;
            if (work.arguments[i] && (!may_pad || find(queue, work.arguments[i], 1)))
                work.arguments[i] = reveal(queue, work.arguments[i], 1);
        }
        if (!queue->failure) work.body->run(work.arguments);
        break;
    case MULTIPLY:
        reveal_matrix(queue, product, &product->a, product->m, product->k);
        reveal_matrix(queue, product, &product->b, product->k, product->n);
        reveal_matrix(queue, product, &product->c, product->m, product->n);
        if (!queue->failure) test_multiply(product);
        break;
    case CONVOLVE:
        reveal_convolution(queue, &work.convolution);
        if (!queue->failure) test_convolve(&work.convolution);
        break;
    }
}

static void append(task_list *list, const task *work) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 16;
        list->items = allocated(realloc(list->items, list->capacity * sizeof *work));
    }
    list->items[list->count++] = *work;
}

static void add(frl_queue *queue, const task *work) {
    meter->queued += work->kind != FETCH;
    if (may_call(queue, work->kind != FETCH))
        append(queue->recording ? queue->recording : &queue->waiting, work);
}

static frl_queue *open_queue(char text[FRL_MESSAGE_SIZE], const frl_driver_options *options) {
    (void)options;
    snprintf(text, FRL_MESSAGE_SIZE, "the test device");
    return allocated(calloc(1, sizeof(frl_queue)));
}

static void close_queue(frl_queue *queue) {
    free(queue->waiting.items);
    free(queue);
}

static void enter(frl_queue *queue) {
    require(queue, !queue->is_entered, "two threads are using it");
    queue->is_entered = true;
}

static void leave(frl_queue *queue) {
    may_call(queue, false);
    queue->is_entered = false;
}

static const char *failure(frl_queue *queue) {
    return queue->failure;
}

static void *allocate(frl_queue *queue, frl_memory_kind kind, int64_t size_bytes) {
    may_call(queue, false);
    if (meter->most_bytes && meter->held_bytes + size_bytes > meter->most_bytes) return NULL;
    void *contents = NULL;
    if (posix_memalign(&contents, FRL_ALIGNMENT, (size_t)size_bytes)) return NULL;
    block *own = allocated(malloc(sizeof *own));
    *own = (block){queue->blocks, contents, memset(contents, NAN_BYTE, (size_t)size_bytes),
                   size_bytes};
    if (kind == FRL_DEVICE_MEMORY) {
        own->address =
            mmap(NULL, (size_t)size_bytes + 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (own->address == MAP_FAILED) abort();
    } else {
        own->size_bytes = 0; // So that work which is given it fails.
    }
    queue->blocks = own;
    meter->allocations++;
    meter->held_bytes += own->size_bytes;
    return own->address;
}

static void release(frl_queue *queue, frl_memory_kind kind, void *address) {
    may_call(queue, false);
    require(queue, !queue->waiting.count, "memory was released while there was work");
    block **link = &queue->blocks;
    while ((*link)->address != address) link = &(*link)->next;
    block *own = *link;
    *link = own->next;
    meter->held_bytes -= own->size_bytes;
    if (kind == FRL_DEVICE_MEMORY) munmap(own->address, (size_t)own->size_bytes + 1);
    free(own->contents);
    free(own);
}

static void send_now(frl_queue *queue, void *to, const void *from, int64_t size_bytes) {
    to = reveal(queue, to, size_bytes);
    if (may_call(queue, false) && to) memcpy(to, from, (size_t)size_bytes);
    meter->sent_bytes += size_bytes;
    if (queue->waiting.count) meter->overlapped_bytes += size_bytes;
}

static void fetch(frl_queue *queue, void *to, const void *from, int64_t size_bytes) {
    meter->fetched_bytes += size_bytes;
    add(queue, &(task){FETCH, to, (void *)from, size_bytes});
}

static void copy(frl_queue *queue, void *to, const void *from, int64_t size_bytes) {
    add(queue, &(task){COPY, to, (void *)from, size_bytes});
}

static void launch(frl_queue *queue, int body, bool is_wide, const void *arguments) {
    task work = {LAUNCH, .body = &(is_wide ? test_double_bodies : test_float_bodies)[body]};
    if (work.body->size_bytes > sizeof work.arguments) abort();
    memcpy(work.arguments, arguments, work.body->size_bytes);
    add(queue, &work);
}

static void multiply(frl_queue *queue, const frl_blas_product *product) {
    add(queue, &(task){MULTIPLY, .product = *product});
}

// Some are declined, as cuDNN may, so that the plain bodies are tried in float32 too.
static bool convolves(frl_queue *queue, const frl_convolution_form *form) {
    may_call(queue, true);
    return form->outputs % 5 != 0;
}

static void convolve(frl_queue *queue, const frl_convolution_work *work) {
    require(queue, convolves(queue, &work->form), "it was given a convolution that it declines");
    add(queue, &(task){CONVOLVE, .convolution = *work});
}

static void wait_for_all(frl_queue *queue) {
    may_call(queue, false);
    if (meter->fails_in) require(queue, --meter->fails_in > 0, "a test made it");
    for (size_t i = 0; i < queue->waiting.count && !queue->failure; i++)
        perform(queue, queue->waiting.items[i]);
    queue->waiting.count = 0;
}

static void begin_recording(frl_queue *queue) {
    may_call(queue, false);
    queue->recording = allocated(calloc(1, sizeof(task_list)));
    meter->recordings++;
    meter->held_recordings++;
}

static void release_recording(frl_queue *queue, void *recording) {
    may_call(queue, false);
    free(((task_list *)recording)->items);
    free(recording);
    meter->held_recordings--;
}

static void *end_recording(frl_queue *queue) {
    task_list *recording = queue->recording;
    queue->recording = NULL;
    if (!queue->failure) return recording;
    release_recording(queue, recording);
    return NULL;
}

static void replay(frl_queue *queue, void *recording) {
    const task_list *list = recording;
    meter->replays++;
    for (size_t i = 0; i < list->count && may_call(queue, false); i++)
        append(&queue->waiting, &list->items[i]);
}

const frl_driver ferrule_driver = {
    .version = FRL_VERSION,
    .open = open_queue,
    .close = close_queue,
    .enter = enter,
    .leave = leave,
    .failure = failure,
    .allocate = allocate,
    .release = release,
    .send = send_now,
    .fetch = fetch,
    .copy = copy,
    .launch = launch,
    .multiply = multiply,
    .convolve = convolve,
    .wait = wait_for_all,
    .convolves = convolves,
    .begin_recording = begin_recording,
    .end_recording = end_recording,
    .replay = replay,
    .release_recording = release_recording,
};
