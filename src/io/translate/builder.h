// Layers that only a program can translate. It adds a layer type named after the source's class,
// with ferrule_context_add_layer, whose options are then the source's configuration.
#ifndef FRL_IO_TRANSLATE_BUILDER_H
#define FRL_IO_TRANSLATE_BUILDER_H

#include "io/translate/translation.h"

// A class's name without its package, which ends at a '.', a '$' or a '>'.
const char *frl_short_class_name(const char *class_name);

bool frl_has_builder(const frl_translation *to, const char *class_name);
bool frl_has_loss_builder(const frl_translation *to, const char *class_name);

// Notes the lack of a `kind` of thing, such as a layer, which a builder would supply. `detail` may
// be empty.
void frl_lack_builder(frl_translation *to, const char *kind, const char *class_name,
                      const char *detail);

// Our name for what an object in a configuration stands for, such as an activation; or NULL.
typedef const char *frl_object_namer(json_t *object);

// A member of a member of `config` is the option OUTER_INNER, and an item of a list LIST_0.
frl_flow frl_translate_by_builder(frl_translation *to, const char *class_name,
                                  const frl_flow *inputs, int count, json_t *config,
                                  frl_object_namer *name_of);

#endif
