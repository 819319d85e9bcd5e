/* The stand-in driver's kernels: it interprets the part of PTX that our patches write, one thread
 * after another, and stops the process at anything else. That is slow, so it acts as a driver with
 * no compiler unless STANDIN_PTX names a folder, where it also saves each text.
 *
 *   STANDIN_NO_LAUNCH=1   kernels compile, and every launch fails */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OK = 0, OUT_OF_MEMORY = 2, NO_COMPILER = 221, MOST_NAMES = 128, MOST_STEPS = 256 };
enum { MOV, ADD, SUB, MUL, MAD, DIV, SHR, AND, OR, XOR, SETP, SELP, LD, ST, BRA, RET, NO_VERB };
enum { EQ, NE, LT, LE, GT, GE, NO_TEST };
static const char *verbs[] = {"mov", "add", "sub", "mul", "mad", "div", "shr", "and",
                              "or",  "xor", "setp", "selp", "ld", "st",  "bra", "ret", NULL};
static const char *tests[] = {"eq", "ne", "lt", "le", "gt", "ge", NULL};

/* Registers, labels, parameters and literals are all names with a value. */
typedef struct { int verb, test, join, wide, global, kind, bits, guard, names[4]; long offset; } Step;
typedef struct {
    char names[MOST_NAMES][32], arguments[256];
    uint64_t values[MOST_NAMES];
    Step steps[MOST_STEPS];
    int name_count, step_count, parameter_count, parameter_sizes[8];
    char *parameters[8];
} Kernel;

extern long standin_full;
char *standin_device_bytes(char *at, size_t size);
long standin_kernels, standin_modules;

static void stop(const char *what, const char *text)
{
    fprintf(stderr, "stand-in driver: %s: %s\n", what, text);
    abort();
}

static int index_in(const char **words, const char *word)
{
    int i = 0;
    while (words[i] && strcmp(words[i], word))
        i++;
    return i;
}

static int name_of(Kernel *kernel, const char *name)
{
    for (int i = 0; i < kernel->name_count; i++)
        if (!strcmp(kernel->names[i], name))
            return i;
    strcpy(kernel->names[kernel->name_count], name);
    kernel->values[kernel->name_count] = strtoull(name, NULL, 10);
    return kernel->name_count++;
}

static void read_parameters(Kernel *kernel, const char *text)
{
    char *next = kernel->arguments, name[32];
    int size;
    for (; (text = strstr(text, ".param .")); text++, next += (size + 7) / 8 * 8) {
        if (sscanf(text, ".param .u%d %31[a-z]", &size, name) == 2)
            size /= 8;
        else if (sscanf(text, ".param .align 8 .b8 %31[a-z][%d]", name, &size) != 2)
            stop("unknown parameter", text);
        kernel->values[name_of(kernel, name)] = (uintptr_t)next;
        kernel->parameters[kernel->parameter_count] = next;
        kernel->parameter_sizes[kernel->parameter_count++] = size;
    }
}

static void read_opcode(Step *step, char *opcode)
{
    char *rest, *word = strtok_r(opcode, ".", &rest);
    if ((step->verb = index_in(verbs, word)) == NO_VERB)
        stop("unknown instruction", word);
    while ((word = strtok_r(NULL, ".", &rest))) {
        if (index_in(tests, word) != NO_TEST)
            step->test = index_in(tests, word);
        else if (index_in(verbs, word) != NO_VERB)
            step->join = index_in(verbs, word);
        else if (strchr("sufb", word[0]) && atoi(word + 1))
            step->kind = word[0], step->bits = atoi(word + 1);
        step->wide |= !strcmp(word, "wide");
        step->global |= !strcmp(word, "global");
    }
}

static void read_line(Kernel *kernel, char *line)
{
    Step step = {.guard = -1};
    char *rest, *word = strtok_r(line, " ", &rest);
    if (!word || strchr(".}", word[0]))
        return;
    if (strchr(word, ':')) {
        *strchr(word, ':') = 0;
        kernel->values[name_of(kernel, word)] = kernel->step_count;
        return;
    }
    if (word[0] == '@')
        step.guard = name_of(kernel, word + 1), word = strtok_r(NULL, " ", &rest);
    read_opcode(&step, strtok(word, ";"));
    for (int i = 0; (word = strtok_r(NULL, " ,;[]", &rest)); i++) {
        char *plus = strchr(word, '+');
        if (plus)
            step.offset = atol(plus + 1), *plus = 0;
        step.names[i] = name_of(kernel, word);
    }
    kernel->steps[kernel->step_count++] = step;
}

int cuModuleLoadData(Kernel **module, const char *ptx)
{
    char path[4096], name[64], *rest;
    if (!getenv("STANDIN_PTX") || !*getenv("STANDIN_PTX"))
        return NO_COMPILER;
    if (standin_full)
        return OUT_OF_MEMORY;
    sscanf(strstr(ptx, ".entry"), ".entry %63[^(]", name);
    snprintf(path, sizeof path, "%s/%s.ptx", getenv("STANDIN_PTX"), name);
    FILE *file = fopen(path, "wx");
    if (file)
        fputs(ptx, file), fclose(file);

    *module = calloc(1, sizeof(Kernel));
    name_of(*module, "%ctaid.x"), name_of(*module, "%tid.x");
    read_parameters(*module, ptx);
    char *body = strdup(strchr(ptx, '{') + 1);
    for (char *line = strtok_r(body, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        read_line(*module, line);
    free(body);
    standin_modules++;
    return OK;
}

int cuModuleUnload(Kernel *module) { free(module); standin_modules--; return OK; }
int cuModuleGetFunction(Kernel **function, Kernel *module) { *function = module; return OK; }

static uint64_t narrowed(const Step *step, uint64_t value)
{
    int unused = 64 - step->bits;
    return step->kind == 's' ? (uint64_t)((int64_t)(value << unused) >> unused) : value << unused >> unused;
}

typedef union { uint64_t bits; float single; double twice; } Real;

static double real_of(const Step *step, uint64_t bits) { return step->bits == 32 ? (Real){bits}.single : (Real){bits}.twice; }

static uint64_t bits_of(const Step *step, double value)
{
    Real real = {0};
    if (step->bits == 32)
        real.single = value;
    else
        real.twice = value;
    return real.bits;
}

#define COMPARED(a, b) ((int[]){(a) == (b), (a) != (b), (a) < (b), (a) <= (b), (a) > (b), (a) >= (b)}[step->test])

static uint64_t compute(const Step *step, uint64_t a, uint64_t b, uint64_t c)
{
    int floating = step->kind == 'f', holds;
    a = narrowed(step, a), b = narrowed(step, b);
    switch (step->verb) {
    case ADD: return floating ? bits_of(step, real_of(step, a) + real_of(step, b)) : a + b;
    case MUL: return floating ? bits_of(step, real_of(step, a) * real_of(step, b)) : a * b;
    case SUB: return a - b;
    case MAD: return a * b + c;
    case DIV: return a / b;
    case SHR: return a >> b;
    case AND: return a & b;
    case OR: return a | b;
    case XOR: return a ^ b;
    case SELP: return c ? a : b;
    case SETP:
        holds = floating ? COMPARED(real_of(step, a), real_of(step, b))
                : step->kind == 's' ? COMPARED((int64_t)a, (int64_t)b) : COMPARED(a, b);
        return step->join == AND ? holds & c : step->join == OR ? holds | c : step->join == XOR ? holds ^ c : holds;
    default: return a;
    }
}

static char *memory_at(const Step *step, uint64_t address)
{
    char *at = (char *)address + step->offset;
    if ((uintptr_t)at % (step->bits / 8))
        stop("a kernel failed", "misaligned address");
    if (step->global && !(at = standin_device_bytes(at, step->bits / 8)))
        stop("a kernel failed", "illegal address");
    return at;
}

static void run_thread(const Kernel *kernel, uint64_t *values)
{
    for (const Step *step = kernel->steps;; step++) {
        const int *names = step->names;
        uint64_t loaded = 0;
        if (step->guard >= 0 && !values[step->guard])
            continue;
        if (step->verb == RET)
            return;
        if (step->verb == BRA) {
            step = kernel->steps + values[names[0]] - 1;
        } else if (step->verb == ST) {
            memcpy(memory_at(step, values[names[0]]), &values[names[1]], step->bits / 8);
        } else if (step->verb == LD) {
            memcpy(&loaded, memory_at(step, values[names[1]]), step->bits / 8);
            values[names[0]] = narrowed(step, loaded);
        } else {
            loaded = compute(step, values[names[1]], values[names[2]], values[names[3]]);
            values[names[0]] = step->wide ? loaded : narrowed(step, loaded);
        }
    }
}

int cuLaunchKernel(const Kernel *function, unsigned blocks, unsigned grid_y, unsigned grid_z, unsigned threads,
                   unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **arguments)
{
    _Alignas(8) char copied[sizeof function->arguments];
    uint64_t values[MOST_NAMES];
    if (getenv("STANDIN_NO_LAUNCH"))
        return OUT_OF_MEMORY;
    /* Threads may launch one kernel at once, so each launch has its own parameters. */
    memcpy(values, function->values, sizeof values);
    for (int i = 0; i < function->parameter_count; i++) {
        char *own = copied + (function->parameters[i] - function->arguments);
        memcpy(own, arguments[i], function->parameter_sizes[i]);
        values[2 + i] = (uintptr_t)own;
    }
    for (values[0] = 0; values[0] < blocks; values[0]++)
        for (values[1] = 0; values[1] < threads; values[1]++)
            run_thread(function, values);
    standin_kernels++;
    return OK;
}
