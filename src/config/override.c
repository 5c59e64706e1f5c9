#include "config/override.h"

#include <ctype.h>

static void relocate(ConfigNode *node, Location where) {
    node->where = where;
    CONFIG_EACH (child, node)
        relocate(child, where);
}

static ConfigNode read_value(ConfigReader *reader, const char *text, Location where);

static bool read_as_in_a_file(ConfigReader *reader, const char *text, Location where, ConfigNode *value) {
    // A comment would be dropped, and with it the end of an expression such as 10 // 3.
    if ((strstr(text, "//") || strpbrk(text, "#@")) && !strchr(text, '"'))
        return false;
    ConfigFile file;
    Diag ignored = {0};
    const char *setting = arena_printf(reader->arena, "value = %s\n;", text);
    bool parsed = config_load_file(reader->arena, where.file, setting, where, &file, &ignored) && file.root->count == 1;
    diag_free(&ignored);
    if (!parsed)
        return false;
    *value = *file.root->first;
    if (value->kind == CONFIG_NUMBER || value->kind == CONFIG_FLAG)
        value->spelling = text;
    return true;
}

// [gto, lrr] is what a shell leaves of a list of strings.
static bool read_words(ConfigReader *reader, const char *text, Location where, ConfigNode *list) {
    size_t length = strlen(text);
    if (text[0] != '[' || text[length - 1] != ']' || strpbrk(text + 1, "[("))
        return false;
    *list = (ConfigNode){.kind = CONFIG_LIST};
    for (char *rest = arena_strndup(reader->arena, text + 1, length - 2), *word; (word = strsep(&rest, ","));) {
        word += strspn(word, " ");
        for (char *end = word + strlen(word); end > word && end[-1] == ' ';)
            *--end = '\0';
        ConfigNode entry = read_value(reader, word, where);
        if (*word)
            config_assign(config_add(reader->arena, list, NULL, CONFIG_TEXT, where), &entry);
    }
    return true;
}

static ConfigNode read_value(ConfigReader *reader, const char *text, Location where) {
    ConfigNode value;
    if (!read_as_in_a_file(reader, text, where, &value) && !read_words(reader, text, where, &value))
        value = (ConfigNode){CONFIG_TEXT, .value = cell_text(text)};
    relocate(&value, where);
    return value;
}

static ConfigNode *list_entry(const ConfigNode *list, const char *part) {
    char *end;
    unsigned long position = strtoul(part, &end, 10), at = 0;
    CONFIG_EACH (child, list) {
        const char *name = config_text(config_child(child, "name"));
        name = name ? name : config_text(config_child(child, "variable"));
        if ((name && strcmp(name, part) == 0) || (end > part && !*end && at++ == position))
            return child;
    }
    return NULL;
}

static bool is_key(const char *part) {
    return isalpha((unsigned char)part[0]) && expr_name_length(part) == strlen(part);
}

static ConfigNode *descend(ConfigReader *reader, ConfigNode *node, const char *part, Location where) {
    if (node->kind == CONFIG_LIST) {
        ConfigNode *entry = list_entry(node, part);
        if (!entry)
            config_fail(reader, where, "the list has no entry `%s`; give an entry's name, or its position from 0",
                        part);
        return entry;
    }
    if (node->kind != CONFIG_GROUP || !is_key(part)) {
        config_fail(reader, where, "there is no key `%s` here; --list keys names them all", part);
        return NULL;
    }
    ConfigNode *child = config_child(node, part);
    return child ? child : config_add(reader->arena, node, part, CONFIG_GROUP, where);
}

const ConfigNode *config_override(ConfigReader *reader, ConfigNode *root, const char *assignment, const char **path) {
    const char *equals = strchr(assignment, '=');
    size_t length = strcspn(assignment, "=");
    while (length && assignment[length - 1] == ' ')
        length--;
    *path = arena_strndup(reader->arena, assignment, length);
    Location where = {arena_printf(reader->arena, "--set %s", *path), 0};
    if (!equals || equals == assignment) {
        config_fail(reader, where, "expected KEY=VALUE, as in --set gpu.sm_count=66");
        return NULL;
    }
    ConfigNode *node = root;
    for (char *rest = arena_strdup(reader->arena, *path), *part; node && (part = strsep(&rest, "."));)
        node = descend(reader, node, part, where);
    if (node) {
        ConfigNode value = read_value(reader, arena_strdup(reader->arena, equals + 1 + strspn(equals + 1, " ")), where);
        config_assign(node, &value);
    }
    return node;
}
