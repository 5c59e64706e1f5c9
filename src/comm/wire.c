#include "comm/wire.h"

#include "comm/clock.h"

void wire_send(WireRequests *requests, int peer, int tag, const uint8_t *data, size_t bytes) {
    for (;;) {
        size_t piece = MIN(bytes, (size_t)WIRE_PIECE_BYTES);
        VEC_RESERVE(requests, 1);
        MPI_Isend(data, (int)piece, MPI_BYTE, peer, tag, MPI_COMM_WORLD, &requests->items[requests->count++]);
        if (piece < WIRE_PIECE_BYTES)
            return;
        data += piece;
        bytes -= piece;
    }
}

void wire_receive(int peer, int tag, Bytes *bytes) {
    for (int piece = WIRE_PIECE_BYTES; piece == WIRE_PIECE_BYTES;) {
        MPI_Status status;
        MPI_Probe(peer, tag, MPI_COMM_WORLD, &status);
        MPI_Get_count(&status, MPI_BYTE, &piece);
        MPI_Recv(bytes_extend(bytes, (size_t)piece), piece, MPI_BYTE, peer, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

void wire_await(MPI_Request *request) {
    double since = clock_seconds();
    for (int done = 0;; clock_doze(clock_seconds() - since)) {
        MPI_Test(request, &done, MPI_STATUS_IGNORE);
        if (done)
            return;
    }
}
