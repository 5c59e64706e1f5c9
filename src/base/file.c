#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

static bool read_rest(int descriptor, size_t limit, Text *contents) {
    enum { CHUNK = 1 << 16 };
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return false;
    bool too_large = (uint64_t)status.st_size > limit;
    for (size_t start = contents->count; !too_large; too_large = contents->count - start > limit) {
        VEC_RESERVE(contents, CHUNK + 1);
        ssize_t bytes = read(descriptor, contents->items + contents->count, CHUNK);
        contents->count += (size_t)MAX(bytes, 0);
        contents->items[contents->count] = '\0';
        if (bytes == 0 || (bytes < 0 && errno != EINTR))
            return bytes == 0;
    }
    errno = EFBIG;
    return false;
}

bool file_read(const char *path, size_t limit, Text *contents) {
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    bool done = read_rest(descriptor, limit, contents);
    int error = errno;
    close(descriptor);
    errno = error;
    return done;
}

static bool write_parts(FILE *file, const FilePart *parts, size_t part_count) {
    bool written = true;
    for (size_t i = 0; written && i < part_count; i++)
        written = !parts[i].bytes || fwrite(parts[i].data, parts[i].bytes, 1, file) == 1;
    // Or a loss of power could keep the rename and lose the contents.
    written = written && fflush(file) == 0 && fsync(fileno(file)) == 0;
    int error = errno;
    if (fclose(file) != 0)
        return false;
    errno = error;
    return written;
}

static bool replace(const char *path, const FilePart *parts, size_t part_count) {
    // Ranks on several hosts may write one path at once, so a process id would not be unique.
    unsigned long long tag = 0;
    if (getrandom(&tag, sizeof tag, 0) < 0)
        return false;
    Text temporary = {0};
    text_printf(&temporary, "%s.%llx.tmp", path, tag);
    FILE *file = fopen(temporary.items, "wbx");
    bool done = file && write_parts(file, parts, part_count) && rename(temporary.items, path) == 0;
    int error = errno;
    if (file && !done)
        unlink(temporary.items);
    VEC_FREE(&temporary);
    errno = error;
    return done;
}

bool file_replace(const char *path, const FilePart *parts, size_t part_count) {
    // A rename would put a plain file in the place of a device, a pipe or a symbolic link.
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP;
        return false;
    }
    char *linked = realpath(path, NULL);
    bool done = replace(linked ? linked : path, parts, part_count);
    free(linked);
    return done;
}

const char *file_beside(Arena *arena, const char *file, const char *path) {
    const char *slash = file && path[0] != '/' ? strrchr(file, '/') : NULL;
    return slash ? arena_printf(arena, "%.*s/%s", (int)(slash - file), file, path) : arena_strdup(arena, path);
}

const char *file_absolute(Arena *arena, const char *path) {
    char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    const char *absolute = folder ? arena_printf(arena, "%s/%s", folder, path) : arena_strdup(arena, path);
    free(folder);
    return absolute;
}

bool file_identify(const char *path, FileIdentity *identity) {
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    *identity = (FileIdentity){status.st_dev, status.st_ino};
    return true;
}

FileStamp file_stamp(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0)
        return (FileStamp){0};
    return (FileStamp){status.st_dev, status.st_ino, (uint64_t)status.st_size, (uint64_t)status.st_ctim.tv_sec,
                       (uint64_t)status.st_ctim.tv_nsec};
}

bool file_is_same(const char *first, const char *second) {
    FileIdentity a, b;
    return file_identify(first, &a) && file_identify(second, &b) && a.device == b.device && a.inode == b.inode;
}
