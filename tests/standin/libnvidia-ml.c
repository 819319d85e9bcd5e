/* A stand-in for NVML. It proves nothing about a GPU. Each answer is a variable, as tests/standin/
 * nvml.py makes them: NVML_<function>_<GPU>_<link or peer>, or the same with fewer numbers. `!N`
 * gives the error N, and no variable gives NOT_SUPPORTED. -DOLD leaves out the newer functions. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef NVML_HEADER /* NVIDIA's own, which must agree with all that follows */
#include NVML_HEADER
#else
typedef unsigned nvmlReturn_t;
typedef struct Device *nvmlDevice_t;
typedef struct { char legacy[16]; unsigned numbers[5]; char busId[32]; } nvmlPciInfo_t;
typedef struct { unsigned isC2cEnabled; } nvmlC2cModeInfo_v1_t;
#endif

enum { NOT_SUPPORTED = 3 };

static nvmlReturn_t text(const char *function, nvmlDevice_t gpu, long other, char *out)
{
    const char *forms[] = {"NVML_%s_%ld_%ld", "NVML_%s_%ld", "NVML_%s"}, *value = NULL;
    char name[96];
    for (int i = 0; i < 3 && !value; i++) {
        snprintf(name, sizeof name, forms[i], function, (long)gpu - 1, other);
        value = getenv(name);
    }
    if (!value)
        return NOT_SUPPORTED;
    if (!strcmp(value, "hang"))
        sleep(600);
    if (!strcmp(value, "crash"))
        raise(SIGKILL);
    if (*value == '!')
        return atoi(value + 1);
    strcpy(out, value);
    return 0;
}

static nvmlReturn_t number(const char *function, nvmlDevice_t gpu, long other, unsigned *out)
{
    char value[96];
    nvmlReturn_t status = text(function, gpu, other, value);
    if (!status)
        *out = atoi(value);
    return status;
}

#define OF_GPU(name) nvmlReturn_t nvmlDeviceGet##name(nvmlDevice_t gpu, unsigned *out) \
    { return number(#name, gpu, 0, out); }
#define OF_LINK(name) nvmlReturn_t nvmlDeviceGet##name(nvmlDevice_t gpu, unsigned link, unsigned *out) \
    { return number(#name, gpu, link, out); }

nvmlReturn_t nvmlInit_v2(void) { unsigned unused; return number("Init", NULL, 0, &unused); }
const char *nvmlErrorString(nvmlReturn_t error) { return "an error of the stand-in"; }
nvmlReturn_t nvmlShutdown(void) { return 0; }
nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count) { return number("Count", NULL, 0, count); }

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *gpu)
{
    unsigned unused;
    *gpu = (nvmlDevice_t)(index + 1L);
    return number("Handle", *gpu, 0, &unused);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t gpu, char *name, unsigned size) { return text("Name", gpu, 0, name); }
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t gpu, nvmlPciInfo_t *pci) { return text("Bus", gpu, 0, pci->busId); }

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t gpu, unsigned link, nvmlPciInfo_t *pci)
{
    return text("RemoteBus", gpu, link, pci->busId);
}

nvmlReturn_t nvmlDeviceGetP2PStatus(nvmlDevice_t gpu, nvmlDevice_t peer, unsigned kind, unsigned *status)
{
    return number("P2PStatus", gpu, (long)peer - 1, status);
}

OF_GPU(CurrPcieLinkGeneration) OF_GPU(MaxPcieLinkGeneration) OF_GPU(CurrPcieLinkWidth)
OF_GPU(MaxPcieLinkWidth) OF_GPU(PerformanceState) OF_GPU(ComputeMode) OF_LINK(NvLinkState)

#ifndef OLD
OF_LINK(NvLinkRemoteDeviceType)

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t gpu, unsigned *current, unsigned *pending)
{
    return number("MigMode", gpu, 0, current);
}

nvmlReturn_t nvmlDeviceGetC2cModeInfoV(nvmlDevice_t gpu, nvmlC2cModeInfo_v1_t *info)
{
    return number("C2c", gpu, 0, &info->isC2cEnabled);
}
#endif
