#include "sweep/store.h"

#include "results/snapshot.h"

#include <errno.h>
#include <libgen.h>
#include <unistd.h>

// The length of a path without its ".h5", before which a shard's number goes.
static int stem_length(const char *output) {
    const char *dot = strrchr(output, '.');
    return (int)(dot && !strchr(dot, '/') ? (size_t)(dot - output) : strlen(output));
}

static const char *shard_path(Arena *arena, const char *output, const SweepOptions *options) {
    int stem = stem_length(output);
    return arena_printf(arena, "%.*s.shard-%d-of-%d%s", stem, output, options->shard, options->shard_count,
                        output + stem);
}

static void append_literal(Text *pattern, const char *text, size_t length) {
    for (size_t i = 0; i < length; i++)
        text_printf(pattern, "%s%c", strchr("*?[\\", text[i]) ? "\\" : "", text[i]);
}

static bool find_shards(Store *store, Diag *diag) {
    size_t stem = (size_t)stem_length(store->output);
    Text pattern = {0};
    append_literal(&pattern, store->output, stem);
    text_printf(&pattern, ".shard-[0-9]*-of-[0-9]*");
    append_literal(&pattern, store->output + stem, strlen(store->output + stem));
    text_printf(&pattern, ".journal");
    bool found = glob(pattern.items, 0, NULL, &store->shards) == 0;
    VEC_FREE(&pattern);
    return found || diag_error(diag, (Location){store->output, 0},
                               "found no shards of this output to merge; run in their folder, with their --output");
}

static const char *journal_path(Store *store, const char *output) {
    return arena_printf(&store->arena, "%s.journal", output);
}

static bool read_if_present(Store *store, const char *path, Diag *diag) {
    if (access(path, F_OK) != 0)
        return true;
    Journal *journal = journal_open(path, JOURNAL_READ, diag);
    if (journal)
        VEC_PUSH(&store->others, journal);
    return journal;
}

static bool read_all(Store *store, Diag *diag) {
    bool ok = read_if_present(store, journal_path(store, store->output), diag);
    for (size_t i = 0; i < store->shards.gl_pathc && ok; i++)
        ok = read_if_present(store, store->shards.gl_pathv[i], diag);
    return ok;
}

static bool folder_is_writable(Store *store, Diag *diag) {
    const char *folder = dirname(arena_strdup(&store->arena, store->output));
    return access(folder, W_OK | X_OK) == 0 ||
           diag_error(diag, (Location){store->output, 0}, "cannot write in %s: %s; create it, or choose another output",
                      folder, strerror(errno));
}

bool store_open(Store *store, const char *output, const SweepOptions *options, bool dry_run, Diag *diag) {
    *store = (Store){.output = output};
    if (options->shard_count) {
        store->output = shard_path(&store->arena, output, options);
        if (!read_if_present(store, journal_path(store, output), diag))
            return false;
    }
    if (!folder_is_writable(store, diag) || !snapshot_may_replace(store->output, diag))
        return false;
    if (options->merge && !find_shards(store, diag))
        return false;
    if (dry_run)
        return read_all(store, diag);
    store->journal = journal_open(journal_path(store, store->output), JOURNAL_WRITE, diag);
    return store->journal;
}

void store_close(Store *store) {
    journal_close(store->journal);
    VEC_EACH (other, &store->others)
        journal_close(*other);
    VEC_FREE(&store->others);
    globfree(&store->shards);
    arena_free(&store->arena);
}

static bool take_points(Journal *journal, Journal *shard, Diag *diag) {
    for (size_t i = 0; i < journal_count(shard); i++) {
        JournalKey key = journal_key(shard, i);
        Record record, held;
        if (!journal_find(shard, key, &record))
            continue;
        bool is_held = journal_find(journal, key, &held) && held.values.bytes == record.values.bytes &&
                       memcmp(held.values.data, record.values.data, held.values.bytes) == 0;
        if (!is_held && !journal_append(journal, key, record, diag))
            return false;
    }
    return true;
}

bool store_merge_shards(Store *store, Diag *diag) {
    bool ok = true;
    for (size_t i = 0; i < store->shards.gl_pathc && ok; i++) {
        Journal *shard = journal_open(store->shards.gl_pathv[i], JOURNAL_READ, diag);
        ok = shard && take_points(store->journal, shard, diag);
        journal_close(shard);
    }
    return ok;
}

bool store_find(const Store *store, JournalKey key, Record *record) {
    bool found = store->journal && journal_find(store->journal, key, record);
    for (size_t i = store->others.count; !found && i--;) // the later one counts
        found = journal_find(store->others.items[i], key, record);
    return found;
}
