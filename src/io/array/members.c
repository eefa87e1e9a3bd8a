#include "io/array/members.h"

#include "base/number.h"
#include "base/unicode.h"
#include "data/companion.h"

#include <string.h>

enum { MOST_MEMBERS = 4096, FILE_NAME_SIZE = 2 * FRL_NAME_SIZE };

static const frl_choice parts[] = {
    {"train", FRL_PART_TRAIN},
    {"training", FRL_PART_TRAIN},
    {"test", FRL_PART_TEST},
    {"testing", FRL_PART_TEST},
    {"t10k", FRL_PART_TEST},
    {"val", FRL_PART_VALIDATION},
    {"valid", FRL_PART_VALIDATION},
    {"validation", FRL_PART_VALIDATION},
    {0},
};

static const char *base_name(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

// The length of a file's name less ".gz".
static size_t unpacked_length(const char *name) {
    size_t length = strlen(name);
    return length > 3 && frl_loosely_equal(name + length - 3, 3, ".gz", 3) ? length - 3 : length;
}

static bool name_npy(frl_member *member, const char *file) {
    size_t length = unpacked_length(file);
    if (length <= 4 || !frl_loosely_equal(file + length - 4, 4, ".npy", 4)) return false;
    frl_format(member->name, sizeof member->name, "%.*s", (int)(length - 4), file);
    return true;
}

// Publishers differ: train-images-idx3-ubyte, t10k-labels.idx1-ubyte, emnist-digits-test-images-...
static bool name_idx(frl_member *member, const char *file) {
    char lower[FILE_NAME_SIZE] = "";
    for (size_t i = 0, length = unpacked_length(file); i < length && i + 1 < sizeof lower; i++)
        lower[i] = (char)frl_ascii_lower(file[i]);
    const char *dot = strrchr(lower, '.'), *tail = dot ? dot : lower; // Not "...-ubyte.md5".
    bool images = strstr(lower, "image") || strstr(lower, "idx3");
    bool labels = strstr(lower, "label") || strstr(lower, "idx1");
    if ((!strstr(tail, "idx") && !strstr(tail, "ubyte")) || images == labels) return false;
    frl_format(member->name, sizeof member->name, "%s", images ? "x" : "y");
    for (const frl_choice *part = parts; part->name && !member->part; part++)
        if (strstr(lower, part->name)) member->part = (frl_part)part->value;
    return true;
}

// Splits "x_train" or "train_x".
static frl_member split_name(const frl_member *whole) {
    frl_member split = *whole;
    const char *name = whole->name;
    size_t length = strlen(name);
    for (const frl_choice *part = parts; part->name && !split.part; part++) {
        size_t size = strlen(part->name);
        if (length < size + 2) continue;
        size_t stem = length - size - 1;
        bool leads = strchr("_-", name[size]) && frl_loosely_equal(name, size, part->name, size);
        bool trails =
            strchr("_-", name[stem]) && frl_loosely_equal(name + stem + 1, size, part->name, size);
        if (!leads && !trails) continue;
        frl_format(split.name, sizeof split.name, "%.*s", (int)stem, name + (leads ? size + 1 : 0));
        split.part = (frl_part)part->value;
    }
    return split;
}

// The same for "x_train_mask", which is the training set's "x_mask".
static frl_member split_companion(const frl_member *whole) {
    const char *suffix = frl_companion_suffix(whole->name);
    if (!suffix) return split_name(whole);
    frl_member owner = *whole;
    owner.name[suffix - whole->name] = '\0';
    owner = split_name(&owner);
    if (!owner.part) return split_name(whole);
    frl_member split = owner;
    frl_format(split.name, sizeof split.name, "%s%s", owner.name, suffix);
    return split;
}

// An input called "test_score" is no test set: a part needs a usual name, or a counterpart.
static bool is_a_part(const frl_member *split, int64_t count, int64_t index) {
    const char *name = split[index].name;
    for (int64_t i = 0; i < count; i++)
        if (split[i].part != split[index].part && strcmp(split[i].name, name) == 0) return true;
    return frl_is_usual_name(name, true) || frl_is_usual_name(name, false) ||
           frl_companion_suffix(name);
}

// Tools that unpack a file often leave the packed one beside it.
static bool repeats_a_member(const frl_members *members, const frl_names *files, const char *file) {
    size_t length = unpacked_length(file);
    for (int64_t i = 0; i < members->count; i++) {
        const char *other = frl_names_get(files, members->items[i].file);
        size_t same = 0; // Some also turn "-idx3" into ".idx3".
        while (
            same < length && other[same] &&
            (file[same] == other[same] || (strchr(".-", file[same]) && strchr(".-", other[same]))))
            same++;
        if (same == length && unpacked_length(other) == length && strlen(other) != strlen(file))
            return true;
    }
    return false;
}

ferrule_status frl_members_find(frl_members *out, const frl_names *files) {
    int64_t room = frl_min(files->count, MOST_MEMBERS);
    *out = (frl_members){frl_allocate(files->text.context, 2 * room, sizeof(frl_member))};
    if (!out->items) return FERRULE_E_MEMORY;
    frl_member *split = out->items + room;
    for (int64_t i = 0; i < files->count; i++) {
        const char *file = frl_names_get(files, i), *name = base_name(file);
        frl_member member = {.file = i};
        if (name[0] == '.' || !(name_npy(&member, name) || name_idx(&member, name)) ||
            repeats_a_member(out, files, file))
            continue;
        if (out->count == room)
            return frl_fail(FERRULE_E_DATA,
                            "there are over %d arrays, but there should be one for each input and "
                            "target; join the examples with numpy.stack",
                            MOST_MEMBERS);
        split[out->count] = split_companion(&member);
        out->items[out->count++] = member;
    }
    for (int64_t i = 0; i < out->count; i++)
        if (is_a_part(split, out->count, i)) out->items[i] = split[i];
    return FERRULE_OK;
}

frl_part frl_members_choose(const frl_members *members, frl_purpose purpose) {
    static const frl_part orders[2][4] = {
        {FRL_PART_TEST, FRL_PART_VALIDATION, FRL_PART_WHOLE, FRL_PART_TRAIN},
        {FRL_PART_TRAIN, FRL_PART_WHOLE, FRL_PART_VALIDATION, FRL_PART_TEST},
    };
    const frl_part *order = orders[purpose == FRL_FOR_TRAINING];
    for (size_t rank = 0; rank < FRL_COUNT(orders[0]); rank++)
        for (int64_t i = 0; i < members->count; i++)
            if (members->items[i].part == order[rank]) return order[rank];
    return FRL_PART_WHOLE;
}
