// Readers of results files take text for UTF-8, and paths and kernel names may be any bytes.
#pragma once

#include "base/arena.h"

// How many of the bytes come before the first that is not UTF-8.
size_t utf8_valid_length(const char *text, size_t length);

// The text itself, or a copy with each byte that is not UTF-8 written as \xNN.
const char *utf8_escaped(Arena *arena, const char *text);
