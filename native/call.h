/* Calling a library function through its shape. */
#pragma once

#include "convert.h"

typedef union {
    int8_t i1;
    int16_t i2;
    int32_t i4;
    int64_t i8;
    uint8_t u1;
    uint16_t u2;
    uint32_t u4;
    uint64_t u8;
    float f4;
    double f8;
    void *p;
} Value;

typedef void (*Symbol)(void);

/* Casts a symbol to one C prototype and calls it. The generator writes one for each prototype in the model.
 */
typedef struct {
    const char *name;
    Value (*call)(Symbol symbol, const Value *arguments);
} Shape;

extern const Shape shapes[];
extern PyTypeObject FunctionType, GuardType;
PyObject *last_errno(PyObject *module, PyObject *none);

/* Raises what a Guard caught on this thread during the last call, if anything. Returns whether it did. */
bool raise_guarded(void);
