// Small arithmetic and compiler hints.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))

// These evaluate an argument twice.
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

// Runs the next statement with `index` at each set bit of the mask, lowest first.
#define EACH_BIT(index, mask)                                                                                          \
    for (uint64_t index##_left = (mask), (index) = 0;                                                                  \
         index##_left && ((index) = (uint64_t)__builtin_ctzll(index##_left), true); index##_left &= index##_left - 1)

static inline uint64_t divide_up(uint64_t value, uint64_t divisor) {
    return (value + divisor - 1) / divisor;
}

static inline uint64_t round_up(uint64_t value, uint64_t multiple) {
    return divide_up(value, multiple) * multiple;
}

static inline void prefetch_bytes(const void *memory, size_t bytes) {
#pragma GCC unroll 4
    for (size_t at = 0; at < bytes; at += 64)
        __builtin_prefetch((const char *)memory + at);
}
