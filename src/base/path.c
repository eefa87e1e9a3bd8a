#include "base/path.h"

#include <stdlib.h>
#include <sys/stat.h>

static frl_file_facts facts_of(const struct stat *about) {
    frl_file_kind kind = S_ISREG(about->st_mode)   ? FRL_REGULAR_FILE
                         : S_ISDIR(about->st_mode) ? FRL_FOLDER
                                                   : FRL_PIPE_OR_DEVICE;
    return (frl_file_facts){kind, about->st_size, about->st_dev, about->st_ino};
}

frl_file_facts frl_path_facts(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 ? facts_of(&about) : (frl_file_facts){FRL_NO_FILE};
}

frl_file_facts frl_descriptor_facts(int descriptor) {
    struct stat about;
    return fstat(descriptor, &about) == 0 ? facts_of(&about) : (frl_file_facts){FRL_NO_FILE};
}

frl_file_facts frl_stream_facts(FILE *stream) {
    return frl_descriptor_facts(fileno(stream));
}

bool frl_path_resolve(char out[FRL_PATH_SIZE], const char *path) {
    return realpath(path, out) != NULL;
}
