/* The solver of solver.py, from C. Returns whether a call failed. */
#include <cuda.h>

typedef struct {
    CUstream stream;
    CUfunction multiply, inner, advance, turn;
    CUdeviceptr x, r, p, q, rr, next, pq;
} Setup;

#define LAUNCH(kernel, ...)                                                                                  \
    failed |= cuLaunchKernel(s.kernel, 1, 1, 1, n, 1, 1, 0, s.stream, (void *[]){__VA_ARGS__}, 0)

int solve(const Setup *setup, int n, int iterations) {
    Setup s = *setup;
    double plus = 1, minus = -1;
    int failed = 0;
    LAUNCH(inner, &s.rr, &s.r, &s.r);
    for (int i = 0; i < iterations; i++) {
        LAUNCH(multiply, &s.q, &s.p, &n);
        LAUNCH(inner, &s.pq, &s.p, &s.q);
        LAUNCH(advance, &s.x, &s.p, &s.rr, &s.pq, &plus);
        LAUNCH(advance, &s.r, &s.q, &s.rr, &s.pq, &minus);
        LAUNCH(inner, &s.next, &s.r, &s.r);
        LAUNCH(turn, &s.p, &s.r, &s.next, &s.rr);
        CUdeviceptr was = s.rr;
        s.rr = s.next;
        s.next = was;
    }
    return failed;
}
