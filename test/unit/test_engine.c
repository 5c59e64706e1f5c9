// Random models, in which every message causes others, must see the same ordered history on any number of ranks.
#include "base/random.h"
#include "engine/engine.h"
#include "support/threads.h"
#include "support/unit.h"

enum { MOST_COMPONENTS = 12, MOST_RANKS = 5, SENDS = 150 };

typedef struct Component {
    Random random;
    uint64_t history; // a hash of all that it has seen
    uint64_t sent, received, misplaced, alarm;
    uint64_t last_time, last_source, last_number;
} Component;

typedef struct World {
    uint32_t count, first_stage_count;
    uint64_t window_ps, limit_ps, halt_after;
    bool has_requests, may_run_ahead; // with requests, the second stage only answers the first
    uint64_t last_windows[MOST_RANKS], overtaken[MOST_RANKS];
    int rank_of[MOST_COMPONENTS];
    Component components[MOST_COMPONENTS];
    EngineEnding endings[MOST_RANKS];
} World;

typedef struct Part {
    World *world;
    Engine engine;
    uint64_t latest_start;
} Part;

// Delays are mostly a few ties, and now and then several laps of the calendar.
static void send_some(Part *part, uint32_t index, uint64_t now) {
    World *world = part->world;
    Component *self = &world->components[index];
    for (uint64_t left = 1 + random_below(&self->random, 3); left && self->sent < SENDS; left--) {
        uint32_t target = (uint32_t)random_below(&self->random, world->count);
        bool is_direct = index < world->first_stage_count && target >= world->first_stage_count;
        uint64_t spread = random_below(&self->random, 20) ? 3 : world->window_ps * 3 * CALENDAR_LAP;
        uint64_t time = now + (is_direct ? 0 : world->window_ps) + random_below(&self->random, spread);
        engine_send(&part->engine, target, time, message_make(index, 7, 200, time << 16 | self->sent++));
    }
}

static void receive(Component *self, Message message, uint64_t time) {
    uint64_t source = message_source(message), number = message.payload & 0xFFFF;
    bool is_tie = self->received && time == self->last_time;
    self->misplaced += time != message.payload >> 16 || time < self->last_time || message_kind(message) != 7 ||
                       message_detail(message) != 200 || (is_tie && source < self->last_source) ||
                       (is_tie && source == self->last_source && number <= self->last_number);
    self->last_time = time;
    self->last_source = source;
    self->last_number = number;
    self->history = random_at(self->history ^ message.payload) + source;
    self->received++;
}

static uint64_t run(void *context, uint32_t index, uint64_t start, const Message *messages, size_t count) {
    Part *part = context;
    Component *self = &part->world->components[index];
    for (size_t i = 0; i < count; i++) {
        receive(self, messages[i], start + message_offset(messages[i]));
        send_some(part, index, self->last_time);
    }
    if (self->alarm < start + part->world->window_ps) {
        self->misplaced += self->alarm < start;
        send_some(part, index, self->alarm);
        self->alarm =
            self->sent < SENDS ? start + part->world->window_ps * (1 + random_below(&self->random, 200)) : ENGINE_NEVER;
    }
    if (index == 0 && self->received >= part->world->halt_after)
        engine_halt(&part->engine);
    return self->alarm;
}

// Of the first stage: wakes every few windows, and now and then makes a request. Of the second: answers.
static uint64_t request_or_answer(void *context, uint32_t index, uint64_t start, const Message *messages,
                                  size_t count) {
    Part *part = context;
    World *world = part->world;
    Component *self = &world->components[index];
    world->overtaken[part->engine.rank] += start < part->latest_start;
    part->latest_start = MAX(part->latest_start, start);
    for (size_t i = 0; i < count; i++) {
        receive(self, messages[i], start + message_offset(messages[i]));
        uint64_t time = self->last_time + world->window_ps + self->history % (2 * world->window_ps);
        if (index >= world->first_stage_count)
            engine_send(&part->engine, message_source(messages[i]), time,
                        message_make(index, 7, 200, time << 16 | self->sent++));
    }
    if (index >= world->first_stage_count)
        return ENGINE_NEVER;
    if (self->alarm >= start + world->window_ps)
        return self->alarm;
    self->history = random_at(self->history ^ start);
    if (self->history % 4 == 0) {
        uint32_t target = world->first_stage_count + self->history / 4 % (world->count - world->first_stage_count);
        engine_send(&part->engine, target, start, message_make(index, 7, 200, start << 16 | self->sent++));
    } else if (self->sent >= world->halt_after) {
        engine_halt(&part->engine);
    }
    self->alarm = self->sent < SENDS / 3 ? start + world->window_ps * (1 + self->history % 3) : ENGINE_NEVER;
    return self->alarm;
}

static bool awaits_nothing(void *context, uint32_t index) {
    const Component *self = &((Part *)context)->world->components[index];
    return self->sent == self->received;
}

static void export_nothing(void *context, Bytes *out) {
    (void)context;
    (void)out;
}

static bool import_nothing(void *context, const Bytes *in) {
    (void)context;
    (void)in;
    return false;
}

static void run_rank(Transport *transport, void *context) {
    World *world = context;
    Part part = {.world = world};
    EngineModel model = {.context = &part,
                         .component_count = world->count,
                         .first_stage_count = world->first_stage_count,
                         .rank_of = world->rank_of,
                         .window_ps = world->window_ps,
                         .run = world->has_requests ? request_or_answer : run,
                         .is_out_of_reach = world->may_run_ahead ? awaits_nothing : NULL,
                         .export_data = export_nothing,
                         .import_data = import_nothing};
    engine_init(&part.engine, &model, transport);
    world->endings[transport->rank] = engine_run(&part.engine, world->limit_ps);
    world->last_windows[transport->rank] = part.engine.window;
    engine_free(&part.engine);
}

static World make_world(uint64_t seed, int rank_count, uint64_t limit_windows, uint64_t halt_after) {
    Random random = {seed};
    World world = {.count = 2 + (uint32_t)random_below(&random, MOST_COMPONENTS - 1), .halt_after = halt_after};
    world.first_stage_count = 1 + (uint32_t)random_below(&random, world.count - 1);
    world.window_ps = 1 + random_below(&random, seed % 2 ? 8 : 200000);
    world.limit_ps = limit_windows ? limit_windows * world.window_ps : ENGINE_NEVER;
    for (uint32_t i = 0; i < world.count; i++) {
        world.components[i].random.state = random_next(&random);
        world.rank_of[i] = (int)random_below(&random, (uint64_t)rank_count);
    }
    return world;
}

static World simulate(uint64_t seed, int rank_count, uint64_t limit_windows, uint64_t halt_after) {
    World world = make_world(seed, rank_count, limit_windows, halt_after);
    threads_run(rank_count, run_rank, &world);
    return world;
}

static void check_on_any_ranks(uint64_t seed, uint64_t limit_windows, uint64_t halt_after, EngineEnding ending) {
    World alone = simulate(seed, 1, limit_windows, halt_after);
    int rank_count = 2 + (int)(seed % (MOST_RANKS - 1));
    World split = simulate(seed, rank_count, limit_windows, halt_after);
    uint64_t in_flight = 0;
    for (uint32_t i = 0; i < alone.count; i++) {
        CU_ASSERT_EQUAL(alone.components[i].misplaced, 0);
        CU_ASSERT_EQUAL(split.components[i].history, alone.components[i].history);
        in_flight += alone.components[i].sent - alone.components[i].received;
    }
    CU_ASSERT(ending != ENGINE_QUIET || in_flight == 0);
    CU_ASSERT_EQUAL(alone.endings[0], ending);
    for (int rank = 0; rank < rank_count; rank++)
        CU_ASSERT_EQUAL(split.endings[rank], ending);
}

static void every_message_arrives_once_and_in_order(void) {
    for (uint64_t seed = 0; seed < 24; seed++)
        check_on_any_ranks(seed, 0, UINT64_MAX, ENGINE_QUIET);
}

static void a_limit_ends_every_rank_alike(void) {
    for (uint64_t seed = 0; seed < 12; seed++)
        check_on_any_ranks(seed, 20, UINT64_MAX, ENGINE_PAST_LIMIT);
}

static void a_halt_ends_every_rank_alike(void) {
    for (uint64_t seed = 0; seed < 12; seed++)
        check_on_any_ranks(seed, 0, 30, ENGINE_HALTED);
}

static void check_running_ahead(uint64_t limit_windows, uint64_t halt_after, EngineEnding ending) {
    uint64_t overtaken[2] = {0};
    for (uint64_t seed = 0; seed < 2 * MOST_RANKS; seed++) {
        int rank_count = 1 + (int)(seed % MOST_RANKS);
        World in_step = make_world(seed, 1, limit_windows, halt_after);
        World ahead = make_world(seed, rank_count, limit_windows, halt_after);
        in_step.has_requests = ahead.has_requests = ahead.may_run_ahead = true;
        threads_run(1, run_rank, &in_step);
        threads_run(rank_count, run_rank, &ahead);
        for (uint32_t i = 0; ending != ENGINE_HALTED && i < ahead.count; i++)
            CU_ASSERT_EQUAL(ahead.components[i].history, in_step.components[i].history);
        for (int rank = 0; rank < rank_count; rank++) {
            CU_ASSERT_EQUAL(ahead.endings[rank], ending);
            CU_ASSERT(ending != ENGINE_HALTED || ahead.last_windows[rank] == in_step.last_windows[0]);
            overtaken[rank_count > 1] += ahead.overtaken[rank];
        }
    }
    CU_ASSERT(overtaken[0] > 0 && overtaken[1] > 0);
}

static void running_ahead_changes_nothing(void) {
    check_running_ahead(0, UINT64_MAX, ENGINE_QUIET);
    check_running_ahead(40, UINT64_MAX, ENGINE_PAST_LIMIT);
    check_running_ahead(0, 10, ENGINE_HALTED);
}

static void sorting_is_stable_at_every_size(void) {
    Random random = {1};
    for (size_t count = 0; count < 3000; count += 1 + count / 2) {
        uint64_t window_ps = 1 + random_below(&random, count % 2 ? 4 : 1 << 20);
        Message *messages = xcalloc(2 * count, sizeof *messages), *sorted = messages + count;
        for (size_t i = 0; i < count; i++) {
            messages[i] = message_make((uint32_t)random_below(&random, 3), 0, (uint32_t)random_below(&random, 256), i);
            messages[i].header |= random_below(&random, window_ps) << MESSAGE_TIME_SHIFT;
        }
        messages_sort(messages, count, window_ps, sorted);
        for (size_t i = 0; i < count; i++) {
            CU_ASSERT_EQUAL(sorted[i].header, messages[sorted[i].payload].header);
            uint64_t key = sorted[i].header >> MESSAGE_SOURCE_SHIFT,
                     before = i ? sorted[i - 1].header >> MESSAGE_SOURCE_SHIFT : 0;
            CU_ASSERT(!i || before < key || (before == key && sorted[i - 1].payload < sorted[i].payload));
        }
        free(messages);
    }
}

static void division_by_a_reciprocal_is_exact(void) {
    Random random = {2};
    for (int trial = 0; trial < 100000; trial++) {
        uint64_t divisor = 1 + random_below(&random, UINT64_C(1) << (1 + trial % 24));
        uint64_t multiple = random_below(&random, INT64_MAX / divisor) / divisor * divisor,
                 value = multiple - (multiple && trial % 2);
        CU_ASSERT_EQUAL(divisor_divide(divisor_of(divisor), value), value / divisor);
    }
}

UNIT_MAIN(UNIT(every_message_arrives_once_and_in_order), UNIT(a_limit_ends_every_rank_alike),
          UNIT(a_halt_ends_every_rank_alike), UNIT(running_ahead_changes_nothing),
          UNIT(sorting_is_stable_at_every_size), UNIT(division_by_a_reciprocal_is_exact))
