/* Which line of the user's made a call: an address in a program, or a line of Python. */
#include "watch.h"

#include <limits.h>
#include <link.h>
#include <sys/stat.h>

enum { SLOTS = 8192, MOST_PLACES = SLOTS / 2, MOST_FRAMES = 8 };

/* The key is a return address, or a code object with a position in it. */
struct slot { void *key; int position, is_library; struct place place; };
static struct slot slots[SLOTS];
static const struct slot unknown;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int used;

static struct {
    int (*Py_IsInitialized)(void), (*PyGILState_Ensure)(void);
    int (*PyFrame_GetLineNumber)(word), (*PyFrame_GetLasti)(word);
    void (*PyGILState_Release)(int), (*Py_IncRef)(word), (*Py_DecRef)(word);
    void (*PyErr_Fetch)(word *, word *, word *), (*PyErr_Restore)(word, word, word);
    word (*PyEval_GetFrame)(void), (*PyFrame_GetCode)(word), (*PyFrame_GetBack)(word);
    word (*PyObject_GetAttrString)(word, const char *), (*PyUnicode_EncodeFSDefault)(word);
    char *(*PyBytes_AsString)(word);
} python;

static int load_python(void)
{
#define FIND(name) (python.name = dlsym(RTLD_DEFAULT, #name))
    FIND(PyFrame_GetLasti); /* from 3.11, where a line takes long to work out */
    return FIND(Py_IsInitialized) && FIND(PyGILState_Ensure) && FIND(PyGILState_Release)
           && FIND(PyFrame_GetLineNumber) && FIND(Py_IncRef) && FIND(Py_DecRef) && FIND(PyErr_Fetch)
           && FIND(PyErr_Restore) && FIND(PyEval_GetFrame) && FIND(PyFrame_GetCode) && FIND(PyFrame_GetBack)
           && FIND(PyObject_GetAttrString) && FIND(PyUnicode_EncodeFSDefault) && FIND(PyBytes_AsString);
#undef FIND
}

/* The key's slot, or the free one that it would get. */
static struct slot *slot_of(void *key, int position)
{
    for (unsigned at = hash_of((uintptr_t) key + position);; at++) {
        struct slot *slot = slots + at % SLOTS;
        void *held = LOAD(slot->key);
        if (!held || (held == key && slot->position == position))
            return slot;
    }
}

static const struct slot *known(void *key, int position)
{
    const struct slot *slot = slot_of(key, position);
    if (LOAD(slot->key) == key && slot->position == position)
        return slot;
    return used < MOST_PLACES ? NULL : &unknown;
}

static const struct slot *keep(void *key, int position, int is_library, struct place place)
{
    pthread_mutex_lock(&lock);
    struct slot *slot = slot_of(key, position);
    if (!slot->key) {
        *slot = (struct slot){NULL, position, is_library, place};
        STORE(slot->key, key);
        used++;
    }
    pthread_mutex_unlock(&lock);
    return slot;
}

/* Here a library is mpi4py, behind which there is a line of Python. */
static const struct slot *new_address(void *caller)
{
    struct place place = {0};
    struct link_map *object;
    struct stat file;
    char path[PATH_MAX] = "";
    Dl_info info;
    if (dladdr1(caller, &info, (void **) &object, RTLD_DL_LINKMAP)
        && realpath(*object->l_name ? object->l_name : "/proc/self/exe", path) && !stat(path, &file))
        /* One byte back, since the return address may be the next line's. */
        place = (struct place){store_text(path), (uintptr_t) caller - 1 - object->l_addr, file.st_mtime + 1};
    return keep(caller, 0, strstr(path, "/mpi4py/") && load_python(), place);
}

/* The code object is never released, so that no other gets its address. */
static const struct slot *new_line(word frame, word code, int position)
{
    word error[3];
    python.PyErr_Fetch(error, error + 1, error + 2);
    word name = python.PyObject_GetAttrString(code, "co_filename");
    word bytes = name ? python.PyUnicode_EncodeFSDefault(name) : NULL;
    const char *file = bytes ? python.PyBytes_AsString(bytes) : "";
    int is_library = strstr(file, "-packages/") || strstr(file, "/lib/python3") || !strncmp(file, "<frozen", 7);
    struct place place = {store_text(file), python.PyFrame_GetLineNumber(frame)};
    python.Py_DecRef(bytes);
    python.Py_DecRef(name);
    python.PyErr_Restore(error[0], error[1], error[2]);
    python.Py_IncRef(code);
    return keep(code, position, is_library, place);
}

static const struct slot *line_of(word frame)
{
    word code = python.PyFrame_GetCode(frame);
    int position = (python.PyFrame_GetLasti ?: python.PyFrame_GetLineNumber)(frame);
    const struct slot *slot = known(code, position) ?: new_line(frame, code, position);
    python.Py_DecRef(code);
    return slot;
}

/* The innermost line outside installed packages, or else the innermost of all.
 * mpi4py has let go of the GIL, and takes it again after the call anyway. */
static const struct slot *python_line(void)
{
    const struct slot *innermost = NULL, *own = NULL;
    int gil = python.PyGILState_Ensure();
    word frame = python.PyEval_GetFrame();
    python.Py_IncRef(frame);
    for (int depth = 0; frame && !own && depth < MOST_FRAMES; depth++) {
        const struct slot *slot = line_of(frame);
        innermost = innermost ?: slot;
        own = slot->is_library ? NULL : slot;
        word outer = own ? NULL : python.PyFrame_GetBack(frame);
        python.Py_DecRef(frame);
        frame = outer;
    }
    python.Py_DecRef(frame);
    python.PyGILState_Release(gil);
    return own ?: innermost ?: &unknown;
}

const struct place *place_of(void *caller)
{
    const struct slot *slot = !caller ? &unknown : known(caller, 0) ?: new_address(caller);
    if (slot->is_library)
        slot = python.Py_IsInitialized() ? python_line() : &unknown;
    return &slot->place;
}
