// Reads the blank-separated fields of a line that ends in NUL. After one is missing or malformed, the rest read as 0.
#pragma once

#include "base/util.h"

#include <string.h>

typedef struct Fields {
    const char *at;
    const char *missing; // what was expected at the first failure
} Fields;

static inline bool fields_is_blank(char letter) {
    return letter == ' ' || letter == '\t';
}

// Returns whether another field follows.
static inline bool fields_skip_blanks(Fields *fields) {
    while (fields_is_blank(*fields->at))
        fields->at++;
    return *fields->at;
}

static inline uint64_t fields_fail(Fields *fields, const char *what) {
    fields->missing = fields->missing ? fields->missing : what;
    fields->at = "";
    return 0;
}

static inline uint64_t fields_end_number(Fields *fields, const char *first, const char *end, long most_digits,
                                         uint64_t value, const char *what) {
    if (UNLIKELY(end == first || end - first > most_digits || (uint8_t)*end > ','))
        return fields_fail(fields, what);
    fields->at = end;
    return value;
}

// A negative number wraps.
static inline uint64_t fields_decimal(Fields *fields, const char *what) {
    fields_skip_blanks(fields);
    bool is_negative = *fields->at == '-';
    const char *first = fields->at + is_negative, *end = first;
    uint64_t value = 0;
    for (; *end >= '0' && *end <= '9'; end++)
        value = 10 * value + (uint64_t)(*end - '0');
    return fields_end_number(fields, first, end, 20, is_negative ? -value : value, what);
}

static inline uint64_t fields_hex(Fields *fields, const char *what) {
    // One more than each digit's value. A table spares the host a branch between digits and letters.
    static const uint8_t digits[256] = {['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
                                        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16};
    fields_skip_blanks(fields);
    const char *first = fields->at + (fields->at[0] == '0' && fields->at[1] == 'x' ? 2 : 0), *end = first;
    uint64_t value = 0;
    for (uint8_t digit; (digit = digits[(uint8_t)*end]); end++)
        value = value << 4 | (digit - 1U);
    return fields_end_number(fields, first, end, 16, value, what);
}

static inline uint32_t fields_up_to(Fields *fields, uint32_t most, const char *what) {
    uint64_t value = fields_decimal(fields, what);
    return (uint32_t)(value <= most ? value : fields_fail(fields, what));
}

// Passes over this text if it comes next.
static inline bool fields_accept(Fields *fields, const char *text) {
    fields_skip_blanks(fields);
    bool is_next = *fields->at == *text && strncmp(fields->at, text, strlen(text)) == 0;
    fields->at += is_next ? strlen(text) : 0;
    return is_next;
}

// Anything but a comment after the last number, as in 49,152 or 48 KiB, means that it was not read as it was meant.
static inline void fields_finish(Fields *fields) {
    if (fields_skip_blanks(fields) && !fields_accept(fields, "#") && !fields_accept(fields, "//"))
        fields_fail(fields, "the end of the line after a plain number");
}

static inline bool fields_number_follows(Fields *fields) {
    return fields_skip_blanks(fields) && (*fields->at == '-' || (*fields->at >= '0' && *fields->at <= '9'));
}
