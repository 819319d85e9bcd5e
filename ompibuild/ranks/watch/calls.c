/* What happens round each watched call. */
#include "watch.h"

enum { MPI_ERR_UNSUPPORTED_OPERATION = 52, MOST_HANDLES = 512 };
enum { SHORTEST_LAUNCH_NANOSECONDS = 1500 };

PER_THREAD struct entry *current_entry;
static PER_THREAD const word *outer_call; /* its arguments, on the stack */
static PER_THREAD struct thread *own_thread;
static PER_THREAD struct { const struct call *call; void *caller; } from_fortran;
static char taken[MOST_THREADS];
static int is_watching, open_instances;

/* One call in progress. */
struct visit {
    struct wrapper *wrapper;
    const word *arguments;
    void *caller;
    struct entry *entry;
    struct thread state;
    struct suspect suspects[MOST_SUSPECTS];
    int suspect_count;
};

/* MPI calls itself, as do profilers and callbacks. Such a call lies below the outer one's visit on
 * the stack. One that does not shows that an error handler has thrown out of the outer call. */
static int is_nested(const word *arguments)
{
    return outer_call && (uintptr_t) arguments + sizeof(struct visit) < (uintptr_t) outer_call;
}

/* A function ignores the arguments that it does not have. mpi4py asks by calling whether an older
 * MPI has a function, so a missing one is no more than an error code. */
static int go_on(struct wrapper *wrapper, const word *a)
{
    if (!wrapper->next && !(wrapper->next = next_symbol(wrapper->symbol)))
        return MPI_ERR_UNSUPPORTED_OPERATION;
    int (*next)(word, word, word, word, word, word, word, word, word, word, word, word, word, word, word, word) = wrapper->next;
    return next(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11], a[12], a[13], a[14], a[15]);
}

/* Open MPI's Fortran bindings call the PMPI_ names, whose caller is therefore not the user. */
int note_fortran_caller(struct wrapper *wrapper, const word *arguments, void *caller)
{
    if (from_fortran.call || is_nested(arguments))
        return go_on(wrapper, arguments);
    from_fortran.call = wrapper->call;
    from_fortran.caller = caller;
    int status = go_on(wrapper, arguments);
    from_fortran.call = NULL;
    return status;
}

static void add_peer(struct thread *state, int peer)
{
    for (int i = 0; i < state->peer_count; i++)
        if (state->peers[i] == peer)
            return;
    if (peer != NO_RANK && state->peer_count < MOST_PEERS)
        state->peers[state->peer_count++] = peer;
    else if (peer != NO_RANK)
        state->peers[MOST_PEERS - 1] = UNKNOWN_RANK;
}

/* `origin` is the call that is to blame, where that is not the one being made. */
static void add_suspects(struct visit *visit, const struct buffers *buffers, struct entry *origin, int before_wait)
{
    for (const struct buffer *each = buffers->each; each < buffers->each + buffers->count; each++) {
        /* Once a request is under way, MPI itself writes all but what it only reads. */
        int can_tell = before_wait ? each->access == READS : !(each->access & UNCHECKED);
        enum race race = before_wait ? RACE_BEFORE_WAIT : each->access & READS ? RACE_IN_INPUT : RACE_IN_OUTPUT;
        if (can_tell && each->allocation.memory != HOST && visit->suspect_count < MOST_SUSPECTS)
            visit->suspects[visit->suspect_count++] = (struct suspect){*each, origin, race};
    }
}

/* A poll that follows one that found nothing goes on with the same wait. */
static struct thread *enter(struct visit *visit)
{
    static struct thread beyond_the_record;
    int slot = 0;
    while (slot < MOST_THREADS && __atomic_test_and_set(taken + slot, __ATOMIC_ACQUIRE))
        slot++;
    struct thread *thread = slot < MOST_THREADS ? record->threads + slot : &beyond_the_record;
    visit->state.entry = visit->entry - record->entries + 1;
    visit->state.polling = visit->wrapper->call->kind == POLL;
    visit->state.since = visit->state.polling && thread->polling ? thread->since : now();
    *thread = visit->state;
    return own_thread = thread;
}

static moment leave(void)
{
    moment end = now();
    if (!own_thread)
        return end;
    own_thread->until = end;
    if (own_thread >= record->threads && own_thread < record->threads + MOST_THREADS)
        __atomic_clear(taken + (own_thread - record->threads), __ATOMIC_RELEASE);
    own_thread = NULL;
    current_entry = NULL;
    return end;
}

/* Makes the call. Sets `time` to how long MPI took.
 * An idle GPU is not asked again while calls follow too closely for a launch to fit between. */
static int make_call(struct visit *visit, number *time)
{
    static PER_THREAD moment idle_until;
    const struct call *call = visit->wrapper->call;
    struct thread *thread = enter(visit);
    moment start = visit->state.polling ? now() : visit->state.since;
    int is_idle = start < idle_until;
    for (int i = 0; i < visit->suspect_count; i++)
        visit->suspects[i].entry = visit->suspects[i].entry ?: visit->entry;
    if (visit->suspect_count && !is_idle) {
        is_idle = look_for_races(visit->entry, visit->suspects, visit->suspect_count, start);
        start = now();
    }
    current_entry = visit->entry;
    int status = go_on(visit->wrapper, visit->arguments);
    if (call->flag && (status || *(int *) argument(visit->arguments, call->flag)))
        thread->polling = 0;
    moment end = leave();
    *time = end - start;
    idle_until = is_idle ? end + SHORTEST_LAUNCH_NANOSECONDS : 0;
    return status;
}

static int call_with_buffers(struct visit *visit)
{
    const struct call *call = visit->wrapper->call;
    const word *arguments = visit->arguments;
    struct communicator comm = communicator_of(call->kind == FINALIZE ? mpi.world : argument(arguments, call->comm));
    struct request request;
    number time;
    describe_buffers(&request.buffers, call, arguments, &comm);
    if (!(visit->entry = entry_of(call, visit->caller, request.buffers.memory, request.buffers.traits)))
        return go_on(visit->wrapper, arguments);
    request.peers[0] = call->from ? world_rank(&comm, integer(arguments, call->from)) : NO_RANK;
    request.peers[1] = call->to ? world_rank(&comm, integer(arguments, call->to)) : NO_RANK;
    visit->state.tag = request.tag = call->tag ? integer(arguments, call->tag) : -1;
    visit->state.members = request.members = comm.members;
    visit->state.collective = request.collective = call->kind == COLLECTIVE || call->kind == FINALIZE;
    visit->state.sends = call->to && !call->from;
    add_peer(&visit->state, request.peers[0]);
    add_peer(&visit->state, request.peers[1]);
    if (!call->persistent)
        add_suspects(visit, &request.buffers, NULL, 0);
    int status = make_call(visit, &time);
    if (call->persistent)
        count_call(visit->entry, 0, 0, time);
    else
        count_call(visit->entry, request.buffers.messages, request.buffers.bytes, time);
    if (!status && (call->request || call->persistent)) {
        request.handle = *(word *) argument(arguments, call->request ?: call->persistent);
        request.entry = visit->entry;
        request.active = !(request.persistent = call->persistent);
        request.own_types[0] = request.own_types[1] = NULL;
        keep_request(&request);
    }
    return status;
}

static void wait_for(struct thread *state, const struct request *request)
{
    int sends = request->peers[0] == NO_RANK && request->peers[1] != NO_RANK;
    if (!state->request_entry) {
        state->request_entry = request->entry - record->entries + 1;
        state->members = request->members;
        state->collective = request->collective;
        state->sends = sends;
        state->tag = request->tag;
    } else if (state->tag != request->tag || state->sends != sends) {
        state->tag = -1;
    }
    add_peer(state, request->peers[0]);
    add_peer(state, request->peers[1]);
}

static int has_ended(const struct call *call, const word *arguments, int index)
{
    const int *flag = argument(arguments, call->flag), *indices = argument(arguments, call->indices);
    if (indices) {
        for (int i = 0; i < *flag; i++)
            if (indices[i] == index)
                return 1;
        return 0;
    }
    return (!flag || *flag) && (!call->index || *(int *) argument(arguments, call->index) == index);
}

/* It counts with the memory of its requests, and with the bytes of those that it starts or ends. */
static int call_with_requests(struct visit *visit)
{
    const struct call *call = visit->wrapper->call;
    const word *handles = argument(visit->arguments, call->handle ?: call->handles);
    int length = !handles ? 0 : call->handle ? 1 : integer(visit->arguments, call->length);
    int count = 0, traits = 0, messages = 0;
    struct { word handle; size_t bytes; int messages, index; } held[MOST_HANDLES];
    enum memory memory = NO_BUFFER;
    struct request request;
    size_t bytes = 0;
    number time;
    for (int index = 0; index < length && count < MOST_HANDLES; index++) {
        if (!find_request(handles[index], &request) || !(request.active || call->kind == START))
            continue;
        held[count].handle = request.handle;
        held[count].bytes = request.buffers.bytes;
        held[count].messages = request.buffers.messages;
        held[count++].index = index;
        memory = request.buffers.memory > memory ? request.buffers.memory : memory;
        traits |= request.buffers.traits & (GAPS | MIXED_MEMORY | HOST_OPERATOR);
        wait_for(&visit->state, &request);
        if (call->kind != POLL)
            add_suspects(visit, &request.buffers, call->kind == START ? NULL : request.entry, call->kind != START);
    }
    if (!(visit->entry = entry_of(call, visit->caller, memory, traits)))
        return go_on(visit->wrapper, visit->arguments);
    int status = make_call(visit, &time);
    for (int i = 0; i < count; i++) {
        if (handles[held[i].index] != held[i].handle)
            forget_request(held[i].handle);
        else if (status || has_ended(call, visit->arguments, held[i].index))
            set_request_active(held[i].handle, call->kind == START && !status);
        else
            continue;
        bytes += held[i].bytes;
        messages += held[i].messages;
    }
    count_call(visit->entry, messages, bytes, time);
    return status;
}

static int start_mpi(struct visit *visit)
{
    static int tried;
    int makes_world = strcmp(visit->wrapper->call->name, "MPI_Session_init") != 0;
    if (!tried++ && load_mpi() && (open_record(), record)) {
        load_driver();
        start_heartbeat();
    }
    if (!record)
        return go_on(visit->wrapper, visit->arguments);
    int status = call_with_buffers(visit);
    if (status)
        return status;
    note_mpi_started(makes_world);
    if (!open_instances++) {
        void *context = note_context();
        record->header.context_at_init = context != NULL;
        prepare_for_races(context);
        record->header.ready = record->header.ready ?: now();
        STORE(record->header.state, RUNNING);
        is_watching = 1;
    }
    return status;
}

static int end_mpi(struct visit *visit)
{
    int status = call_with_buffers(visit);
    if (status)
        return status;
    note_mpi_ended(!strcmp(visit->wrapper->call->name, "MPI_Finalize"));
    if (!--open_instances) {
        is_watching = 0;
        close_record(FINALIZED);
    }
    return status;
}

static int dispatch(struct visit *visit)
{
    const struct call *call = visit->wrapper->call;
    word *first = visit->arguments[0];
    switch (call->kind) {
    case INIT: return start_mpi(visit);
    case FINALIZE: return end_mpi(visit);
    case ABORT: close_record(ABORTED); break;
    case ATTACH: note_attached_buffer(first); break;
    case FREE_REQUEST:
        if (first)
            forget_request(*first);
        return go_on(visit->wrapper, visit->arguments);
    default: break;
    }
    return call->handle || call->handles ? call_with_requests(visit) : call_with_buffers(visit);
}

/* A function of its own, so that a nested call takes no room on the stack for a visit. */
__attribute__((noinline)) static int visit_call(struct wrapper *wrapper, const word *arguments, void *caller)
{
    struct visit visit;
    visit.wrapper = wrapper;
    visit.arguments = arguments;
    visit.caller = from_fortran.call ? from_fortran.caller : caller;
    visit.state = (struct thread){0};
    visit.suspect_count = 0;
    if (own_thread)
        leave();
    outer_call = arguments;
    int status = dispatch(&visit);
    outer_call = NULL;
    return status;
}

/* Open MPI's own way out after a fatal error. It ends all ranks at once, so none would stand out. */
EXPORTED int ompi_mpi_abort(word comm, word code)
{
    static struct wrapper wrapper = {.symbol = "ompi_mpi_abort"};
    if (record && record->header.state <= RUNNING)
        close_record(ABORTED);
    return go_on(&wrapper, (word[MOST_ARGUMENTS]){comm, code});
}

int watch_call(struct wrapper *wrapper, const word *arguments, void *caller)
{
    /* Also when nested: a library may free its own communicator in an attribute's callback. */
    if (wrapper->call->kind == FREE_COMM && arguments[0])
        forget_communicator(*(word *) arguments[0]);
    if (is_nested(arguments) || !(is_watching || wrapper->call->kind == INIT))
        return go_on(wrapper, arguments);
    return visit_call(wrapper, arguments, caller);
}
