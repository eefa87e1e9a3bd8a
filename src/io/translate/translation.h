// Turning another framework's layers into ours, one at a time. Each of theirs becomes one or more
// entries of a description: the chief one has its name, and the others are NAME/type.
//
// A translation keeps its first error. After that, or once anything is lacking, layers are no
// longer added and shapes have no axes, so a reader can go on and find all else that is lacking.
#ifndef FRL_IO_TRANSLATE_TRANSLATION_H
#define FRL_IO_TRANSLATE_TRANSLATION_H

#include "io/import.h"

// What an input or a layer gives.
typedef struct {
    int32_t entry;
    bool is_turned; // The source has its channels right after the batch, and we have them last.
    bool is_masked; // It carries a mask that the source made.
    ferrule_shape shape; // As we hold it, with the batch.
    int64_t steps;       // Unless 0, the size of an axis of time that layers are applied along,
                         // which `shape` leaves out.
} frl_flow;

typedef struct {
    frl_import *import;
    frl_description description;
    ferrule_status status;

    char name[FRL_NAME_SIZE]; // Of the source's layer that is in hand.
    int32_t chief;            // Its entry so far, or -1.
    frl_text options;         // For the next entry.

    bool frees_positions; // Inputs may have any size but for their last axis.
    bool has_misfit;      // It failed because a layer did not suit the shape of its input.
    int64_t input_count;
    frl_parameters tensors; // Of all entries, in order. Here a name is only the role.
    frl_text untrainable;   // What the source's training needs and ours lacks.
} frl_translation;

frl_translation frl_translation_start(frl_import *import);
void frl_translation_free(frl_translation *to);

// Makes these entries the model's outputs. If there are several, they take the source's names.
// Entries on which none depends are removed, and their tensors get the layer -1.
void frl_translation_finish(frl_translation *to, int32_t *outputs, const char *const *names,
                            int count);

// Makes the model. Its tensors are zeros, and are yet to be bound.
ferrule_status frl_translation_create(frl_translation *to);

// Gives the model fresh weights, for a file that holds none.
ferrule_status frl_translation_draw_weights(frl_translation *to);

// The model's number for one of `tensors`, or -1 if `index` is, or if it was not kept.
int64_t frl_translation_find(const frl_translation *to, int64_t index);

// Its place among the model's weights, for the caller to fill; or no data.
frl_tensor frl_translation_bind(const frl_translation *to, int64_t index);

static inline bool frl_translation_is_sound(const frl_translation *to) {
    return !to->status && !to->import->status && to->import->lacks.count == 0;
}

// ---- What is wrong with the layer in hand

void frl_lack(frl_translation *to, const char *format, ...) FERRULE_FORMAT(2);

// The model will predict as in the source, but would not train as it does there.
void frl_lack_in_training(frl_translation *to, const char *format, ...) FERRULE_FORMAT(2);

// The file is at fault.
void frl_refuse(frl_translation *to, const char *format, ...) FERRULE_FORMAT(2);

// Returns `made`, a new value of Jansson's. NULL fails the translation, for lack of memory.
json_t *frl_checked(frl_translation *to, json_t *made);

// ---- Adding entries

// The option `input_shapes` overrides `example`, which has no axes if the file does not give it.
frl_flow frl_translate_input(frl_translation *to, const char *name, ferrule_shape example);

// These go around the entries of one of the source's layers. A name that is taken gets a number.
void frl_layer_begin(frl_translation *to, const char *name);
void frl_layer_end(frl_translation *to);

// Gives an entry this name, and any that had it another.
void frl_translation_rename(frl_translation *to, int32_t entry, const char *name);

// Options for the next entry, formatted as those of a public call.
void frl_give(frl_translation *to, const char *options, ...) FERRULE_FORMAT(2);

// One from a number, a Boolean, a text or a list. NULL and null leave it out.
void frl_give_json(frl_translation *to, const char *name, json_t *value);

// The same from a list that it frees. NULL stands for one that ran out of memory.
void frl_give_list(frl_translation *to, const char *name, json_t *list);

frl_flow frl_translate(frl_translation *to, const char *type, frl_flow input, const char *options,
                       ...) FERRULE_FORMAT(4);
frl_flow frl_translate_join(frl_translation *to, const char *type, const frl_flow *inputs,
                            int count, const char *options, ...) FERRULE_FORMAT(5);

// An expression layer, from the lines of its program. It is a loss if it was given `labels`. Any
// padding of its inputs counts as real.
frl_flow frl_translate_program(frl_translation *to, const char *origin, const frl_flow *inputs,
                               int count, const char *program, ...) FERRULE_FORMAT(5);

// An entry that only suits one framework's form to the other's, and so is never the chief. Options
// that have been given are not for it. The second has one, as for frl_give_list.
frl_flow frl_adapt(frl_translation *to, const char *type, frl_flow flow);
frl_flow frl_adapt_by(frl_translation *to, const char *type, frl_flow flow, const char *option,
                      json_t *list);

// The same values, all of which count as real; or those that are in any of `sources`.
frl_flow frl_unmask(frl_translation *to, frl_flow flow);
frl_flow frl_remask(frl_translation *to, frl_flow flow, const frl_flow *sources, int count);

// The same values, held with the source's axis 1 last or, if not `turned`, just as it holds them.
frl_flow frl_turn(frl_translation *to, frl_flow flow, bool turned);

// Between these two, layers take each step of a sequence as if it were an example.
frl_flow frl_enter_steps(frl_translation *to, frl_flow flow);
frl_flow frl_leave_steps(frl_flow flow);

// The axis that we hold the source's on, counting from the batch; 0 if there is no such axis.
int frl_flow_axis(const frl_flow *flow, int64_t axis);

// ---- For the files of this folder

// A free name for an entry of the layer in hand.
void frl_translation_name_part(char out[FRL_NAME_SIZE], const frl_translation *to,
                               const char *type);

// The first adds an entry, or gives NULL. The second finds its shape and its tensors.
frl_entry *frl_translation_add(frl_translation *to, const char *type, const frl_flow *inputs,
                               int count);
frl_flow frl_translation_probe(frl_translation *to, frl_entry *entry, const frl_flow *inputs);

#endif
