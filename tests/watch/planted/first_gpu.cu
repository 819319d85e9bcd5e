// Every rank takes GPU 0.
#include "planted.h"

static void job() {
    cudaSetDevice(mended ? rank : 0);
    fill_slowly(on_gpu(KIB), KIB, 1, stream, 0);
}
