// Many rows of a table in one call.
#include "glue.h"

#include <string.h>

ferrule_status ferrule_python_add_rows(ferrule_data *data, const char *text, size_t count,
                                       const char **cells, size_t width) {
    ferrule_status status = FERRULE_OK;
    for (size_t row = 0; row < count && !status; row++) {
        for (size_t column = 0; column < width; column++) {
            cells[column] = text;
            text += strlen(text) + 1;
        }
        status = ferrule_data_add_record(data, cells);
    }
    return status;
}
