// What the units of an SM offer the schedulers and each other, by the file that holds each.
#pragma once

#include "gpu/sm/warp.h"

// cta.c
void cta_start(Sm *sm, uint32_t slot, uint64_t number, Cycle time); // or queues it for the slot's agent
void cta_exit_warp(Step *step);
void cta_retire_warp(Sm *sm, Warp *warp);

// load_store.c and shared.c
void load_store_global(Step *step);
void load_store_local(Step *step);
void load_store_atomic(Step *step);
void load_store_prefetch(Step *step);
void load_store_fence(Step *step);
void shared_access(Step *step);
void shared_shuffle(Step *step);
void shared_atomic(Step *step);
void shared_constant_load(Step *step);

// groups.c
uint32_t segment_new(Sm *sm, SegmentKind kind);
uint32_t group_open_segment(Step *step, IsaGroup group);
void group_commit(Step *step);
void group_arrive_after_copies(Step *step);
void group_wait(Step *step);
void group_segment_done(Sm *sm, uint32_t index);
void group_abandon(Sm *sm, uint32_t warp);
void group_warpgroup_mma(Step *step);

// tma.c
void tma_copy(Step *step);
void tma_signal(Sm *sm, const Segment *segment);

// barrier.c
uint32_t barrier_expected_warps(const Cta *cta, const Barrier *barrier);
void barrier_arrive(Step *step);
void barrier_after_exit(Sm *sm, Cta *cta, Cycle time);

// mbarrier.c
typedef struct MbarrierChange {
    uint32_t offset, arrivals;
    int32_t bytes;
    bool drops;
} MbarrierChange;
Mbarrier *mbarrier_find(const Cta *cta, uint32_t offset);
Mbarrier *mbarrier_expected_by(Step *step); // NULL after a fault if the action's mbarrier does not exist
void mbarrier_act(Step *step);
void mbarrier_change(Sm *sm, Cta *cta, MbarrierChange change, Cycle time);
void mbarrier_end_nap(Sm *sm, Warp *warp);

// cluster.c
void cluster_join(Sm *sm, Cta *cta);
void cluster_arrive(Step *step);
void cluster_wait(Step *step);
void cluster_after_exit(Step *step, Cta *cta);
void cluster_access(Step *step);
uint64_t cluster_transfer(Sm *sm, uint64_t time, uint32_t bytes); // returns when the bytes have left
void cluster_change_mbarrier(Sm *sm, Cta *cta, uint32_t rank, MbarrierChange change, Cycle time);
void cluster_receive(Sm *sm, Message message, uint64_t time);

// deadlock.c
void warp_describe(const Sm *sm, uint32_t id, Text *text);
