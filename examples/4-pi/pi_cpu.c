// pi on one CPU core.    usage: pi_cpu [STRIPS]
#include "pi.h"

int main(int argc, char **argv) {
    long n = count_strips(argc, argv);
    double start = now();
    double pi = add_heights(0, n, n) / n;
    return report(pi, n, now() - start);
}
