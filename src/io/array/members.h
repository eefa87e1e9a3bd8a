// What the names of the files in a folder or an archive say: which array each is, and whether it is
// for training or for testing.
#ifndef FRL_IO_ARRAY_MEMBERS_H
#define FRL_IO_ARRAY_MEMBERS_H

#include "base/folder.h"
#include "data/feed.h"

typedef enum { FRL_PART_WHOLE, FRL_PART_TRAIN, FRL_PART_TEST, FRL_PART_VALIDATION } frl_part;

typedef struct {
    char name[FRL_NAME_SIZE]; // Of the array: "x" for x_train.npy or train-images-idx3-ubyte.gz.
    frl_part part;
    int64_t file; // In the list of names.
} frl_member;

typedef struct {
    frl_member *items;
    int64_t count;
} frl_members;

// Picks the arrays out of `files`. Release `out->items` even if this fails.
ferrule_status frl_members_find(frl_members *out, const frl_names *files);

// The part that suits `purpose` best among those present.
frl_part frl_members_choose(const frl_members *members, frl_purpose purpose);

#endif
