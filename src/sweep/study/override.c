// Applies --set, which wins over every place where the config gives that key.
#include "config/override.h"
#include "sweep/study/parts.h"

typedef struct Pin {
    Arena *arena;
    const ConfigNode *root, *value;
    const char *path;
} Pin;

static void visit_sweep(ConfigNode *sweep, StudyGroupVisit *visit, void *context) {
    if (!sweep || sweep->kind != CONFIG_GROUP)
        return;
    visit(context, sweep, true);
    CONFIG_EACH (variant, config_child(sweep, "variants"))
        visit_sweep(variant, visit, context);
}

static void visit_owner(ConfigNode *owner, StudyGroupVisit *visit, void *context) {
    visit(context, owner, false);
    visit_sweep(config_child(owner, "sweep"), visit, context);
}

void study_visit_groups(ConfigNode *root, ConfigNode *workload, StudyGroupVisit *visit, void *context) {
    visit_owner(root, visit, context);
    if (config_child(root, "baseline"))
        visit(context, config_child(root, "baseline"), false);
    if (workload) {
        visit_owner(workload, visit, context);
        return;
    }
    CONFIG_EACH (each, config_child(root, "workloads"))
        visit_owner(each, visit, context);
}

static void expand_gpu(void *arena, ConfigNode *group, bool is_sweep) {
    (void)is_sweep;
    variables_expand_gpu(arena, group);
}

// The baseline keeps its value, since it is what the others are compared with.
static void pin_in_group(void *context, ConfigNode *group, bool is_sweep) {
    const Pin *pin = context;
    bool is_param = strncmp(pin->path, "params.", strlen("params.")) == 0;
    if (group == pin->root || group == config_child(pin->root, "baseline") || !(is_sweep || is_param))
        return;
    ConfigNode *node = group;
    for (char *rest = arena_strdup(pin->arena, pin->path), *part; (part = strsep(&rest, "."));)
        node = config_child(node, part);
    if (node)
        config_assign(node, pin->value);
}

void study_apply_overrides(Study *study, ConfigReader *reader, const char *const *overrides, size_t count) {
    ConfigNode *root = study->file.root;
    study_visit_groups(root, NULL, expand_gpu, &study->arena);
    for (size_t i = 0; i < count && !reader->failed; i++) {
        Pin pin = {.arena = &study->arena, .root = root};
        pin.value = config_override(reader, root, overrides[i], &pin.path);
        study_visit_groups(root, NULL, expand_gpu, &study->arena);
        if (pin.value && strcmp(pin.path, "gpu") == 0) {
            pin.path = "gpu.preset";
            pin.value = config_child(pin.value, "preset");
        }
        if (pin.value && pin.value->kind != CONFIG_GROUP)
            study_visit_groups(root, NULL, pin_in_group, &pin);
    }
}
