/*
 * The direct algorithms for large reductions, written down as a list of steps.
 *
 * They have as few rounds as they can, since on a device each round ends in a wait: a rank
 * exchanges pieces with up to seven peers at once, and combines them in one step. A plan follows
 * from the arguments that all ranks share, and never from where a buffer lies, so ranks may mix
 * host and device memory.
 *
 * Included by coll_cuda_module.c.
 */

#include "opal/mca/accelerator/accelerator_compute.h"

/* Longer messages go in segments, which bounds the scratch. */
#define SEGMENT_BYTES ((size_t) 256 << 20)
/* Two ranks swap all their data up to this size. That saves a round, and reads more memory. */
#define SWAP_MAX_BYTES ((size_t) 128 << 20)
/* Pieces start at a multiple of this many bytes, and so of every predefined type's size. */
#define PIECE_ALIGNMENT 256
#define MOST_LEVELS     32
/* Host pieces of this size arrive one by one: ranks that read one process at once slow each other. */
#define PACE_MIN_BYTES ((size_t) 1 << 20)

typedef enum { AREA_INPUT, AREA_OUTPUT, AREA_SCRATCH, AREA_COUNT } area_t;

typedef struct {
    area_t area;
    ptrdiff_t offset;
} place_t;

typedef struct {
    size_t start, size;
} range_t;

typedef struct {
    /* STEP_PACE waits for the last message alone, and only in host memory. */
    enum { STEP_SEND, STEP_RECV, STEP_PACE, STEP_WAIT, STEP_COMBINE } kind;
    place_t place; /* of the message, or of the result */
    size_t size;
    int peer;
    int operand_count; /* one operand is a copy */
    place_t operands[OPAL_REDUCTION_MAX_OPERANDS];
} step_t;

typedef struct {
    int rank, ranks;
    bool in_place; /* the input is in the output's buffer */
    bool failed;
    size_t sizes[AREA_COUNT];
    step_t *steps;
    size_t count, room;
    int pending, most_pending; /* messages between two waits */
} plan_t;

/* The ranks that differ from this one in one digit, when ranks are written in a mixed radix. */
typedef struct {
    int members, stride, digit;
    range_t range; /* what they share out among themselves */
} group_t;

static const place_t INPUT = {AREA_INPUT, 0}, OUTPUT = {AREA_OUTPUT, 0},
                     SCRATCH = {AREA_SCRATCH, 0};

static inline place_t at(place_t base, size_t offset)
{
    return (place_t){base.area, base.offset + (ptrdiff_t) offset};
}

static inline size_t piece_size(size_t total, size_t pieces)
{
    const size_t blocks = (total + PIECE_ALIGNMENT - 1) / PIECE_ALIGNMENT;

    return (blocks + pieces - 1) / pieces * PIECE_ALIGNMENT;
}

/* The part of a range that starts `skip` bytes into it, and has at most `most` bytes. */
static inline range_t part_of(range_t whole, size_t skip, size_t most)
{
    const size_t left = skip < whole.size ? whole.size - skip : 0;

    return (range_t){whole.start + skip, left < most ? left : most};
}

static inline range_t piece_of(range_t whole, size_t pieces, size_t index)
{
    const size_t each = piece_size(whole.size, pieces);

    return part_of(whole, index * each, each);
}

static inline size_t segments_in(size_t size)
{
    return (size + SEGMENT_BYTES - 1) / SEGMENT_BYTES;
}

static void plan_add(plan_t *plan, step_t step)
{
    if (STEP_WAIT != step.kind && 0 == step.size) {
        return;
    }
    if (plan->count == plan->room) {
        step_t *steps = realloc(plan->steps, (2 * plan->room + 16) * sizeof(step_t));

        if (NULL == steps) {
            plan->failed = true;
            return;
        }
        plan->steps = steps;
        plan->room = 2 * plan->room + 16;
    }
    plan->steps[plan->count++] = step;

    if (AREA_SCRATCH == step.place.area
        && plan->sizes[AREA_SCRATCH] < step.place.offset + step.size) {
        plan->sizes[AREA_SCRATCH] = step.place.offset + step.size;
    }
    if (STEP_WAIT == step.kind) {
        plan->pending = 0;
    } else if (STEP_COMBINE != step.kind && plan->most_pending < ++plan->pending) {
        plan->most_pending = plan->pending;
    }
}

static void plan_send(plan_t *plan, place_t from, size_t size, int peer)
{
    plan_add(plan, (step_t){STEP_SEND, from, size, peer});
}

static void plan_recv(plan_t *plan, place_t to, size_t size, int peer)
{
    plan_add(plan, (step_t){STEP_RECV, to, size, peer});
}

static void plan_wait(plan_t *plan)
{
    plan_add(plan, (step_t){STEP_WAIT});
}

static void plan_copy(plan_t *plan, place_t to, place_t from, size_t size)
{
    plan_add(plan, (step_t){STEP_COMBINE, to, size, .operand_count = 1, .operands = {from}});
}

static void plan_combine_two(plan_t *plan, place_t to, place_t left, place_t right, size_t size)
{
    plan_add(plan, (step_t){STEP_COMBINE, to, size, .operand_count = 2, .operands = {left, right}});
}

/* Combines this rank's piece with those that arrived at the start of the scratch, `slot` apart. */
static void plan_combine_slots(plan_t *plan, place_t to, place_t own, int slots, size_t slot,
                               size_t size)
{
    for (int used = 0; used < slots; own = to) {
        step_t step = {STEP_COMBINE, to, size, .operand_count = 1, .operands = {own}};

        while (used < slots && step.operand_count < OPAL_REDUCTION_MAX_OPERANDS) {
            step.operands[step.operand_count++] = at(SCRATCH, slot * used++);
        }
        plan_add(plan, step);
    }
}

/* Where a whole segment can arrive while the input is still needed. */
static place_t landing_for(const plan_t *plan, range_t segment)
{
    return plan->in_place ? SCRATCH : at(OUTPUT, segment.start);
}

/* The largest factor that one step can combine, or else the smallest that there is. */
static int next_radix(int ranks)
{
    int radix = OPAL_REDUCTION_MAX_OPERANDS;

    while (0 != ranks % radix) {
        radix--;
    }
    if (1 < radix) {
        return radix;
    }
    for (radix = OPAL_REDUCTION_MAX_OPERANDS + 1; 0 != ranks % radix; radix++) {
    }
    return radix;
}

static inline int member_rank(const plan_t *plan, const group_t *group, int digit)
{
    return plan->rank + (digit - group->digit) * group->stride;
}

static inline range_t member_range(const group_t *group, int digit)
{
    return piece_of(group->range, group->members, digit);
}

/* Neighbours come first, so the most data moves inside a node. Returns the number of levels. */
static int find_groups(const plan_t *plan, range_t range, group_t *groups)
{
    int levels = 0;

    for (int stride = 1; stride < plan->ranks; levels++) {
        const int members = next_radix(plan->ranks / stride);

        groups[levels] = (group_t){members, stride, plan->rank / stride % members, range};
        range = member_range(&groups[levels], groups[levels].digit);
        stride *= members;
    }
    return levels;
}

/* Each member ends with the group's result for its own piece. */
static void plan_scatter_level(plan_t *plan, const group_t *group, place_t from, place_t to)
{
    const size_t slot = piece_size(group->range.size, group->members);
    const range_t own = member_range(group, group->digit);

    for (int i = 1; i < group->members; i++) {
        const int digit = (group->digit + i) % group->members;
        const range_t theirs = member_range(group, digit);

        plan_send(plan, at(from, theirs.start), theirs.size, member_rank(plan, group, digit));
    }
    for (int i = 1; i < group->members; i++) {
        const int digit = (group->digit + group->members - i) % group->members;

        plan_recv(plan, at(SCRATCH, slot * (i - 1)), own.size, member_rank(plan, group, digit));
        if (PACE_MIN_BYTES <= own.size) {
            plan_add(plan, (step_t){STEP_PACE, .size = own.size});
        }
    }
    plan_wait(plan);
    plan_combine_slots(plan, at(to, own.start), at(from, own.start), group->members - 1, slot,
                       own.size);
}

#define EVERY_RANK (-1)

/* The pieces go to every member, or to the one on the way to the root. False if not this rank. */
static bool plan_gather_level(plan_t *plan, const group_t *group, place_t results, int root)
{
    const int collector = root / group->stride % group->members;
    const bool collects = EVERY_RANK == root || group->digit == collector;
    const range_t own = member_range(group, group->digit);

    for (int i = 1; i < group->members && collects; i++) {
        const int digit = (group->digit + group->members - i) % group->members;
        const range_t theirs = member_range(group, digit);

        plan_recv(plan, at(results, theirs.start), theirs.size, member_rank(plan, group, digit));
    }
    for (int i = 1; i < group->members; i++) {
        const int digit = (group->digit + i) % group->members;

        if (EVERY_RANK == root || digit == collector) {
            plan_send(plan, at(results, own.start), own.size, member_rank(plan, group, digit));
        }
    }
    plan_wait(plan);
    return collects;
}

static void plan_reduce_segment(plan_t *plan, range_t segment, int root)
{
    group_t groups[MOST_LEVELS];
    const int levels = find_groups(plan, segment, groups);
    place_t results = OUTPUT;
    int level;

    if (0 == plan->sizes[AREA_OUTPUT]) {
        /* A rank with no output keeps its first piece in the scratch, after any level's slots. */
        size_t slots = 0;

        for (const group_t *group = groups; group < groups + levels; group++) {
            const size_t these = (group->members - 1) * piece_size(group->range.size, group->members);

            slots = slots < these ? these : slots;
        }
        results = at(SCRATCH, slots - member_range(groups, groups->digit).start);
    }
    for (level = 0; level < levels; level++) {
        plan_scatter_level(plan, &groups[level], 0 == level ? INPUT : results, results);
    }
    while (0 < level-- && plan_gather_level(plan, &groups[level], results, root)) {
    }
}

/* Both ranks combine in the same order, so they get the same bits. */
static void plan_swap(plan_t *plan, range_t all, int root)
{
    const place_t theirs = landing_for(plan, all);
    const int peer = 1 - plan->rank;

    if (root != peer) {
        plan_recv(plan, theirs, all.size, peer);
    }
    if (root != plan->rank) {
        plan_send(plan, INPUT, all.size, peer);
    }
    plan_wait(plan);
    if (root != peer) {
        plan_combine_two(plan, OUTPUT, 0 == peer ? theirs : INPUT, 0 == peer ? INPUT : theirs,
                         all.size);
    }
}

/* MPI_Reduce, or MPI_Allreduce if the root is EVERY_RANK. */
static void plan_reduce(plan_t *plan, size_t size, int root)
{
    const range_t all = {0, size};
    /* A rank with an output needs scratch only for the pieces of the others. */
    const size_t segments = segments_in(EVERY_RANK == root ? size - size / next_radix(plan->ranks)
                                                           : size);

    plan->sizes[AREA_INPUT] = size;
    plan->sizes[AREA_OUTPUT] = EVERY_RANK == root || plan->rank == root ? size : 0;
    if (2 == plan->ranks && size <= SWAP_MAX_BYTES) {
        plan_swap(plan, all, root);
        return;
    }
    for (size_t i = 0; i < segments; i++) {
        plan_reduce_segment(plan, piece_of(all, segments, i), root);
    }
}

/* Every rank sends each other rank its block. A segment is the same part of every block. */
static void plan_reduce_scatter(plan_t *plan, const range_t *blocks)
{
    const int ranks = plan->ranks;
    size_t longest = 0, slot;

    for (int rank = 0; rank < ranks; rank++) {
        longest = longest < blocks[rank].size ? blocks[rank].size : longest;
    }
    slot = piece_size(longest, segments_in(longest * (ranks - 1)));
    plan->sizes[AREA_INPUT] = blocks[ranks - 1].start + blocks[ranks - 1].size;
    plan->sizes[AREA_OUTPUT] = blocks[plan->rank].size;

    for (size_t done = 0; done < longest; done += slot) {
        const range_t own = part_of(blocks[plan->rank], done, slot);
        const size_t own_slot = piece_size(own.size, 1);
        /* In place, the result may land on a part of the input that it is made from. */
        const bool overlaps = plan->in_place && done < own.start && own.start < done + own.size;

        for (int i = 1; i < ranks; i++) {
            plan_recv(plan, at(SCRATCH, own_slot * (i - 1)), own.size,
                      (plan->rank + ranks - i) % ranks);
        }
        for (int i = 1; i < ranks; i++) {
            const range_t theirs = part_of(blocks[(plan->rank + i) % ranks], done, slot);

            plan_send(plan, at(INPUT, theirs.start), theirs.size, (plan->rank + i) % ranks);
        }
        plan_wait(plan);
        plan_combine_slots(plan, overlaps ? SCRATCH : at(OUTPUT, done), at(INPUT, own.start),
                           ranks - 1, own_slot, own.size);
        if (overlaps) {
            plan_copy(plan, at(OUTPUT, done), SCRATCH, own.size);
        }
    }
}

/* Recursive doubling among the ranks from `first` on, each of which starts with `partial`. */
static void plan_doubling(plan_t *plan, range_t segment, int first, place_t partial)
{
    const place_t result = at(OUTPUT, segment.start);

    for (int distance = 1; distance < plan->ranks - first; distance *= 2) {
        const bool receives = first <= plan->rank - distance;
        const place_t theirs = AREA_INPUT == partial.area ? landing_for(plan, segment) : SCRATCH;

        if (receives) {
            plan_recv(plan, theirs, segment.size, plan->rank - distance);
        }
        if (plan->rank + distance < plan->ranks) {
            plan_send(plan, partial, segment.size, plan->rank + distance);
        }
        plan_wait(plan);
        if (receives) {
            plan_combine_two(plan, result, theirs, partial, segment.size);
            partial = result;
        }
    }
    if (AREA_INPUT == partial.area && !plan->in_place) {
        plan_copy(plan, result, partial, segment.size);
    }
}

/* An exclusive scan is an inclusive one of the inputs, each moved up by one rank. */
static void plan_exscan_segment(plan_t *plan, range_t segment)
{
    const place_t theirs = landing_for(plan, segment), result = at(OUTPUT, segment.start);

    if (0 < plan->rank) {
        plan_recv(plan, theirs, segment.size, plan->rank - 1);
    }
    if (plan->rank + 1 < plan->ranks) {
        plan_send(plan, at(INPUT, segment.start), segment.size, plan->rank + 1);
    }
    plan_wait(plan);
    if (0 < plan->rank) {
        if (plan->in_place) {
            plan_copy(plan, result, theirs, segment.size);
        }
        plan_doubling(plan, segment, 1, result);
    }
}

static void plan_scan(plan_t *plan, size_t size, bool exclusive)
{
    plan->sizes[AREA_INPUT] = size;
    plan->sizes[AREA_OUTPUT] = exclusive && 0 == plan->rank ? 0 : size;
    for (size_t i = 0; i < segments_in(size); i++) {
        const range_t segment = piece_of((range_t){0, size}, segments_in(size), i);

        if (exclusive) {
            plan_exscan_segment(plan, segment);
        } else {
            plan_doubling(plan, segment, 0, at(INPUT, segment.start));
        }
    }
}
