// The first contents of a buffer.
#pragma once

#include "exec/device.h"

// Writes the elements of a buffer whose fill is not FILL_ZERO or FILL_FILE.
void fill_elements(const DeviceBuffer *buffer, uint8_t *data);

// Writes `count` copies of the low `bytes` of `bits`.
void fill_repeat(uint8_t *data, uint64_t count, uint32_t bytes, uint64_t bits);
