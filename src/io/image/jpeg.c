// JPEG, by libjpeg-turbo. Left alone it would print, exit, and paint what is missing grey.
#include "io/image/image.h"

#include <jpeglib.h>

#include <jerror.h>
#include <setjmp.h>
#include <string.h>

enum { MOST_SCANS = 500 }; // Each is a pass over the whole image. Encoders write about ten.

typedef struct {
    struct jpeg_decompress_struct jpeg; // First, since the callbacks are given this.
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    jmp_buf escape;
} decoder;

static void on_error(j_common_ptr jpeg) {
    char cause[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, cause);
    if (jpeg->err->msg_code == JWRN_JPEG_EOF) {
        frl_error_set("this JPEG is cut off");
    } else {
        frl_error_set("this JPEG is damaged, or of a rare kind (%s)", cause);
    }
    longjmp(((decoder *)jpeg)->escape, 1);
}

// Level -1 is a warning. Most say that pixels are lost, but cameras cause these in sound files.
static void on_message(j_common_ptr jpeg, int level) {
    int code = jpeg->err->msg_code;
    if (level < 0 && code != JWRN_EXTRANEOUS_DATA && code != JWRN_JFIF_MAJOR &&
        code != JWRN_ADOBE_XFORM && code != JWRN_NOT_SEQUENTIAL)
        on_error(jpeg);
}

static void on_progress(j_common_ptr jpeg) {
    decoder *state = (decoder *)jpeg;
    if (state->jpeg.input_scan_number <= MOST_SCANS) return;
    frl_error_set("this JPEG has over %d scans", MOST_SCANS);
    longjmp(state->escape, 1);
}

static int find_orientation(const struct jpeg_decompress_struct *jpeg) {
    static const char name[6] = "Exif";
    for (jpeg_saved_marker_ptr at = jpeg->marker_list; at; at = at->next)
        if (at->data_length >= sizeof name && memcmp(at->data, name, sizeof name) == 0)
            return frl_exif_orientation(at->data + sizeof name, at->data_length - sizeof name);
    return 1;
}

// Adobe's files, which nearly all are, hold 255 for no ink.
static void convert_inks(uint8_t *pixel, int64_t count, bool is_adobe) {
    int flip = is_adobe ? 0 : 255;
    for (; count > 0; count--, pixel += 4) {
        for (int i = 0; i < 3; i++)
            pixel[i] = (uint8_t)(((pixel[i] ^ flip) * (pixel[3] ^ flip) + 127) / 255);
        pixel[3] = 255;
    }
}

static void read_pixels(frl_image *image, struct jpeg_decompress_struct *jpeg, int64_t least_side) {
    bool has_inks = jpeg->out_color_space == JCS_CMYK;
    if (!has_inks) jpeg->out_color_space = JCS_EXT_RGBA;
    int64_t side = frl_min(image->size.height, image->size.width);
    while (jpeg->scale_denom < 8 && side / jpeg->scale_denom >= 2 * least_side)
        jpeg->scale_denom *= 2;
    jpeg_start_decompress(jpeg);
    image->size.height = jpeg->output_height;
    image->size.width = jpeg->output_width;
    while (jpeg->output_scanline < jpeg->output_height) {
        JSAMPROW row = image->pixels + 4 * image->size.width * jpeg->output_scanline;
        jpeg_read_scanlines(jpeg, &row, 1);
        if (has_inks) convert_inks(row, image->size.width, jpeg->saw_Adobe_marker);
    }
}

static ferrule_status read_jpeg(frl_image *image, decoder *state, FILE *file, int64_t least_side) {
    struct jpeg_decompress_struct *jpeg = &state->jpeg;
    if (setjmp(state->escape))
        return state->errors.msg_code == JERR_OUT_OF_MEMORY ? FERRULE_E_MEMORY : FERRULE_E_FORMAT;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &state->progress;
    jpeg_stdio_src(jpeg, file);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(jpeg, TRUE);
    image->orientation = find_orientation(jpeg);
    frl_image_size size = {jpeg->image_height, jpeg->image_width, jpeg->num_components > 1 ? 3 : 1};
    ferrule_status status = frl_image_declare(image, size);
    if (!status && image->pixels) read_pixels(image, jpeg, least_side);
    return status;
}

ferrule_status frl_decode_jpeg(frl_image *image, FILE *file, int64_t least_side) {
    decoder state = {.progress.progress_monitor = on_progress};
    state.jpeg.err = jpeg_std_error(&state.errors);
    state.errors.error_exit = on_error;
    state.errors.emit_message = on_message;
    ferrule_status status = read_jpeg(image, &state, file, least_side);
    jpeg_destroy_decompress(&state.jpeg);
    return status;
}
