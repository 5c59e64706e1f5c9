#include "exec/runtime.h"

const RuntimeFunction *runtime_function(const PtxModule *module, const PtxInstruction *call) {
    static const RuntimeFunction FUNCTIONS[] = {{"vprintf", 2, print_formatted},
                                                {"__assertfail", 5, print_assertion},
                                                {"malloc", 1, heap_allocate},
                                                {"free", 1, heap_release}};
    const PtxOperand *callee = ptx_group(call, 1);
    for (size_t i = 0; callee->kind == PTX_OPERAND_FUNCTION && i < COUNT_OF(FUNCTIONS); i++)
        if (strcmp(module->functions[callee->index].name, FUNCTIONS[i].name) == 0)
            return &FUNCTIONS[i];
    return NULL;
}
