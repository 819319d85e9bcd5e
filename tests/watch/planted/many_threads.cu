// Each rank runs four threads, which is the fault where it is bound to one core.
#include "planted.h"

#include <thread>
#include <vector>

static void job() {
    std::vector<std::thread> threads;
    double end = MPI_Wtime() + 1;
    for (int i = 0; i < (mended ? 1 : 4); i++)
        threads.emplace_back([end] { while (MPI_Wtime() < end) {} });
    for (auto &thread : threads) thread.join();
}
