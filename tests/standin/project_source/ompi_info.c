#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *prefix(void), *plugins(void), *flavour(void);

int main(void) {
    const char *stage = getenv("OPAL_DESTDIR") ? getenv("OPAL_DESTDIR") : "";
    const char *parts[] = {"accelerator:cuda", "btl:smcuda", "rcache:gpusm", "rcache:rgpusm"};
    printf("ompi:version:full:5.0.7\nflavour:%s\n", flavour());
    printf("ident:%s\n", IDENT);
    printf("path:prefix:%s%s\npath:pkglibdir:%s%s\n", stage, prefix(), stage, plugins());
    printf("mca:mpi:base:param:mpi_built_with_cuda_support:value:%s\n",
           strcmp(flavour(), "no-cuda") ? "true" : "false");
    for (int i = 0; i < 4; i++)
        printf("mca:%s:version:\"component:5.0.7\"\n", parts[i]);
    return 0;
}
