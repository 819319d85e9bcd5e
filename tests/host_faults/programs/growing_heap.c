/* MPI asks where the heap ends, while another thread moves that end. */
#include "check.h"
#include <pthread.h>

static volatile int stop;

static void *reduce(void *numbers)
{
    while (!stop) MPI_Reduce_local(numbers, (double *) numbers + 1, 1, MPI_DOUBLE, MPI_SUM);
    return NULL;
}

int main(void)
{
    enum { BLOCKS = 200, SIZE = 100000 };
    static char *volatile blocks[BLOCKS];
    int provided;
    pthread_t other;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &provided);
    pthread_create(&other, NULL, reduce, calloc(2, sizeof(double)));
    for (double start = MPI_Wtime(); MPI_Wtime() < start + 1;) {
        for (int i = 0; i < BLOCKS; i++) memset(blocks[i] = malloc(SIZE), 1, SIZE);
        for (int i = BLOCKS; i--;) free(blocks[i]);
    }
    stop = 1;
    pthread_join(other, NULL);
    say_right(MPI_COMM_WORLD);
    return MPI_Finalize();
}
