/* What graphs share with launches and buffers. */
#pragma once

#include "core.h"

/* ---- the driver ---- */

typedef struct {
    void *function;
    unsigned grid[3], block[3], shared;
    void **pointers, **extra, *kernel, *context;
} KernelParams;

// clang-format off
#define GRAPH_CALLS(X) \
    X(cuEventQuery, void *) \
    X(cuGraphExecKernelNodeSetParams, void *, void *, const KernelParams *) \
    X(cuGraphLaunch, void *, void *) \
    X(cuStreamGetCaptureInfo_v3, void *, int *, uint64_t *, void *, void *, void *, void *)
// clang-format on

/* Loaded apart from core's other calls, when the first capture or graph is made. */
extern struct GraphDriver {
    GRAPH_CALLS(AS_POINTER)
} graph_driver;
int load_graph_driver(void);

/* ---- kernel nodes ---- */

/* Objects that a node uses: a reference to each, and a hold on each resource. */
typedef struct {
    PyObject_VAR_HEAD uint64_t
        since; /* how often its executable graph had been launched when a node's update made it */
    struct {
        PyObject *object;
        bool is_held;
    } items[];
} Kept;

extern PyTypeObject KeptType;
Kept *make_kept(PyObject *kernel, PyObject *const *values, Py_ssize_t count); /* `kernel` may be NULL */

/* Takes a checked and packed launch in place of a stream. `pointers` has the address of each value; the
 * values lie one after another, and are `bytes` long in all. */
typedef struct Destination Destination;
struct Destination {
    int (*take)(Destination *self, const DriverConfig *config, void *kernel, void **pointers, size_t bytes);
};

/* All of launch() but the binding of its arguments. With a `destination`, nothing is queued on `stream`,
 * which then only says in which context the kernel will run. */
int check_launch(PyObject *stream, PyObject *config, PyObject *kernel, PyObject *const *values,
                 Py_ssize_t count, Destination *destination);

/* ---- capture ---- */

/* How many captures GraphBuilders have begun and not ended. */
extern SHARED int open_captures;

/* While a thread packs a node's arguments: a list, made on demand, of what they ask their stream to keep. */
typedef struct {
    PyObject *stream, *objects;
} Extras;
extern _Thread_local Extras *node_extras;

/* What takes the objects that work on `stream` uses, if that work is going into a graph; else None. */
PyObject *capture_keeper(Stream *stream);

/* Gives a kernel and its arguments to the graph that is capturing `stream`, if there is one. */
int keep_captured(Stream *stream, PyObject *kernel, PyObject *const *values, Py_ssize_t count);

/* Sets this thread's capture mode, and returns what it was. In the relaxed one, calls that have nothing to do
 * with a capture cannot spoil it. It does nothing before load_capture_mode(). */
enum { RELAXED_CAPTURE = 2 };
int exchange_capture_mode(int mode);
int load_capture_mode(void);

/* The base of the memory resource whose allocations and frees are themselves captured. */
extern PyTypeObject GraphMemoryType;

/* Frees the buffers that were released while their streams were being captured, and no longer are. */
void free_postponed(void);

int init_captures(PyObject *module);
