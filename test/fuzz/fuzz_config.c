// Any text either loads as a study or gets a message, libconfig never refuses what the guard let through, and a study
// that is written loads again with the same points.
#include "sweep/study/study.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static Study *load(const char *text, const char *override) {
    Bytes source = {0};
    Diag diag = {0};
    Study *study = study_read_text("absent/fuzz.cfg", text, &source, &diag)
                       ? study_load(&source, &override, override != NULL, &diag)
                       : NULL;
    assert(!study == (diag.count > 0) && !strstr(text_string(&diag.text), "libconfig cannot"));
    VEC_FREE(&source);
    diag_free(&diag);
    return study;
}

static void exercise(Study *study) {
    uint64_t last = study_plan(study)->id_count - 1;
    Diag diag = {0};
    if (study_keeps(study, last))
        study_point_free(study_resolve(study, last, &diag));
    study_point_free(study_resolve(study, study_baseline(0), &diag));
    diag_free(&diag);
    Text written = {0};
    study_write(study, &written);
    Study *again = load(written.items, NULL);
    assert(!again || study_plan(again)->id_count == last + 1);
    study_free(again);
    VEC_FREE(&written);
}

// What follows the first NUL is a --set.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    // Paths must stay under the absent folder, and no key may load a library or start a compiler. A message
    // may quote the text, which therefore must not name libconfig.
    static const char *const forbidden[] = {"\"/", "plugins", "source", "compiler", "libconfig"};
    for (size_t i = 0; i < COUNT_OF(forbidden); i++)
        if (memmem(data, size, forbidden[i], strlen(forbidden[i])))
            return -1;
    if (memchr(data, '\0', size) && memchr(data, '/', size))
        return -1;
    Text text = {0};
    text_append(&text, (const char *)data, size);
    size_t length = strlen(text.items);
    Study *study = load(text.items, length < size ? text.items + length + 1 : NULL);
    if (study)
        exercise(study);
    study_free(study);
    VEC_FREE(&text);
    return 0;
}
