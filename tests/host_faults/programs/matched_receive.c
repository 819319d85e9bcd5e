#include "check.h"

int main(void)
{
    enum { MESSAGES = 300 };
    int got[MESSAGES];
    MPI_Request requests[MESSAGES];
    MPI_Init(NULL, NULL);
    for (int i = 0; i < MESSAGES; i++) {
        MPI_Message message;
        if (rank_in(MPI_COMM_WORLD) == 1) {
            MPI_Send(&i, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
            continue;
        }
        MPI_Mprobe(1, 0, MPI_COMM_WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Imrecv(&got[i], 1, MPI_INT, &message, &requests[i]);
    }
    if (rank_in(MPI_COMM_WORLD) == 0) {
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < MESSAGES; i++) CHECK(got[i] == i);
    }
    say_right(MPI_COMM_WORLD);
    return MPI_Finalize();
}
