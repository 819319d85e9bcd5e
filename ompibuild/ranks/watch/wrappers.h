/* What watch/wrappers.py makes of each row of calls.toml. */
#include "watch.h"

/* These hundreds of functions only pass their arguments on, and would take most of the compile time. */
#pragma GCC optimize("O0")

#define ROW(name, kind, ...) static const struct call row_##name = {#name, kind, __VA_ARGS__};

#define WRAPPER(symbol, name, handler, parameters, ...)                                           \
    EXPORTED int symbol parameters                                                                \
    {                                                                                             \
        static struct wrapper wrapper = {&row_##name, #symbol};                                   \
        const word arguments[MOST_ARGUMENTS] = {__VA_ARGS__};                                     \
        return handler(&wrapper, arguments, __builtin_return_address(0));                         \
    }
