/* Preloaded, it counts UCX's puts, which an atomic that UCX does itself needs none of. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

long spied_puts;

int ucp_put_nbi(void *endpoint, const void *buffer, size_t size, uint64_t address, void *key)
{
    __typeof__(ucp_put_nbi) *real = dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), __func__);
    spied_puts++;
    return real(endpoint, buffer, size, address, key);
}
