// Writes a study as a config in which nothing is left to a default.
#include "sweep/study/parts.h"

static ConfigNode setting_node(Arena *arena, const Key *key, const Setting *setting) {
    if (setting->expr)
        return (ConfigNode){CONFIG_TEXT, .value = cell_text(setting->expr->text)};
    return config_key_node(arena, key, setting->value);
}

static bool is_axis(const Study *study, const char *path) {
    VEC_EACH (axis, &study->axes)
        if (strcmp(axis->name, path) == 0)
            return true;
    return false;
}

// With several presets in the study, no one of them can be written into `gpu` without overriding the others.
static void write_presets(const Study *study, Arena *arena, Text *text) {
    KeyTable table = study->presets.keys;
    VEC_EACH (preset, &study->presets.loaded) {
        text_printf(text, "\n# The preset %s:\n", (*preset)->name);
        for (size_t i = 0; i < table.count; i++) {
            ConfigNode value = setting_node(arena, &table.keys[i], &(*preset)->settings[i]);
            text_printf(text, "#   %s = ", table.keys[i].name);
            config_write_value(text, &value);
            text_printf(text, ";\n");
        }
    }
}

void study_write(Study *study, Text *text) {
    Arena arena = {0};
    ConfigNode *root = config_copy(&arena, study->file.root);
    bool sweeps_preset = is_axis(study, "gpu.preset");
    Values values;
    values_start(&values, &study->parts[0].variables, (Assignments){0});
    for (uint32_t i = 0; i < values.variables->all.count; i++) {
        const Variable *variable = &values.variables->all.items[i];
        const Setting *setting = values_setting(&values, i);
        bool is_wanted = variable->kind == VARIABLE_OPTION || (variable->kind == VARIABLE_GPU && !sweeps_preset);
        if (is_wanted && setting_is_given(setting) && (setting->value.type != CELL_TEXT || *setting->value.text)) {
            ConfigNode value = setting_node(&arena, variable->key, setting);
            config_put(&arena, root, variable->path, &value);
        }
    }
    values_free(&values);
    config_write_group(text, root);
    if (sweeps_preset)
        write_presets(study, &arena, text);
    arena_free(&arena);
}
