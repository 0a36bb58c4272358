/* Host functions: what the driver calls on its own threads. */
#include "core.h"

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

/* Queued work can outlive the interpreter, and a ctypes callback would then crash. These do nothing. */
static void call_python(PyObject *hook, const char *format, ...) {
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    va_list values;
    va_start(values, format);
    PyObject *args = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *done = args ? PyObject_Call(hook, args, NULL) : NULL;
    if (!done)
        PyErr_WriteUnraisable(hook);
    Py_XDECREF(args);
    Py_XDECREF(done);
    PyGILState_Release(state);
}

static void run_host_function(void *ticket) {
    call_python(hooks.run_host_function, "(n)", (Py_ssize_t)ticket);
}

static void run_one_shot(void *ticket) {
    call_python(hooks.run_one_shot, "(n)", (Py_ssize_t)ticket);
}

static void run_stream_callback(void *stream, int status, void *ticket) {
    call_python(hooks.run_one_shot, "nni", (Py_ssize_t)ticket, (Py_ssize_t)stream, status);
}

int init_host_functions(PyObject *module) {
#define FAILS(name, function) (PyModule_AddIntConstant(module, name, (long)(uintptr_t)function) < 0)
    return FAILS("COPY_ON_HOST", copy_on_host) || FAILS("MARK_DONE", mark_done) ||
                   FAILS("RUN_ERRAND", run_errand) || FAILS("RUN_HOST_FUNCTION", run_host_function) ||
                   FAILS("RUN_ONE_SHOT", run_one_shot) || FAILS("RUN_STREAM_CALLBACK", run_stream_callback)
               ? -1
               : 0;
}
