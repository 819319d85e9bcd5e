/* The MPI functions that the library stands in front of. */
#include "preload.h"

enum { MPI_ERR_OTHER = 16 };

static void before_start(const char *call)
{
    static int done; /* A profiler's MPI_Init calls PMPI_Init, which comes here again. */
    (void) call;
    if (done++)
        return;
    warn_of_other_mpi(next_symbol("PMPI_Initialized")); /* No profiler has its own of this one. */
    prepare_gpu();
}

#define WRAP(name, first, parameters, arguments)                                                  \
    int name parameters                                                                           \
    {                                                                                             \
        static int(*function) parameters;                                                         \
        if (!function && !(function = next_symbol(#name))) {                                          \
            fprintf(stderr, "error: the program called %s, but has loaded no MPI library\n",      \
                    #name);                                                                       \
            return MPI_ERR_OTHER;                                                                 \
        }                                                                                         \
        first(#name);                                                                             \
        return function arguments;                                                                \
    }

/* Open MPI's Fortran bindings call the PMPI_ names. */
WRAP(MPI_Init, before_start, (int *argc, char ***argv), (argc, argv))
WRAP(PMPI_Init, before_start, (int *argc, char ***argv), (argc, argv))
WRAP(MPI_Init_thread, before_start, (int *argc, char ***argv, int level, int *got),
     (argc, argv, level, got))
WRAP(PMPI_Init_thread, before_start, (int *argc, char ***argv, int level, int *got),
     (argc, argv, level, got))

/* Nearly every program calls one of these. Each argument is an int or a pointer, so a word. */
typedef void *word;
#define WATCH(name, parameters, arguments) WRAP(name, warn_of_changed_context, parameters, arguments)
#define FIVE word a, word b, word c, word d, word e
WATCH(MPI_Bcast, (FIVE), (a, b, c, d, e))
WATCH(MPI_Allreduce, (FIVE, word f), (a, b, c, d, e, f))
WATCH(MPI_Send, (FIVE, word f), (a, b, c, d, e, f))
WATCH(MPI_Recv, (FIVE, word f, word g), (a, b, c, d, e, f, g))
WATCH(MPI_Isend, (FIVE, word f, word g), (a, b, c, d, e, f, g))
WATCH(MPI_Irecv, (FIVE, word f, word g), (a, b, c, d, e, f, g))
WATCH(MPI_Sendrecv, (FIVE, word f, word g, word h, word i, word j, word k, word l),
      (a, b, c, d, e, f, g, h, i, j, k, l))
WATCH(MPI_Finalize, (void), ())
WATCH(PMPI_Finalize, (void), ())
