/* A preloaded library that spoils MPI on purpose.
 *   FAULT_BYTES, FAULT_OFFSET  flip one bit at that offset in each received message of that size
 *   FAULT_SENDRECV_COUNT       the same in MPI_Sendrecv, for a message of that many elements
 *   FAULT_RANK, FAULT_PEER     only in messages to or from that rank, and that other one
 *   FAULT_CRASH, FAULT_HANG    name of a collective that crashes or hangs, or MPI_Recv
 *   FAULT_LINK                 MPI_Recv between those ranks does this: crash, hang or lag
 *   FAULT_WRONG                MPI_Allreduce: flip one bit of its result
 *   FAULT_SLOW, FAULT_REFUSE   MPI_Allreduce: it takes two seconds more, or gives an error
 * It needs no mpi.h: Open MPI's handles are pointers. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long setting(const char *name) { return getenv(name) ? atol(getenv(name)) : -1; }

static int names(const char *variable, const char *call)
{
    return getenv(variable) && !strcmp(getenv(variable), call);
}

static void *sabotaged(const char *call)
{
    if (names("FAULT_CRASH", call))
        raise(SIGSEGV);
    while (names("FAULT_HANG", call))
        pause();
    return dlsym(dlopen("libmpi.so.40", RTLD_LAZY), call);
}

/* Through the driver if that takes the address, so that it works on real GPU memory. */
static void flip(char *at)
{
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    int (*attribute)(void *, int, void *) = driver ? dlsym(driver, "cuPointerGetAttribute") : NULL;
    int memory_type = 0;
    char byte;

    if (attribute && attribute(&memory_type, 2, at) == 0 && memory_type == 2) {
        int (*copy)(void *, void *, size_t, void *) = dlsym(driver, "cuMemcpyAsync");
        int (*wait)(void *) = dlsym(driver, "cuStreamSynchronize");
        copy(&byte, at, 1, NULL);
        wait(NULL);
        byte ^= 1;
        copy(at, &byte, 1, NULL);
        wait(NULL);
    } else {
        *at ^= 1;
    }
}

static int involves(const char *variable, int source)
{
    long rank = setting(variable);
    return rank < 0 || rank == source || rank == setting("OMPI_COMM_WORLD_RANK");
}

int MPI_Recv(char *buffer, int count, void *type, int source, int tag, void *comm, void *status)
{
    int (*next)(void *, int, void *, int, int, void *, void *) = sabotaged("MPI_Recv");
    int result = next(buffer, count, type, source, tag, comm, status);
    if (!involves("FAULT_RANK", source) || !involves("FAULT_PEER", source))
        return result;
    if (names("FAULT_LINK", "crash"))
        raise(SIGSEGV);
    while (names("FAULT_LINK", "hang"))
        pause();
    if (names("FAULT_LINK", "lag"))
        usleep(30000);
    if (count == setting("FAULT_BYTES"))
        flip(buffer + setting("FAULT_OFFSET"));
    return result;
}

int MPI_Bcast(void *buffer, int count, void *type, int root, void *comm)
{
    int (*next)(void *, int, void *, int, void *) = sabotaged("MPI_Bcast");
    return next(buffer, count, type, root, comm);
}

int MPI_Allreduce(void *from, char *to, int count, void *type, void *op, void *comm)
{
    int (*next)(void *, void *, int, void *, void *, void *) = sabotaged("MPI_Allreduce");
    int result = names("FAULT_REFUSE", "MPI_Allreduce") ? 16 : next(from, to, count, type, op, comm);
    if (names("FAULT_SLOW", "MPI_Allreduce") && count > 1 << 20)
        sleep(2);
    if (names("FAULT_WRONG", "MPI_Allreduce"))
        flip(to);
    return result;
}

int MPI_Iallreduce(void *from, void *to, int count, void *type, void *op, void *comm, void *request)
{
    int (*next)(void *, void *, int, void *, void *, void *, void *) = sabotaged("MPI_Iallreduce");
    return next(from, to, count, type, op, comm, request);
}

int MPI_Sendrecv(void *from, int count, void *type, int peer, int tag, char *to, int room,
                 void *as, int source, int wanted, void *comm, void *status)
{
    int (*next)(void *, int, void *, int, int, void *, int, void *, int, int, void *, void *) =
        sabotaged("MPI_Sendrecv");
    int result = next(from, count, type, peer, tag, to, room, as, source, wanted, comm, status);
    if (room == setting("FAULT_SENDRECV_COUNT"))
        flip(to + setting("FAULT_OFFSET"));
    return result;
}
