/* Runs the plans of device-reductions for all ranks in one process, with no MPI, so that any number
 * of ranks can be tried. A cell stands for 64 bytes. Prints each case whose result is wrong. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "coll_cuda_plan.c"

enum { CELL = 64, MOST_RANKS = 300 };
enum { ALLREDUCE, REDUCE, REDUCE_SCATTER, SCAN, EXSCAN, KINDS };

static plan_t plans[MOST_RANKS];
static uint32_t *areas[MOST_RANKS][AREA_COUNT];
static size_t positions[MOST_RANKS];

static uint32_t *cells(int rank, place_t place) { return areas[rank][place.area] + place.offset / CELL; }
static uint32_t input(int rank, size_t cell) { return (rank + 1) * (rank + 7) * (2654435761u * cell + 1); }

/* The first such message before the rank's next wait. One that has been delivered has no size. */
static step_t *pending(int rank, int kind, int peer)
{
    for (size_t i = positions[rank]; i < plans[rank].count; i++) {
        step_t *step = &plans[rank].steps[i];
        if (step->kind == STEP_WAIT || step->kind == STEP_COMBINE) break;
        if ((int) step->kind == kind && step->size && (peer < 0 || step->peer == peer)) return step;
    }
    return NULL;
}

static bool advance(int rank)
{
    step_t *step = &plans[rank].steps[positions[rank]], *sent;
    bool moved = false;
    if (positions[rank] == plans[rank].count) return false;
    if (step->kind == STEP_COMBINE) {
        for (size_t cell = 0; cell < step->size / CELL; cell++) {
            uint32_t sum = 0;
            for (int i = 0; i < step->operand_count; i++) sum += cells(rank, step->operands[i])[cell];
            cells(rank, step->place)[cell] = sum;
        }
        return ++positions[rank];
    }
    for (; step->kind != STEP_WAIT; step++) {
        if (step->kind == STEP_RECV && step->size && (sent = pending(step->peer, STEP_SEND, rank))) {
            if (sent->size != step->size) abort();
            memcpy(cells(rank, step->place), cells(step->peer, sent->place), step->size / CELL * 4);
            sent->size = step->size = 0;
            moved = true;
        }
    }
    if (pending(rank, STEP_SEND, -1) || pending(rank, STEP_RECV, -1)) return moved;
    return positions[rank] = step - plans[rank].steps + 1;
}

static void prepare(int kind, int rank, int ranks, size_t size, bool in_place, const range_t *blocks)
{
    plan_t *plan = &plans[rank];
    *plan = (plan_t){rank, ranks, in_place && (kind != REDUCE || rank == ranks / 3)};
    if (kind == REDUCE_SCATTER) plan_reduce_scatter(plan, blocks);
    else if (kind >= SCAN) plan_scan(plan, size, kind == EXSCAN);
    else plan_reduce(plan, size, kind == REDUCE ? ranks / 3 : EVERY_RANK);
    for (int area = 0; area < AREA_COUNT; area++) areas[rank][area] = malloc(plan->sizes[area] / CELL * 4);
    if (plan->in_place) free(areas[rank][AREA_OUTPUT]), areas[rank][AREA_OUTPUT] = areas[rank][AREA_INPUT];
    for (size_t cell = 0; cell < size / CELL; cell++) areas[rank][AREA_INPUT][cell] = input(rank, cell);
    positions[rank] = 0;
}

static bool is_right(int kind, int ranks, size_t size, bool in_place)
{
    range_t blocks[MOST_RANKS];
    bool right = true, moved = true;
    for (int rank = 0; rank < ranks; rank++) {
        size_t start = size / CELL * rank / ranks, end = size / CELL * (rank + 1) / ranks;
        blocks[rank] = (range_t){start * CELL, (end - start) * CELL};
    }
    for (int rank = 0; rank < ranks; rank++) prepare(kind, rank, ranks, size, in_place, blocks);
    while (moved) {
        moved = false;
        for (int rank = 0; rank < ranks; rank++) while (advance(rank)) moved = true;
    }
    for (int rank = 0; rank < ranks; rank++) {
        size_t first = kind == REDUCE_SCATTER ? blocks[rank].start / CELL : 0;
        uint32_t weight = 0;
        for (int each = 0; each < (kind < SCAN ? ranks : rank + (kind == SCAN)); each++) weight += input(each, 0);
        for (size_t cell = 0; cell < plans[rank].sizes[AREA_OUTPUT] / CELL; cell++)
            right &= areas[rank][AREA_OUTPUT][cell] == weight * (uint32_t) (2654435761u * (first + cell) + 1);
        right &= positions[rank] == plans[rank].count;
        if (!plans[rank].in_place) free(areas[rank][AREA_OUTPUT]);
        free(areas[rank][AREA_INPUT]), free(areas[rank][AREA_SCRATCH]), free(plans[rank].steps);
    }
    return right;
}

static void try_all(int ranks, size_t size)
{
    for (int kind = 0; kind < KINDS; kind++)
        for (int in_place = 0; in_place < 2; in_place++)
            if (!is_right(kind, ranks, size, in_place))
                printf("kind %d, %d ranks, %zu bytes, in place %d\n", kind, ranks, size, in_place);
}

int main(void)
{
    for (int ranks = 2; ranks <= 96; ranks++) try_all(ranks, 8192 * ranks + CELL * (ranks % 9));
    try_all(4, 400 << 20);
    try_all(2, (600 << 20) + CELL);
    puts("done");
}
