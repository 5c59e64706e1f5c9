#include "sweep/study/space.h"

#include "sweep/study/keys.h"

#include <math.h>

enum { MAX_FACTOR_STEPS = 10000 };

typedef struct SpaceReading {
    VariableVisitor visitor;
    const Variables *variables;
    ConfigReader *reader;
    VEC(SpaceAxis) axes;
} SpaceReading;

static const ConfigField variants_field = {"variants", SHAPE_LIST, false, "Alternatives"};
static const ConfigForm variants_form = {"a sweep", &variants_field, 1};

static bool too_many(ConfigReader *reader, Location where) {
    return config_fail(reader, where, "the sweep has more than 2^62 points; use fewer values or coarser ranges");
}

// A value that is listed twice counts once.
static void read_list(SpaceReading *reading, const ConfigNode *node, SpaceAxis *axis) {
    bool is_list = node->kind == CONFIG_LIST;
    Setting *values = ARENA_NEW(reading->reader->arena, Setting, is_list ? node->count : 1);
    Map seen = {0};
    for (const ConfigNode *entry = is_list ? node->first : node; entry; entry = is_list ? entry->next : NULL) {
        if (entry->kind == CONFIG_LIST || entry->kind == CONFIG_GROUP)
            config_fail(reading->reader, entry->where,
                        "an axis lists single values; for several keys at once use `variants`");
        Setting setting = variables_read(reading->variables, reading->reader, axis->variable, entry);
        const char *text = setting.expr ? setting.expr->text : expr_show_value(reading->reader->arena, setting.value);
        if (*map_insert(&seen, text, strlen(text), (int64_t)axis->count) == (int64_t)axis->count)
            values[axis->count++] = setting;
    }
    map_free(&seen);
    axis->values = values;
    if (!axis->count)
        config_fail(reading->reader, node->where, "the axis `%s` has no values; add some, or remove it", node->name);
}

static Cell range_part(ConfigReader *reader, const ConfigNode *range, const char *name) {
    Cell value = cell_integer(1);
    const Expr *expr = config_expr(reader, config_child(range, name));
    if (expr && !reader->failed && !expr_number(expr, NULL, name, &value, reader->diag))
        reader->failed = true;
    return value;
}

static void read_steps(ConfigReader *reader, Cell last, SpaceAxis *axis) {
    double steps = (cell_number(last) - cell_number(axis->first)) / cell_number(axis->step);
    if (!(steps >= 0) || cell_number(axis->step) == 0) {
        config_fail(reader, axis->where, "this range never gets from `from` to `to`; change its step");
    } else if (steps >= (double)SPACE_MAX_POINTS) {
        too_many(reader, axis->where);
    } else if (axis->first.type == CELL_INTEGER && axis->step.type == CELL_INTEGER && last.type == CELL_INTEGER) {
        __int128 span = (__int128)last.integer - axis->first.integer;
        axis->count = (uint64_t)MAX(span / axis->step.integer, 0) + 1;
    } else {
        axis->count = (uint64_t)floor(steps + 1e-9) + 1;
    }
}

static void read_factors(ConfigReader *reader, Cell last, Cell factor, SpaceAxis *axis) {
    double first = cell_number(axis->first), times = cell_number(factor);
    double steps = floor(log(cell_number(last) / first) / log(times) + 1e-9);
    if (!(first > 0 && times > 1 && steps >= 0 && steps < MAX_FACTOR_STEPS)) {
        config_fail(reader, axis->where, "`times` needs 0 < from <= to, a factor above 1, and at most %d values",
                    MAX_FACTOR_STEPS);
        return;
    }
    axis->count = (uint64_t)steps + 1;
    Setting *values = ARENA_NEW(reader->arena, Setting, axis->count);
    Cell value = axis->first;
    for (uint64_t i = 0; i < axis->count; i++) {
        values[i] = (Setting){.value = value, .where = axis->where};
        int64_t product;
        bool is_exact = value.type == CELL_INTEGER && factor.type == CELL_INTEGER &&
                        !__builtin_mul_overflow(value.integer, factor.integer, &product);
        value = is_exact ? cell_integer(product) : cell_real(cell_number(value) * times);
    }
    axis->values = values;
}

static void read_range(SpaceReading *reading, const ConfigNode *node, SpaceAxis *axis) {
    ConfigReader *reader = reading->reader;
    if (!config_check(reader, node, study_range_form()))
        return;
    axis->first = range_part(reader, node, "from");
    axis->step = range_part(reader, node, "step");
    Cell last = range_part(reader, node, "to"), factor = range_part(reader, node, "times");
    if (config_child(node, "times") && config_child(node, "step"))
        config_fail(reader, node->where, "this range has both `step` and `times`; keep one");
    if (reader->failed)
        return;
    if (config_child(node, "times"))
        read_factors(reader, last, factor, axis);
    else
        read_steps(reader, last, axis);
    // A key takes every value of a range if it takes the first two and the last.
    const uint64_t samples[] = {0, MIN(1, axis->count - 1), axis->count - 1};
    for (size_t i = 0; i < COUNT_OF(samples) && !reader->failed; i++) {
        ConfigNode sample = {CONFIG_NUMBER, .where = node->where, .value = space_axis_setting(axis, samples[i]).value};
        variables_read(reading->variables, reader, axis->variable, &sample);
    }
}

static void read_axis(VariableVisitor *visitor, uint32_t variable, const ConfigNode *node) {
    SpaceReading *reading = (SpaceReading *)visitor;
    SpaceAxis axis = {.where = node->where, .variable = variable};
    if (node->kind == CONFIG_GROUP)
        read_range(reading, node, &axis);
    else
        read_list(reading, node, &axis);
    VEC_EACH (earlier, &reading->axes) {
        if (!earlier->variants && earlier->variable == variable) {
            *earlier = axis;
            return;
        }
    }
    VEC_PUSH(&reading->axes, axis);
}

static void read_variants(SpaceReading *reading, const ConfigNode *list) {
    ConfigReader *reader = reading->reader;
    if (!config_check_shape(reader, list, "variants", SHAPE_LIST))
        return;
    Space *variants = ARENA_NEW(reader->arena, Space, list->count);
    uint64_t *starts = ARENA_NEW(reader->arena, uint64_t, list->count);
    SpaceAxis axis = {.where = list->where, .variants = variants, .variant_starts = starts};
    CONFIG_EACH (variant, list) {
        if (reader->failed || !config_check_shape(reader, variant, "a variant", SHAPE_GROUP))
            return;
        starts[axis.variant_count] = axis.count;
        variants[axis.variant_count] = space_read(reading->variables, reader, variant, NULL);
        axis.count += variants[axis.variant_count++].count;
        if (axis.count > SPACE_MAX_POINTS)
            too_many(reader, list->where);
    }
    if (!list->count)
        config_fail(reader, list->where, "`variants` is empty; add some, or remove it");
    VEC_PUSH(&reading->axes, axis);
}

static void read_sweep(SpaceReading *reading, const ConfigNode *sweep) {
    variables_visit(reading->variables, reading->reader, sweep, &reading->visitor);
    if (config_child(sweep, "variants"))
        read_variants(reading, config_child(sweep, "variants"));
}

Space space_read(const Variables *variables, ConfigReader *reader, const ConfigNode *shared, const ConfigNode *own) {
    SpaceReading reading = {.visitor = {read_axis, &variants_form}, .variables = variables, .reader = reader};
    read_sweep(&reading, shared);
    read_sweep(&reading, own);
    Space space = {arena_copy(reader->arena, reading.axes.items, reading.axes.count * sizeof(SpaceAxis)),
                   reading.axes.count, 1};
    VEC_EACH (axis, &reading.axes)
        if (__builtin_mul_overflow(space.count, axis->count, &space.count) || space.count > SPACE_MAX_POINTS)
            too_many(reader, axis->where);
    VEC_FREE(&reading.axes);
    return space;
}

Setting space_axis_setting(const SpaceAxis *axis, uint64_t step) {
    if (axis->values)
        return axis->values[step];
    Cell value = cell_real(cell_number(axis->first) + (double)step * cell_number(axis->step));
    if (axis->first.type == CELL_INTEGER && axis->step.type == CELL_INTEGER)
        value = cell_integer((int64_t)((uint64_t)axis->first.integer + step * (uint64_t)axis->step.integer));
    return (Setting){.value = value, .where = axis->where};
}

bool space_axis_is_numeric(const SpaceAxis *axis) {
    for (uint64_t i = 0; axis->values && i < axis->count; i++)
        if (axis->values[i].expr || axis->values[i].value.type == CELL_TEXT)
            return false;
    return !axis->variants;
}

static void assign_variant(const SpaceAxis *axis, uint64_t step, Assignments *assignments) {
    size_t low = 0;
    for (size_t high = axis->variant_count; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(axis->variant_starts[middle] <= step ? &low : &high) = middle;
    }
    space_assign(&axis->variants[low], step - axis->variant_starts[low], assignments);
}

void space_assign(const Space *space, uint64_t index, Assignments *assignments) {
    uint64_t stride = space->count;
    for (const SpaceAxis *axis = space->axes; axis < space->axes + space->axis_count; axis++) {
        stride /= axis->count;
        uint64_t step = index / stride % axis->count;
        if (axis->variants)
            assign_variant(axis, step, assignments);
        else
            VEC_PUSH(assignments, (Assignment){axis->variable, space_axis_setting(axis, step)});
    }
}
