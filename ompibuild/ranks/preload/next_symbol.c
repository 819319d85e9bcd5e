/* What the program would have got under a name without this library. */
#include "preload.h"

#include <link.h>

void *next_symbol(const char *name)
{
    void *function = dlsym(RTLD_NEXT, name);
    Dl_info info;
    struct link_map *object;
    /* RTLD_NEXT cannot see a libmpi that was loaded with RTLD_LOCAL, as mpi4py's is. Ask each
     * object that was loaded after this one; an earlier one may be a wrapper that called us. */
    if (!function && dladdr1((void *) next_symbol, &info, (void **) &object, RTLD_DL_LINKMAP)) {
        while (!function && (object = object->l_next)) {
            void *handle = dlopen(object->l_name, RTLD_LAZY | RTLD_NOLOAD);
            if (handle) {
                function = dlsym(handle, name);
                dlclose(handle);
            }
        }
    }
    return function;
}
