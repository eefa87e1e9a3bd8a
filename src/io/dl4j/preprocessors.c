// Preprocessors, which take a value from one kind of layer to another. Where DL4J makes rows of a
// sequence's steps, we keep the sequence and apply the layers to each step.
#include "io/dl4j/call.h"

#include "data/layout.h"

// With channels last.
static ferrule_shape image_of(frl_translation *to, json_t *fields) {
    static const char *const names[] = {"inputDepth", "inputHeight", "inputWidth", "numChannels"};
    ferrule_shape image = {0};
    for (size_t i = !frl_dl4j_field(fields, names[0]); i < FRL_COUNT(names); i++)
        image.sizes[image.rank++] = frl_integer_or(frl_dl4j_field(fields, names[i]), 0);
    if (!frl_shape_check(&image, false)) return image;
    frl_refuse(to, "its preprocessor's shape %s is not one of an image",
               frl_shape_text(&image).chars);
    return FERRULE_SHAPE(1);
}

static frl_flow reshape(frl_translation *to, frl_flow x, ferrule_shape shape) {
    json_t *sizes = json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        frl_json_append(&sizes, json_integer(shape.sizes[axis]));
    x = frl_adapt_by(to, "reshape", frl_turn(to, x, false), "shape", sizes);
    x.is_turned = false;
    return x;
}

frl_flow frl_dl4j_flatten(frl_translation *to, frl_flow x, int64_t features) {
    return x.shape.rank > 2 ? reshape(to, x, FERRULE_SHAPE(features)) : x;
}

// The size of the images that are flattened tells that of the input, to within the strides. If it
// is left open, the size that those divide is the one for image files and for a summary.
static void size_input(frl_translation *to, const frl_dl4j_scale *scale,
                       const ferrule_shape *image) {
    if (!frl_translation_is_sound(to) || !scale->strides[0]) return;
    ferrule_shape *shape = &to->description.entries[scale->input].shape;
    int64_t *sizes = shape->sizes + (to->description.options.layout == FRL_CHANNELS_FIRST),
            usual[FRL_MAX_AXES];
    bool is_open = false;
    for (int axis = 0; axis < image->rank - 1 && shape->rank == image->rank; axis++) {
        int64_t stride = scale->strides[axis],
                least = image->sizes[axis] * stride - scale->offsets[axis];
        if (sizes[axis] == FERRULE_FREE && stride == 1 && least > 0) sizes[axis] = least;
        usual[axis] = frl_max(frl_round_up(least, stride), 1);
        is_open |= sizes[axis] == FERRULE_FREE;
    }
    if (is_open && image->rank == 3 && !to->description.data.length)
        frl_text_format(&to->description.data, "height=%lld, width=%lld", (long long)usual[0],
                        (long long)usual[1]);
}

static frl_flow from_image(frl_dl4j_call *call, json_t *fields, frl_flow x, int64_t features) {
    frl_translation *to = call->to;
    ferrule_shape image = image_of(to, fields);
    int64_t count = frl_shape_count(&image);
    if (features && features != count)
        frl_log(to->import->context, FERRULE_LOG_WARNING,
                "layer '%s' takes %lld values, but its preprocessor gives %lld, so DL4J cannot run "
                "it; here it takes images that come to the first",
                to->name, (long long)features, (long long)count);
    if (!features || features == count) size_input(to, &call->vertex->scale, &image);
    return frl_dl4j_flatten(to, x, features ? features : count);
}

static frl_flow to_image(frl_dl4j_call *call, json_t *fields, frl_flow x) {
    ferrule_shape image = image_of(call->to, fields);
    if (x.shape.rank > 2) return x;
    call->vertex->scale = (frl_dl4j_scale){0};
    return reshape(call->to, x,
                   frl_dl4j_is_channels_last(fields) ? image : frl_shape_channels_first(&image));
}

// Rows that were never a sequence are one step each.
static frl_flow to_sequence(frl_translation *to, json_t *fields, frl_flow x) {
    if (!x.steps && x.shape.rank > 2) return x;
    x = x.steps ? frl_leave_steps(x) : reshape(to, x, FERRULE_SHAPE(1, FERRULE_FREE));
    x.is_turned = !frl_dl4j_is_channels_last(fields);
    return x;
}

static frl_flow from_sequence(frl_translation *to, json_t *fields, frl_flow x) {
    if (x.shape.rank == 2) return x;
    return frl_enter_steps(to, frl_turn(to, x, !frl_dl4j_is_channels_last(fields)));
}

// NOLINTNEXTLINE(misc-no-recursion): Jansson bounds the nesting.
frl_flow frl_dl4j_preprocess(frl_dl4j_call *call, json_t *preprocessor, frl_flow x,
                             int64_t features) {
    frl_translation *to = call->to;
    frl_dl4j_object object = frl_dl4j_object_of(preprocessor);
    json_t *fields = object.fields, *parts = frl_member(fields, "inputPreProcessors");
    if (!preprocessor) return x;
    if (frl_dl4j_is(object,
                    "CnnToFeedForwardPreProcessor cnnToFeedForward Cnn3DToFeedForwardPreProcessor"))
        return from_image(call, fields, x, features);
    if (frl_dl4j_is(object,
                    "FeedForwardToCnnPreProcessor feedForwardToCnn FeedForwardToCnn3DPreProcessor"))
        return to_image(call, fields, x);
    if (frl_dl4j_is(object, "FeedForwardToRnnPreProcessor feedForwardToRnn"))
        return to_sequence(to, fields, x);
    if (frl_dl4j_is(object, "CnnToRnnPreProcessor cnnToRnn"))
        return to_sequence(to, fields, from_image(call, fields, x, 0));
    if (frl_dl4j_is(object, "RnnToCnnPreProcessor rnnToCnn"))
        return to_image(call, fields, from_sequence(to, fields, x));
    if (frl_dl4j_is(object, "RnnToFeedForwardPreProcessor rnnToFeedForward")) {
        // An embedding takes its indices as they are given.
        bool is_indices = x.shape.rank == 3 && !x.is_turned && x.shape.sizes[1] == 1 &&
                          !to->description.entries[x.entry].type;
        return is_indices ? x : from_sequence(to, fields, x);
    }
    if (frl_dl4j_is(object, "ComposableInputPreProcessor composableInput")) {
        for (size_t i = 0; i < json_array_size(parts); i++)
            x = frl_dl4j_preprocess(call, json_array_get(parts, i), x, 0);
        return x;
    }
    call->in[0] = x;
    return frl_dl4j_apply_builder(call, "preprocessor", object);
}
