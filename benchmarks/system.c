/* The polls of system.py from a C loop. A function returns nanoseconds per round, or -1 if a call failed. */
#include <time.h>

/* Declared here, so that the benchmark needs no more headers than Cupola does. */
typedef struct {
    unsigned version;
    unsigned long long total, reserved, free, used;
} Memory;
typedef struct {
    unsigned version;
    int sensor, degrees;
} Temperature;
unsigned nvmlDeviceGetMemoryInfo_v2(void *gpu, Memory *);
unsigned nvmlDeviceGetUtilizationRates(void *gpu, unsigned percentages[2]);
unsigned nvmlDeviceGetTemperatureV(void *gpu, Temperature *);

#define MEMORY nvmlDeviceGetMemoryInfo_v2(gpu, &(Memory){sizeof(Memory) | 2 << 24})
#define LOAD nvmlDeviceGetUtilizationRates(gpu, (unsigned[2]){0})
#define TEMPERATURE nvmlDeviceGetTemperatureV(gpu, &(Temperature){sizeof(Temperature) | 1 << 24})

static double now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return 1e9 * t.tv_sec + t.tv_nsec;
}

#define LOOP(name, calls)                                                                                    \
    double name(void *gpu, int rounds) {                                                                     \
        unsigned failed = 0;                                                                                 \
        double start = now();                                                                                \
        for (int i = 0; i < rounds; i++)                                                                     \
            failed |= calls;                                                                                 \
        return failed ? -1 : (now() - start) / rounds;                                                       \
    }

LOOP(all_three, MEMORY || LOAD || TEMPERATURE)
LOOP(temperature, TEMPERATURE)
