// Whole files. Functions that fail set errno.
#pragma once

#include "base/arena.h"
#include "base/text.h"

// Appends the file's bytes. Fails with EFBIG past `limit` bytes.
bool file_read(const char *path, size_t limit, Text *contents);

typedef struct FilePart {
    const void *data;
    size_t bytes;
} FilePart;

// Readers see the old file or the whole new one, and a failure leaves the old one. Follows a symbolic link, and
// fails for what is not a plain file.
bool file_replace(const char *path, const FilePart *parts, size_t part_count);

// `path` as seen from the folder that holds `file`, which may be NULL for the working directory.
const char *file_beside(Arena *arena, const char *file, const char *path);
const char *file_absolute(Arena *arena, const char *path);

// The same for every name of one file.
typedef struct FileIdentity {
    uint64_t device, inode;
} FileIdentity;

bool file_identify(const char *path, FileIdentity *identity);

// Differs whenever the file has been written or replaced. All zeros for one that is missing.
typedef struct FileStamp {
    uint64_t device, inode, bytes, seconds, nanoseconds;
} FileStamp;

FileStamp file_stamp(const char *path);

// Whether both exist and are one file, by whatever names.
bool file_is_same(const char *first, const char *second);
