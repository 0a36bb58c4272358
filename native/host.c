/* Host functions that run on the driver's thread without the GIL. */
#include "core.h"
#include <stdatomic.h>

static void copy_on_host(void *record) {
    struct {
        void *to;
        const void *from;
        size_t size;
    } copy;
    memcpy(&copy, record, sizeof copy);
    if (copy.size)
        memcpy(copy.to, copy.from, copy.size);
}

static atomic_bool sweep_is_due;

static int sweep(void *Py_UNUSED(nothing)) {
    sweep_is_due = false;
    PyObject *done = PyObject_CallNoArgs(hooks.sweep);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

/* Letting go of an object may call the driver, which its own thread must not do. So the main thread is asked
 * to. If it cannot be asked now, the next call will do. */
static void mark_done(void *flag) {
    atomic_store((_Atomic uint64_t *)flag, 1);
    if (!finalizers_stopped && !atomic_exchange(&sweep_is_due, true) && Py_AddPendingCall(sweep, NULL) < 0)
        sweep_is_due = false;
}

typedef struct {
    uint64_t done;
    void (*function)(void *);
    void *data;
} Errand;

static void run_errand(void *record) {
    Errand *errand = record;
    errand->function(errand->data);
    mark_done(&errand->done);
}

int init_host_functions(PyObject *module) {
    return PyModule_AddIntConstant(module, "COPY_ON_HOST", (long)(uintptr_t)copy_on_host) < 0 ||
                   PyModule_AddIntConstant(module, "MARK_DONE", (long)(uintptr_t)mark_done) < 0 ||
                   PyModule_AddIntConstant(module, "RUN_ERRAND", (long)(uintptr_t)run_errand) < 0
               ? -1
               : 0;
}
