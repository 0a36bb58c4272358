/* The C base types of cupola.core: only what the benchmark needs. Their Python subclasses do the rest. */
#pragma once

#include "engine.h"
#include <stdatomic.h>

/* ---- the driver ---- */

typedef struct {
    unsigned id, pad;
    unsigned value[16];
} LaunchAttribute;

typedef struct {
    unsigned grid[3], block[3], shared;
    void *stream;
    LaunchAttribute *attributes;
    unsigned attribute_count;
} DriverConfig;

// clang-format off
#define DRIVER_CALLS(X) \
    X(cuCtxGetCurrent, void **) \
    X(cuCtxGetDevice, int *) \
    X(cuCtxGetId, void *, unsigned long long *) \
    X(cuCtxPushCurrent, void *) \
    X(cuCtxPopCurrent, void **) \
    X(cuEventCreate, void **, unsigned) \
    X(cuEventRecord, void *, void *) \
    X(cuEventDestroy, void *) \
    X(cuStreamWaitEvent, void *, void *, unsigned) \
    X(cuStreamIsCapturing, void *, int *) \
    X(cuStreamDestroy, void *) \
    X(cuMemAllocFromPoolAsync, uint64_t *, size_t, void *, void *) \
    X(cuMemFreeAsync, uint64_t, void *) \
    X(cuLaunchKernelEx, const DriverConfig *, void *, void **, void **)
// clang-format on

#define AS_POINTER(name, ...) int (*name)(__VA_ARGS__);
extern struct Driver {
    DRIVER_CALLS(AS_POINTER)
} driver;
extern SHARED bool driver_loaded;
int load_driver(void);

/* A run of driver calls in one context, with the GIL released. The first failure ends the run. */
typedef struct {
    PyThreadState *thread;
    bool pushed;
    int status;
    const char *failed;
} Section;

#define CALL(section, name, ...)                                                                             \
    do {                                                                                                     \
        if (!(section)->status && UNLIKELY((section)->status = driver.name(__VA_ARGS__)))                    \
            (section)->failed = #name;                                                                       \
    } while (0)

/* A NULL `context` leaves the current one. Needs the driver loaded. */
static inline void enter(Section *section, void *context) {
    *section = (Section){.thread = PyEval_SaveThread()};
    void *current = NULL;
    if (context)
        CALL(section, cuCtxGetCurrent, &current);
    if (UNLIKELY(current != context)) {
        CALL(section, cuCtxPushCurrent, context);
        section->pushed = !section->status;
    }
}

int raise_driver_error(const char *function, int status);

/* Restores the caller's context. Returns 0, or -1 with the exception for the call that failed. */
static inline int leave(Section *section) {
    void *popped;
    if (UNLIKELY(section->pushed))
        driver.cuCtxPopCurrent(&popped);
    PyEval_RestoreThread(section->thread);
    return UNLIKELY(section->status) ? raise_driver_error(section->failed, section->status) : 0;
}

/* ---- resources ---- */

#define LEGACY_STREAM ((void *)1)
#define PER_THREAD_STREAM ((void *)2)

enum { ANY_DEVICE = -1, UNKNOWN_DEVICE = -2 };
enum { POSTPONED = 1 };

/* Something that the driver must be told to release. Being open is one hold on it; a call that is using it
 * and a child that depends on it are others. It is released with the last hold, so close() never pulls it
 * from under another thread, a buffer or an exported tensor. */
typedef struct Resource Resource;
struct Resource {
    PyObject_HEAD
    SHARED Py_ssize_t holds;
    SHARED bool open;
    void *handle;
    void *context; /* NULL for the default streams, which belong to whichever context is current */
    int device;
    int (*release)(Resource *); /* NULL if the handle is borrowed; may return POSTPONED */
    Resource *parent;           /* held; once open, this and `owner` change only in a critical section */
    PyObject *owner;            /* kept alive until the release; and held, if it is a resource */
};

typedef struct {
    Resource base;
    void *SHARED spare_event; /* for ordering this stream after another */
    bool owns_handle;
} Stream;

typedef struct {
    Resource base;
    unsigned flags;
} Event;

/* Its parent is the stream that will free it; its `device` is where kernels can use it with no more checks.
 */
typedef struct {
    Resource base;
    size_t size;
    PyObject *memory_resource;
    unsigned long thread; /* the one that chose the stream, if that is the per-thread default stream */
} Buffer;

extern PyTypeObject ResourceType, StreamType, EventType, BufferType, PoolType, DeviceType, KernelType,
    ConfigType;

int raise_closed(Resource *self);
int release_resource(Resource *self);

/* Adds a hold, unless the last one has gone. */
static inline bool add_hold(Resource *self) {
    Py_ssize_t holds = self->holds;
#ifdef Py_GIL_DISABLED
    while (holds && !atomic_compare_exchange_weak(&self->holds, &holds, holds + 1))
        continue;
#else
    self->holds += holds > 0;
#endif
    return holds;
}

static inline bool hold_if_open(Resource *self) {
#ifdef Py_GIL_DISABLED
    return self->open && add_hold(self);
#else
    if (UNLIKELY(!self->open))
        return false;
    self->holds++;
    return true;
#endif
}

static inline int hold(Resource *self) {
    return UNLIKELY(!hold_if_open(self)) ? raise_closed(self) : 0;
}

/* Never raises: a release that fails here has no caller to tell, so it warns. */
void release_or_warn(Resource *self);
static inline void drop(Resource *self) {
    if (UNLIKELY(--self->holds == 0))
        release_or_warn(self);
}

/* Stores `value` and returns what was there, as one step. */
#ifdef Py_GIL_DISABLED
#define EXCHANGE(place, value) atomic_exchange(&(place), value)
#else
#define EXCHANGE(place, value)                                                                               \
    __extension__({                                                                                          \
        __auto_type was = (place);                                                                           \
        (place) = (value);                                                                                   \
        was;                                                                                                 \
    })
#endif

/* An instance of the class in `hook`, not yet open. */
Resource *new_resource(PyObject *cls);
static inline void open_resource(Resource *self, void *handle, void *context, int device,
                                 int (*release)(Resource *)) {
    self->handle = handle;
    self->context = context;
    self->device = device;
    self->release = release;
    self->holds = 1;
    self->open = true;
}
/* Makes a green context the parent of what was made in it. Other contexts are never released. */
int hold_green_context(Resource *self, void *context);
static inline int keep_context(Resource *self, void *context) {
    return UNLIKELY(hooks.keep_context != Py_None) ? hold_green_context(self, context) : 0;
}
int set_owner(Resource *self, PyObject *owner);
PyObject *close_resource(Resource *self, PyObject *none);
int traverse_resource(Resource *self, visitproc visit, void *arg);

/* At exit the driver frees everything, and in a forked child the handles are the parent's. */
extern SHARED bool finalizers_stopped;
PyObject *stop_finalizers(PyObject *module, PyObject *none);
int init_resources(void);

/* Stands in for every driver function in a forked child, where some would crash and others would pretend to
 * work. */
int not_initialized(void);

extern PyTypeObject UsingType;
PyObject *using_resources(PyObject *module, PyObject *resources);
PyObject *entered_context(PyObject *module, PyObject *address);

/* ---- streams, events, memory ---- */

/* A new reference to the Stream that `value` stands for, held; undo with put_stream(). */
Stream *take_stream(PyObject *value);
static inline void put_stream(Stream *stream) {
    drop(&stream->base);
    Py_DECREF(stream);
}

/* The context and the device of a stream; for a default stream, the current ones. */
int locate_stream(Stream *stream, void **context, int *device);

/* Swaps a default stream that was taken for a twin that keeps `context` alive, if that is a green one. */
int tie_stream(Stream **stream, void *context);

/* Makes each of `waiting` wait for what is now queued on each of `awaited`, all in the current context.
 * `*event` is made if it is NULL. Does nothing while `stream` is capturing a graph. */
void order_streams(Section *section, Stream *stream, void **event, void *const *waiting, int waiting_count,
                   void *const *awaited, int awaited_count);
void return_spare_event(Stream *stream, void *event);

PyObject *create_event(void *context, int device, PyObject *options);
PyObject *allocate_from_pool(PyObject *pool, PyObject *size, PyObject *stream);
int bind_allocation(PyObject *const *args, Py_ssize_t count, PyObject *keywords, PyObject **bound);
PyObject *export_dlpack(Buffer *self, PyObject *args);

int init_host_functions(PyObject *module);
int init_graphs(PyObject *module);

/* ---- launching ---- */

typedef struct {
    PyObject_HEAD
    unsigned grid[3], block[3], cluster[3]; /* cluster is all zeros if unset */
    unsigned shared;
    int priority, policy; /* policy is the driver's number plus one, or 0 if unset */
    char cooperative, programmatic;
} Config;

enum { MAX_ATTRIBUTES = 5, MAX_PRODUCERS = 4 };
int fill_config(const Config *config, DriverConfig *to);

typedef enum { IS_OTHER, IS_INTEGER, IS_FLOAT, IS_CUPY, IS_VIEW, IS_DLPACK, IS_TORCH } Category;

/* What the arrays among one launch's arguments have in common. */
typedef struct {
    int device;
    void *stream;                   /* the launch's, with 0 spelled as the legacy default stream */
    void *producers[MAX_PRODUCERS]; /* other streams that may still be writing them */
    int producer_count;
    bool has_temporary; /* its library frees it, and may reuse its memory, as soon as the launch returns */
    const void *asked;  /* the last library that was asked for its current stream */
} Arrays;

/* Sorts a value by its type, once per type. For IS_DLPACK and IS_TORCH, `table` is the producer's C table. */
Category classify(PyObject *value, const void **table);

/* Gives the address of an array that is plainly right: on the launch's device, contiguous, and with its
 * element's bit set in `elements`. Otherwise returns false, with no exception set. */
bool plain_array(PyObject *value, uint64_t elements, Arrays *arrays, uint64_t *address);

PyObject *describe_array(PyObject *module, PyObject *source);
int init_arrays(void);

extern const char launch_doc[];
PyObject *launch(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *keywords);
