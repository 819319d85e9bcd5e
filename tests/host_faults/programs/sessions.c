/* The argument says how MPI is started: alone, threads, twice, often, before-init or after-init. */
#include "check.h"
#include <pthread.h>

static MPI_Session open_session(const char *thread_level)
{
    MPI_Session session;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", thread_level);
    MPI_Session_init(info, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Info_free(&info);
    return session;
}

static int allows_threads(MPI_Session session)
{
    char level[64] = "";
    int length = sizeof level, found;
    MPI_Info info;
    MPI_Session_get_info(session, &info);
    MPI_Info_get_string(info, "thread_level", &length, level, &found);
    MPI_Info_free(&info);
    return strcmp(level, "MPI_THREAD_MULTIPLE") == 0;
}

static MPI_Comm everyone_in(MPI_Session session)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "everyone", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    return comm;
}

static void *talk(void *comm)
{
    for (int i = 0; i < 50; i++) check_ring(*(MPI_Comm *) comm);
    check_window(*(MPI_Comm *) comm);
    return NULL;
}

static void use(MPI_Session session, int last)
{
    MPI_Comm comm = everyone_in(session), copy;
    check_ring(comm);
    check_sum(comm);
    check_window(comm);
    MPI_Comm_dup(comm, &copy);
    if (allows_threads(session)) {
        pthread_t other;
        pthread_create(&other, NULL, talk, &copy);
        talk(&comm);
        pthread_join(other, NULL);
    }
    if (last) say_right(copy);
    MPI_Comm_free(&copy);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
}

int main(int argc, char **argv)
{
    const char *how = argv[argc - 1];
    if (strcmp(how, "alone") == 0) {
        use(open_session("MPI_THREAD_SINGLE"), 1);
    } else if (strcmp(how, "threads") == 0) {
        MPI_Session first = open_session("MPI_THREAD_SINGLE");
        MPI_Session second = open_session("MPI_THREAD_MULTIPLE");
        CHECK(allows_threads(second));
        use(second, 1);
        MPI_Session_finalize(&first);
    } else if (strcmp(how, "twice") == 0) {
        use(open_session("MPI_THREAD_SINGLE"), 0);
        use(open_session("MPI_THREAD_SINGLE"), 1);
    } else if (strcmp(how, "often") == 0) {
        for (int i = 0; i < 20; i++) {
            MPI_Session session = open_session("MPI_THREAD_SINGLE");
            MPI_Session_finalize(&session);
        }
        use(open_session("MPI_THREAD_SINGLE"), 1);
    } else if (strcmp(how, "before-init") == 0) {
        MPI_Session session = open_session("MPI_THREAD_SINGLE");
        MPI_Init(NULL, NULL);
        check_sum(MPI_COMM_WORLD);
        use(session, 1);
        check_window(MPI_COMM_WORLD);
        MPI_Finalize();
    } else {
        CHECK(strcmp(how, "after-init") == 0);
        MPI_Init(NULL, NULL);
        use(open_session("MPI_THREAD_MULTIPLE"), 1);
        check_sum(MPI_COMM_WORLD);
        MPI_Finalize();
    }
    return 0;
}
