// TensorBoard's event files: protocol buffers of the type Event, each framed as a TFRecord.
#include "io/report/writer.h"

#include "base/file.h"
#include "base/folder.h"
#include "base/number.h"

#include <float.h>
#include <time.h>

// The numbers of the fields that are used, from TensorFlow's event.proto and summary.proto.
enum { EVENT_TIME = 1, EVENT_STEP = 2, EVENT_VERSION = 3, EVENT_SUMMARY = 5, EVENT_SESSION = 7 };
enum {
    SESSION_STATUS = 1,
    SUMMARY_VALUE = 1,
    VALUE_TAG = 1,
    VALUE_SCALAR = 2,
    VALUE_HISTOGRAM = 5
};
enum { BINS_MIN = 1, BINS_MAX, BINS_NUM, BINS_SUM, BINS_SQUARES, BINS_LIMITS, BINS_COUNTS };
enum { SESSION_STARTED = 1 };
typedef enum { VARINT = 0, FIXED64 = 1, DELIMITED = 2, FIXED32 = 5 } wire_type;

// Each message is built in its own text, and then moved into the one that holds it.
enum { FRAME, EVENT, SUMMARY, VALUE, BINS, LIST, LEVELS };

typedef struct {
    frl_output file;
    frl_text levels[LEVELS];
    uint32_t remainders[256]; // Of CRC-32C.
} event_writer;

static void put_fixed(frl_text *out, uint64_t bits, size_t size) {
    unsigned char bytes[8];
    for (size_t i = 0; i < size; i++) bytes[i] = (unsigned char)(bits >> 8 * i);
    frl_text_append_bytes(out, bytes, size);
}

static void put_varint(frl_text *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7) put_fixed(out, value | 0x80, 1);
    put_fixed(out, value, 1);
}

static void put_key(frl_text *out, int field, wire_type type) {
    put_varint(out, (uint64_t)field << 3 | type);
}

static void put_double(frl_text *out, double value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    put_fixed(out, bits, sizeof bits);
}

static void put_bytes(frl_text *out, int field, const char *bytes, size_t count) {
    put_key(out, field, DELIMITED);
    put_varint(out, count);
    frl_text_append_bytes(out, bytes, count);
}

static void move_into(frl_text *out, int field, frl_text *message) {
    put_bytes(out, field, message->chars, (size_t)message->length);
    if (message->status) out->status = message->status;
    frl_text_clear(message);
}

static void put_checksum(event_writer *writer, const char *bytes, int64_t count) {
    uint32_t sum = UINT32_MAX;
    for (int64_t i = 0; i < count; i++)
        sum = writer->remainders[(sum ^ (unsigned char)bytes[i]) & 0xFF] ^ sum >> 8;
    sum = ~sum;
    put_fixed(&writer->levels[FRAME], (sum >> 15 | sum << 17) + 0xA282EAD8U, sizeof sum);
}

// Completes the event in hand, and writes it.
static ferrule_status emit(event_writer *writer, const json_t *record, int64_t step) {
    frl_text *frame = &writer->levels[FRAME], *event = &writer->levels[EVENT];
    put_key(event, EVENT_TIME, FIXED64);
    put_double(event, frl_member_number(record, "time"));
    put_key(event, EVENT_STEP, VARINT);
    put_varint(event, (uint64_t)step);
    frl_text_clear(frame);
    put_fixed(frame, (uint64_t)event->length, 8);
    put_checksum(writer, frame->chars, frame->length);
    frl_text_append_bytes(frame, event->chars, (size_t)event->length);
    put_checksum(writer, event->chars, event->length);
    frl_text_clear(event);
    if (event->status || frame->status) return FERRULE_E_MEMORY;
    frl_output_write(&writer->file, frame->chars, (size_t)frame->length);
    return writer->file.status;
}

static void finish_value(event_writer *writer, const char *group, const char *name) {
    frl_text_format(&writer->levels[LIST], "%s/%s", group, name);
    move_into(&writer->levels[VALUE], VALUE_TAG, &writer->levels[LIST]);
    move_into(&writer->levels[SUMMARY], SUMMARY_VALUE, &writer->levels[VALUE]);
}

static void add_scalar(event_writer *writer, const char *group, const char *name, double value) {
    if (isnan(value)) return;
    float single = (float)fmax(-FLT_MAX, fmin(value, FLT_MAX));
    uint32_t bits = 0;
    memcpy(&bits, &single, sizeof bits);
    put_key(&writer->levels[VALUE], VALUE_SCALAR, FIXED32);
    put_fixed(&writer->levels[VALUE], bits, sizeof bits);
    finish_value(writer, group, name);
}

// The bins of a large tensor are of a sample, to which the sums are then scaled.
static void add_histogram(event_writer *writer, const char *group, const json_t *digest) {
    frl_text *bins = &writer->levels[BINS], *list = &writer->levels[LIST];
    const json_t *counts = json_object_get(digest, "histogram");
    double lowest = frl_member_number(digest, "min"), highest = frl_member_number(digest, "max");
    double mean = frl_member_number(digest, "mean"), count = frl_member_number(digest, "count");
    double variance = pow(frl_member_number(digest, "deviation"), 2) * (count - 1) / count;
    if (!isfinite(highest - lowest + mean + variance)) return;
    size_t size = highest > lowest ? json_array_size(counts) : 1;
    double total = 0;
    for (size_t i = 0; i < size; i++) {
        put_double(list, json_number_value(json_array_get(counts, i)));
        total += json_number_value(json_array_get(counts, i));
    }
    move_into(bins, BINS_COUNTS, list);
    for (size_t i = size; i-- > 0;)
        put_double(list, highest - (highest - lowest) * (double)i / (double)size);
    move_into(bins, BINS_LIMITS, list);
    const double figures[] = {lowest, highest, total, total * mean,
                              total * (variance + mean * mean)};
    for (int field = BINS_MIN; field <= BINS_SQUARES; field++) {
        put_key(bins, field, FIXED64);
        put_double(bins, figures[field - BINS_MIN]);
    }
    move_into(&writer->levels[VALUE], VALUE_HISTOGRAM, bins);
    finish_value(writer, group, frl_member_text(digest, "name"));
}

static void add_statistics(event_writer *writer, const json_t *record) {
    static const char *const groups[] = {"parameters", "gradients", "updates", "activations"};
    for (size_t i = 0; i < FRL_COUNT(groups); i++) {
        const json_t *digests = json_object_get(record, groups[i]);
        for (size_t j = 0; j < json_array_size(digests); j++) {
            const json_t *digest = json_array_get(digests, j);
            const char *name = frl_member_text(digest, "name");
            add_histogram(writer, groups[i], digest);
            add_scalar(writer, "update_ratio", name, frl_member_number(digest, "ratio"));
            add_scalar(writer, "dead_units", name, frl_member_number(digest, "dead"));
        }
    }
}

// Counts, such as those of the step and the rows, are integers. Figures are not.
static void add_figures(event_writer *writer, const char *group, json_t *record) {
    const char *name = NULL;
    json_t *member = NULL;
    json_object_foreach(record, name, member) {
        if (json_is_real(member) && strcmp(name, "time") != 0 && strcmp(name, "seconds") != 0)
            add_scalar(writer, group, name, json_real_value(member));
    }
}

// A session's start makes TensorBoard forget what earlier files have from that step on.
static ferrule_status write_start(event_writer *writer, const json_t *record, int64_t step) {
    static const char version[] = "brain.Event:2";
    put_bytes(&writer->levels[EVENT], EVENT_VERSION, version, strlen(version));
    ferrule_status status = emit(writer, record, 0);
    put_key(&writer->levels[SUMMARY], SESSION_STATUS, VARINT);
    put_varint(&writer->levels[SUMMARY], SESSION_STARTED);
    move_into(&writer->levels[EVENT], EVENT_SESSION, &writer->levels[SUMMARY]);
    return status ? status : emit(writer, record, step + (step > 0));
}

static ferrule_status write_event(void *state, json_t *record) {
    event_writer *writer = state;
    int64_t step = json_integer_value(json_object_get(record, "step"));
    if (frl_record_is(record, "start")) return write_start(writer, record, step);
    if (frl_record_is(record, "end")) return FERRULE_OK;
    if (frl_record_is(record, "statistics")) {
        add_statistics(writer, record);
    } else {
        add_figures(writer, frl_member_text(record, "event"), record);
    }
    move_into(&writer->levels[EVENT], EVENT_SUMMARY, &writer->levels[SUMMARY]);
    return emit(writer, record, step);
}

// TensorBoard reads a folder's files in the order of their names.
static ferrule_status open_events(void *state, const frl_destination *to) {
    event_writer *writer = state;
    writer->file.descriptor = -1;
    for (int i = 0; i < LEVELS; i++) writer->levels[i].context = to->context;
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1) * 0x82F63B78U;
        writer->remainders[byte] = remainder;
    }
    struct timespec now = {0};
    (void)timespec_get(&now, TIME_UTC);
    char path[FRL_PATH_SIZE + 64];
    frl_format(path, sizeof path, "%s/events.out.tfevents.%010lld.%09ld", to->path,
               (long long)now.tv_sec, now.tv_nsec);
    ferrule_status status = frl_folder_make(to->path);
    return status ? status : frl_output_open_growing(&writer->file, path, true);
}

static void close_events(void *state) {
    event_writer *writer = state;
    if (writer->file.descriptor >= 0) frl_output_abandon(&writer->file);
    for (int i = 0; i < LEVELS; i++) frl_text_free(&writer->levels[i]);
}

const frl_writer frl_event_writer = {sizeof(event_writer), open_events, write_event, close_events};
