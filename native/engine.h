/* What every part of the engine shares. */
#pragma once

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define COLD __attribute__((cold, noinline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define TYPE_HEAD .ob_base = {PyObject_HEAD_INIT(NULL) 0}

/* State that threads change without a lock needs to be atomic only where there is no GIL. */
#ifdef Py_GIL_DISABLED
#define SHARED _Atomic
#else
#define SHARED
#endif

#if PY_VERSION_HEX < 0x030D0000
#define Py_BEGIN_CRITICAL_SECTION(object) {
#define Py_END_CRITICAL_SECTION() }
#endif

/* Reads an int that fits in 64 signed bits. Most fit in one digit, which needs no call. */
static inline bool read_long(PyObject *value, long long *number) {
#if PY_VERSION_HEX >= 0x030C0000
    if (PyUnstable_Long_IsCompact((PyLongObject *)value)) {
        *number = PyUnstable_Long_CompactValue((PyLongObject *)value);
        return true;
    }
    /* An address has two digits. */
    const _PyLongValue *digits = &((PyLongObject *)value)->long_value;
    if (digits->lv_tag == 2 << _PyLong_NON_SIZE_BITS) {
        *number = digits->ob_digit[0] | (long long)digits->ob_digit[1] << PyLong_SHIFT;
        return true;
    }
#endif
    int overflow;
    *number = PyLong_AsLongLongAndOverflow(value, &overflow);
    return !overflow;
}

/* Quicker than PyObject_TypeCheck for a direct subclass, which is what the engine's types mostly meet. */
static inline bool is_instance(PyObject *value, PyTypeObject *base) {
    return Py_TYPE(value)->tp_base == base || PyObject_TypeCheck(value, base);
}

/* The Python objects that the engine calls off its fast paths. _engine.set_hooks() supplies them, and
 * _engine.pyi says what each does. */
// clang-format off
#define HOOKS(X) \
    X(describe_function) \
    X(kernel_param_type) \
    X(live_list) \
    X(callback_address) \
    X(run_one_shot) \
    X(driver_address) \
    X(driver_error) \
    X(warn_unreleased) \
    X(Buffer) \
    X(Event) \
    X(as_stream) \
    X(event_flags) \
    X(find_device) \
    X(classify_type) \
    X(dtype_bit) \
    X(cupy_stream) \
    X(convert_argument) \
    X(launch_error) \
    X(sweep) \
    X(run_host_function) \
    X(keep_context) \
    X(allow_shared) \
    X(allocation_error) \
    X(count_error)
// clang-format on

/* Attribute names that the fast paths use, interned once. */
#define NAMES(X) X(_type) X(data) X(ptr) X(device_id) X(dtype) X(_c_contiguous) X(is_neg) X(shape) X(strides)

/* The parameter names of the callables written in C, as tuples for bind_arguments(). */
// clang-format off
#define SIGNATURES(X) \
    X(record, "event options") \
    X(close, "stream") \
    X(view, "_ptr") \
    X(allocate, "size stream") \
    X(create_event, "options") \
    X(from_array, "obj stream_ptr") \
    X(launch, "stream config kernel") \
    X(config, "grid cluster block shmem_size is_cooperative programmatic_stream_serialization " \
              "cluster_scheduling_policy_preference priority")
// clang-format on

#define AS_FIELD(name, ...) PyObject *name;
#define AS_HOOK(name) PyObject *SHARED name; /* a late import may set one while other threads run */
extern struct Hooks {
    HOOKS(AS_HOOK)
} hooks;
extern struct Names {
    NAMES(AS_FIELD)
} names;
extern struct Signatures {
    SIGNATURES(AS_FIELD)
} signatures;

/* Orders positional and keyword arguments into `bound`, NULL where none was given. The first `required`
 * of `parameters`, a tuple of names, must be there. Returns 0, or -1 with TypeError. */
int bind_arguments(const char *function, PyObject *parameters, Py_ssize_t required, PyObject *const *args,
                   Py_ssize_t count, PyObject *keywords, PyObject **bound);
int bind_keyword(const char *function, PyObject *parameters, PyObject *name, PyObject *value,
                 PyObject **bound);

/* Puts formatted text in front of the message of the TypeError, ValueError or OverflowError being raised. */
void prefix_error(const char *format, ...);

/* Lets `hook` add to the error that is set: it gets the error, and the tuple that `format` builds. Always
 * returns -1. */
int explain_error(PyObject *hook, const char *format, ...);

/* Raises the exception that a hook returned, and releases it. Always returns -1. */
int raise_returned(PyObject *error);

PyObject *file_stamps(PyObject *module, PyObject *paths);
