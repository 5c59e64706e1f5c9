// Any bytes give a module or a message. Any kernel of a module is refused with a message, or runs for a while.
#include "exec/device.h"
#include "support/lowering.h"

#include <assert.h>

enum { WARPS = 2, MOST_ISSUES = 100, MOST_BYTES = 1 << 16, MOST_PARAMETERS = 8 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Answers every wait at once.
static void run_warp(IsaSource *source, void *warp, Diag *diag) {
    for (uint64_t cycle = 0; cycle < MOST_ISSUES; cycle++) {
        IsaIssue issue;
        source->issue(source, warp, cycle, &issue);
        for (const IsaAction *action = issue.actions; action < issue.actions + issue.action_count; action++) {
            assert(action->kind < ACTION_MBARRIER_WAIT || action + 1 == issue.actions + issue.action_count);
            if (action->kind == ACTION_FAULT)
                source->describe_fault(source, warp, diag);
            if (action->kind >= ACTION_EXIT)
                return;
            if (action->flags & ACTION_WANTS_ANSWER)
                source->complete(source, warp, 1);
        }
        if (source->commit_values)
            source->commit_values(source, NULL);
    }
}

static void run_cta(IsaSource *source, Diag *diag) {
    IsaWarp warps[WARPS];
    source->begin(source, &(IsaResidency){1, 1, (const int[]){0}, 0, 1, 500});
    source->start_cta(source, &(IsaPlace){.cluster_sms = (const uint16_t[]){0}}, warps);
    for (int i = 0; i < WARPS; i++)
        run_warp(source, warps[i].state, diag);
}

// A parameter of 8 bytes gets the one buffer, and any other a small number.
static void run(const LowerProgram *program, bool all_values, Diag *diag) {
    DeviceBinding bindings[MOST_PARAMETERS];
    DeviceField fields[MOST_PARAMETERS];
    uint32_t binding_count = 0, field_count = MIN(program->parameter_count, MOST_PARAMETERS);
    for (uint32_t i = 0; i < field_count; i++) {
        uint32_t bytes = program->parameters[i].bytes;
        fields[i] = (DeviceField){bytes == 8 ? FIELD_ADDRESS : FIELD_BITS, i, .bytes = MIN(bytes, 8), .bits = 40};
        if (bytes == 8)
            bindings[binding_count++] = (DeviceBinding){.parameter = i};
    }
    Transport transport = {.size = 1};
    Device *device = device_create(&transport, (DeviceOptions){.all_values = all_values});
    device_add_buffer(device, &(DeviceBuffer){"x", .type = DEVICE_U8, .count = MOST_BYTES});
    device_add_site(device, program, bindings, binding_count);
    if (device_prepare(device, diag)) {
        IsaSource *source = device_launch(device, &(DeviceLaunch){.grid = {1, 1, 1},
                                                                  .block = {WARPS * ISA_LANES - 8, 1, 1},
                                                                  .cluster = {1, 1, 1},
                                                                  .dynamic_shared_bytes = MOST_BYTES,
                                                                  .fields = fields,
                                                                  .field_count = field_count});
        run_cta(source, diag);
        device_end_launch(device, source);
    }
    device_destroy(device);
}

static void try_kernel(const PtxModule *module, const PtxFunction *kernel, size_t variant) {
    Diag diag = {0};
    IsaMachine machine = lowering_machine();
    LowerOptions options = {.register_cap = variant & 2 ? 16 : 0, .registers_per_sm = 1 << 16};
    LowerProgram *program = lower_kernel(module, kernel, &machine, &options, &diag);
    assert(!program == (diag.count > 0));
    assert(!program || ptx_find_kernel(module, kernel->name, (Location){0}, &diag) == kernel);
    if (program && MAX(program->dynamic_shared_offset, program->local_bytes) <= MOST_BYTES)
        run(program, variant & 1, &diag);
    lower_free(program);
    diag_free(&diag);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Diag diag = {0};
    PtxModule *module = ptx_parse("fuzz.ptx", (const char *)data, size, &diag);
    assert(diag.count == !module);
    for (uint32_t i = 0; module && i < module->function_count; i++)
        if (module->functions[i].is_entry)
            try_kernel(module, &module->functions[i], size);
    ptx_free(module);
    diag_free(&diag);
    return 0;
}
