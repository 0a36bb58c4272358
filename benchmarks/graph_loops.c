/* The calls of graphs.py from a C loop. A function returns nanoseconds per round, or -1 if a call failed. */
#include <cuda.h>
#include <time.h>

typedef struct {
    CUstream stream;
    CUkernel kernel;
    CUcontext context;
    CUdeviceptr pointers[2];
    CUgraphExec graph; /* these two are made by prepare() */
    CUgraphNode node;
} Setup;

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return 1e9 * t.tv_sec + t.tv_nsec;
}

#define PARAMS(pointer)                                                                                      \
    float a = 2;                                                                                             \
    int n = 32;                                                                                              \
    void *args[] = {&a, pointer, pointer, pointer, &n};                                                      \
    CUDA_KERNEL_NODE_PARAMS params = {0, 1, 1, 1, 32, 1, 1, 0, args, 0, s->kernel, s->context}

int prepare(Setup *s) {
    CUgraph definition;
    PARAMS(&s->pointers[0]);
    return cuGraphCreate(&definition, 0) || cuGraphAddKernelNode(&s->node, definition, 0, 0, &params) ||
           cuGraphInstantiate(&s->graph, definition, 0);
}

static inline CUresult set(Setup *s, int which) {
    PARAMS(&s->pointers[which]);
    return cuGraphExecKernelNodeSetParams(s->graph, s->node, &params);
}

#define LOOP(name, ...)                                                                                      \
    double name(Setup *s, int rounds) {                                                                      \
        unsigned failed = 0;                                                                                 \
        double start = now();                                                                                \
        for (int i = 0; i < rounds; i++)                                                                     \
            failed |= __VA_ARGS__;                                                                           \
        return failed ? -1 : (now() - start) / rounds;                                                       \
    }

LOOP(launch, cuGraphLaunch(s->graph, s->stream))
LOOP(update, set(s, 0))
LOOP(alternate, set(s, 1) || cuGraphLaunch(s->graph, s->stream) || set(s, 0) || cuGraphLaunch(s->graph, s->stream))
