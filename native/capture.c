/* Keeping alive what a graph uses, and finding the graph that is capturing a stream. */
#include "call.h"
#include "graph.h"
#include <pthread.h>

/* ---- the driver ---- */

struct GraphDriver graph_driver;
static SHARED bool is_loaded;

/* Apart again, since every free needs it, also with a driver that is too old for the rest. */
static int (*SHARED exchange_mode)(int *);

int load_capture_mode(void) {
    if (exchange_mode)
        return 0;
    PyObject *address = PyObject_CallFunction(hooks.driver_address, "s", "cuThreadExchangeStreamCaptureMode");
    if (!address)
        return -1;
    exchange_mode = (int (*)(int *))(uintptr_t)PyLong_AsVoidPtr(address);
    Py_DECREF(address);
    return 0;
}

int exchange_capture_mode(int mode) {
    if (exchange_mode)
        exchange_mode(&mode);
    return mode;
}

COLD int load_graph_driver(void) {
    if (is_loaded)
        return 0;
    PyObject *address;
#define LOAD(name, ...)                                                                                      \
    if (!(address = PyObject_CallFunction(hooks.driver_address, "s", #name)))                                \
        return -1;                                                                                           \
    graph_driver.name = (int (*)(__VA_ARGS__))(uintptr_t)PyLong_AsVoidPtr(address);                          \
    Py_DECREF(address);
    GRAPH_CALLS(LOAD)
    is_loaded = true;
    return load_capture_mode();
}

static void after_fork(void) {
#define DISCONNECT(name, ...) graph_driver.name = (int (*)(__VA_ARGS__))(Symbol)not_initialized;
    GRAPH_CALLS(DISCONNECT)
    exchange_mode = NULL;
}

/* ---- Kept ---- */

PyTypeObject GraphMemoryType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.GraphMemory",
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
};

static bool is_number(PyObject *value) {
    if (PyLong_CheckExact(value) || PyFloat_CheckExact(value) || value == Py_None)
        return true;
    const void *table;
    Category category = Py_IS_TYPE(value, (PyTypeObject *)hooks.Buffer) ? IS_OTHER : classify(value, &table);
    return category == IS_INTEGER || category == IS_FLOAT;
}

/* Unlike hold(), this also takes a resource that has been closed but not yet released. */
static int add_item(Kept *self, PyObject *value, bool to_hold) {
    if (to_hold && !add_hold((Resource *)value))
        return raise_closed((Resource *)value);
    Py_ssize_t at = Py_SIZE(self);
    self->items[at].object = Py_NewRef(value);
    self->items[at].is_held = to_hold;
    Py_SET_SIZE(self, at + 1);
    return 0;
}

/* Closing graph memory is what puts its free into a graph, so that is never held. */
static bool needs_hold(PyObject *value) {
    if (!is_instance(value, &BufferType))
        return PyObject_TypeCheck(value, &ResourceType);
    PyObject *source = ((Buffer *)value)->memory_resource;
    return !source || !PyObject_TypeCheck(source, &GraphMemoryType);
}

Kept *make_kept(PyObject *kernel, PyObject *const *values, Py_ssize_t count) {
    Kept *self = PyObject_GC_NewVar(Kept, &KeptType, count + 1);
    if (!self)
        return NULL;
    Py_SET_SIZE(self, 0);
    self->since = 0;
    if (kernel)
        add_item(self, kernel, false);
    PyObject_GC_Track(self);
    for (Py_ssize_t i = 0; self && i < count; i++)
        if (!is_number(values[i]) && add_item(self, values[i], needs_hold(values[i])) < 0)
            Py_CLEAR(self);
    return self;
}

static PyObject *kept_new(PyTypeObject *Py_UNUSED(cls), PyObject *args, PyObject *Py_UNUSED(keywords)) {
    return (PyObject *)make_kept(NULL, PySequence_Fast_ITEMS(args), PyTuple_GET_SIZE(args));
}

static PyObject *kept_item(Kept *self, Py_ssize_t i) {
    if (i < Py_SIZE(self))
        return Py_NewRef(self->items[i].object);
    PyErr_SetNone(PyExc_IndexError);
    return NULL;
}

static int kept_traverse(Kept *self, visitproc visit, void *arg) {
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        Py_VISIT(self->items[i].object);
    return 0;
}

static void kept_finalize(Kept *self) {
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        if (self->items[i].is_held) {
            self->items[i].is_held = false;
            drop((Resource *)self->items[i].object);
        }
}

static void kept_dealloc(Kept *self) {
    PyObject_GC_UnTrack(self);
    kept_finalize(self);
    for (Py_ssize_t i = 0; i < Py_SIZE(self); i++)
        Py_DECREF(self->items[i].object);
    PyObject_GC_Del(self);
}

PyTypeObject KeptType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Kept",
    .tp_basicsize = sizeof(Kept),
    .tp_itemsize = sizeof(((Kept *)0)->items[0]),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_new = kept_new,
    .tp_as_sequence = &(PySequenceMethods){.sq_item = (ssizeargfunc)kept_item},
    .tp_traverse = (traverseproc)kept_traverse,
    .tp_finalize = (destructor)kept_finalize,
    .tp_dealloc = (destructor)kept_dealloc,
};

/* ---- capture ---- */

SHARED int open_captures;
static PyObject *keepers, *find_keeper; /* by the driver's number for each open capture */

_Thread_local Extras *node_extras;

static PyObject *add_extras(PyObject *list, PyObject *objects) {
    return PyObject_CallMethod(list, "extend", "(O)", objects);
}

/* Asks the driver, since a stream joins a capture merely by waiting for an event. */
PyObject *capture_keeper(Stream *stream) {
    static PyMethodDef adder = {"keep", add_extras, METH_VARARGS, NULL};
    Extras *extras = node_extras;
    if (extras && extras->stream == (PyObject *)stream)
        return extras->objects || (extras->objects = PyList_New(0)) ? PyCFunction_New(&adder, extras->objects)
                                                                    : NULL;
    int status = 0;
    uint64_t id = 0;
    if (open_captures && stream->base.holds) {
        Section section;
        enter(&section, NULL);
        graph_driver.cuStreamGetCaptureInfo_v3(stream->base.handle, &status, &id, NULL, NULL, NULL, NULL);
        leave(&section);
    }
    return status ? PyObject_CallFunction(find_keeper, "K", (unsigned long long)id) : Py_NewRef(Py_None);
}

COLD int keep_captured(Stream *stream, PyObject *kernel, PyObject *const *values, Py_ssize_t count) {
    PyObject *keeper = capture_keeper(stream);
    if (!keeper || keeper == Py_None) {
        Py_XDECREF(keeper);
        return keeper ? 0 : -1;
    }
    PyObject *kept = (PyObject *)make_kept(kernel, values, count); /* which leaves the numbers out */
    PyObject *objects = kept ? PySequence_Tuple(kept) : NULL;
    PyObject *done = objects ? PyObject_Call(keeper, objects, NULL) : NULL;
    Py_DECREF(keeper);
    Py_XDECREF(kept);
    Py_XDECREF(objects);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *set_keeper(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *id, *keeper;
    if (!PyArg_ParseTuple(args, "OO", &id, &keeper) || load_graph_driver() < 0 ||
        (keeper == Py_None ? PyDict_DelItem(keepers, id) : PyDict_SetItem(keepers, id, keeper)) < 0)
        return NULL;
    open_captures += keeper == Py_None ? -1 : 1;
    if (keeper == Py_None)
        free_postponed();
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {{"set_keeper", set_keeper, METH_VARARGS, NULL}, {0}};

int init_captures(PyObject *module) {
    if (!(keepers = PyDict_New()) || !(find_keeper = PyObject_GetAttrString(keepers, "get")) ||
        PyModule_AddType(module, &KeptType) < 0 || PyModule_AddType(module, &GraphMemoryType) < 0 ||
        PyModule_AddFunctions(module, functions) < 0)
        return -1;
    return pthread_atfork(NULL, NULL, after_fork) ? (PyErr_NoMemory(), -1) : 0;
}
