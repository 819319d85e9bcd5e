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

    __float128 pair[2] = {1, 1}, product[2], spaced[5] = {1 / 3.Q, 0, 2 / 3.Q, 0, 4 / 3.Q}, got[3];
    MPI_Allreduce(pair, product, 1, MPI_COMPLEX32, MPI_PROD, MPI_COMM_WORLD);
    CHECK(size == 3 && product[0] == -2 && product[1] == 2);
    MPI_Allreduce(mine, got, 3, MPI_REAL16, MPI_MAX, MPI_COMM_WORLD);
    CHECK(got[1] == -2 && got[2] == size - 1);

    MPI_Datatype every_other;
    MPI_Type_vector(3, 1, 2, MPI_REAL16, &every_other);
    MPI_Type_commit(&every_other);
    MPI_Allgather(spaced, 1, every_other, got, 3, MPI_REAL16, MPI_COMM_SELF);
    CHECK(got[0] == spaced[0] && got[1] == spaced[2] && got[2] == spaced[4]);

    long double ordinary = 1.5;
    MPI_Allreduce(MPI_IN_PLACE, &ordinary, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    CHECK(ordinary == 4.5);
    say_right(MPI_COMM_WORLD);
#else
    if (rank_in(MPI_COMM_WORLD) == 0) puts("absent");
#endif
    return MPI_Finalize();
}
