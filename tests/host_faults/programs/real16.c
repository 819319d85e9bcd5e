/* Prints "absent" where Open MPI was built without Fortran's REAL*16. */
#include "check.h"

int main(void)
{
    MPI_Init(NULL, NULL);
#if defined(MPI_REAL16) && defined(__SIZEOF_FLOAT128__)
    int size = size_of(MPI_COMM_WORLD);
    __float128 mine[3] = {1.5, -2, rank_in(MPI_COMM_WORLD)}, sum[3] = {0};
    MPI_Allreduce(mine, sum, 3, MPI_REAL16, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum[0] == 1.5 * size && sum[1] == -2 * size && sum[2] == size * (size - 1) / 2);
    say_right(MPI_COMM_WORLD);
#else
    if (rank_in(MPI_COMM_WORLD) == 0) puts("absent");
#endif
    return MPI_Finalize();
}
