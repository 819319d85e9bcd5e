// pi is the area under 4 / (1 + x * x) between 0 and 1. Cut that into n strips, add up their
// heights at the middle, and divide by n.
#pragma once
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

// The precision of the heights. Their sum is always a double.
#ifdef USE_FLOAT
typedef float real;
#define REAL_NAME "float"
#define REAL_EPSILON FLT_EPSILON
#else
typedef double real;
#define REAL_NAME "double"
#define REAL_EPSILON DBL_EPSILON
#endif

// The height of strip i, where width is 1 / n.
#ifdef __CUDACC__
__host__ __device__
#endif
static inline real height(long i, real width) {
    real x = (i + (real)0.5) * width;
    return 4 / (1 + x * x);
}

// Strips first to last - 1, on this core.
static inline double add_heights(long first, long last, long n) {
    real width = (real)1 / n;
    double sum = 0;
    for (long i = first; i < last; i++) sum += height(i, width);
    return sum;
}

// The whole number in argv[index], or `otherwise` if the command line is shorter.
static inline long argument(int argc, char **argv, int index, long otherwise, long most) {
    if (index >= argc) return otherwise;
    char *end;
    long value = strtol(argv[index], &end, 10);
    if (*end || value < 1 || value > most) {
        fprintf(stderr, "error: '%s' is not a whole number from 1 to %ld\n", argv[index], most);
        exit(2);
    }
    return value;
}

static inline long count_strips(int argc, char **argv) {
    return argument(argc, argv, 1, 100000000, 1000000000000);
}

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

// Prints the result. Returns 0 if it is as near pi as the method and the precision allow.
static inline int report(double pi, long n, double seconds) {
    double from_strips = 1 / (12.0 * n * n);
    double from_rounding = M_PI * (2 * REAL_EPSILON + sqrt((double)n) * DBL_EPSILON);
    double error = fabs(pi - M_PI), allowed = from_strips + from_rounding;
    int right = error <= allowed;
    printf("precision=%s n=%ld pi=%.15f error=%.1e allowed=%.1e seconds=%.6f %s\n", REAL_NAME, n,
           pi, error, allowed, seconds, right ? "ok" : "WRONG");
    return !right;
}
