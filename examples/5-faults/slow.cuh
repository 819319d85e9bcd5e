// Work that takes as long as we like, so that a race goes the same way in every run.
#pragma once

// Never 0, so a 0 always means "not written yet".
__host__ __device__ inline unsigned slow_work(int steps) {
    unsigned x = 1;
    for (int i = 0; i < steps; i++) {
        x ^= x << 13;
        x ^= x >> 17;
        x ^= x << 5;
    }
    return x;
}
