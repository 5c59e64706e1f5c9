#include "base/transport.h"

Bytes *transport_gather(Transport *transport, const void *data, size_t bytes) {
    Bytes *in = xcalloc((size_t)transport->size, sizeof *in);
    bytes_append(&in[transport->rank], data, bytes);
    if (transport->size > 1) {
        Bytes *out = xmalloc((size_t)transport->size * sizeof *out);
        for (int peer = 0; peer < transport->size; peer++)
            out[peer] = in[transport->rank];
        transport->exchange(transport, out, in, NULL);
        free(out);
    }
    return in;
}

void transport_free_all(const Transport *transport, Bytes *arrays) {
    for (int peer = 0; peer < transport->size; peer++)
        VEC_FREE(&arrays[peer]);
    free(arrays);
}

void transport_sum(Transport *transport, uint64_t *values, size_t count) {
    if (transport->size == 1)
        return;
    Bytes *all = transport_gather(transport, values, count * sizeof *values);
    for (int peer = 0; peer < transport->size; peer++)
        for (size_t i = 0; i < count && peer != transport->rank; i++)
            values[i] += ((const uint64_t *)all[peer].items)[i];
    transport_free_all(transport, all);
}
