/* What the generated entry points of the Cython layer use. It leaves Python.h out, to compile quickly. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

typedef void (*Symbol)(void);

/* The codes of a shape, as types. */
typedef void v, *p;
typedef uint8_t u1;
typedef uint16_t u2;
typedef uint32_t u4;
typedef uint64_t u8;
typedef int32_t i4;
typedef int64_t i8;
typedef float f4;
typedef double f8;

#pragma GCC visibility push(hidden)

/* A capsule holds entries[n], which jumps to slots[n]. That is NULL until the library has been loaded. */
extern const int slot_count;
extern const Symbol entries[];
extern _Atomic(Symbol) slots[];

#define BOUND(slot) atomic_load_explicit(&slots[slot], memory_order_acquire)
#define RARE __attribute__((cold, noinline))

/* Takes the GIL and has Python find the function. NULL means that an exception is set. */
Symbol resolve(int slot);

/* The runtime's header has the first three inline, and the fourth needs no library either. */
typedef struct {
    size_t first, second, third;
} Triple;

typedef struct {
    void *pointer;
    size_t pitch, width, height;
} PitchedPointer;

typedef struct {
    int x, y, z, w;
    unsigned kind;
} ChannelFormat;

static inline Triple make_cudaExtent(size_t w, size_t h, size_t d) {
    return (Triple){w, h, d};
}

static inline Triple make_cudaPos(size_t x, size_t y, size_t z) {
    return (Triple){x, y, z};
}

static inline PitchedPointer make_cudaPitchedPtr(void *d, size_t pitch, size_t xsz, size_t ysz) {
    return (PitchedPointer){d, pitch, xsz, ysz};
}

static inline ChannelFormat cudaCreateChannelDesc(int x, int y, int z, int w, unsigned f) {
    return (ChannelFormat){x, y, z, w, f};
}

#pragma GCC visibility pop
