/* StridedMemoryView's base type. */
#pragma once

#include "core.h"
#include "dlpack.h"

enum { INLINE_DIMENSIONS = 4, MAX_DIMENSIONS = 64 };

typedef struct {
    PyObject_HEAD
    Tensor tensor; /* `bits` is 0 for an element type that DLPack cannot name */
    char readonly, implicit_strides;
    void *producer; /* the stream that the consumer's was ordered after, if that is known */
    PyObject *exporter;
    PyObject *keeper; /* whatever else owns the memory */
    int64_t extents[2 * INLINE_DIMENSIONS];
} View;

extern PyTypeObject ViewType;

/* Copies `tensor`, whose strides may be NULL for C order. */
View *new_view(PyTypeObject *cls, const Tensor *tensor, PyObject *exporter, PyObject *keeper);

/* Describes an array by its library's cheapest way, using `room` if need be, and gives that library's current
 * stream if `stream` is not NULL. Returns false, with no exception set, if there is no such way. */
bool read_array(PyObject *value, Tensor *tensor, int64_t room[2 * INLINE_DIMENSIONS], void **stream);

/* A capsule that keeps `owner` alive, and holds it if it is a resource. */
PyObject *export_tensor(PyObject *owner, const Tensor *tensor, bool readonly, bool versioned);
PyObject *extents_tuple(const int64_t *extents, int count);
PyObject *exchange_capsule(PyObject *cls, PyObject *none);
