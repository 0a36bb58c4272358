/* `with using(...)` and `with entered(...)`. They are in C so that Ctrl-C cannot come between taking a hold,
 * or pushing a context, and noting that it must be undone. */
#include "graph.h"

typedef struct {
    PyObject_HEAD
    PyObject *resources; /* a tuple */
    void *context;       /* to enter if there are none */
    Py_ssize_t held;
    bool pushed;
} Using;

static Resource *resource_at(Using *self, Py_ssize_t i) {
    return (Resource *)PyTuple_GET_ITEM(self->resources, i);
}

static void drop_all(Using *self) {
    while (self->held)
        drop(resource_at(self, --self->held));
}

static int push(Using *self, void *context) {
    void *current;
    if (!driver_loaded && load_driver() < 0)
        return -1;
    int status = driver.cuCtxGetCurrent(&current);
    if (status || current == context)
        return status ? raise_driver_error("cuCtxGetCurrent", status) : 0;
    Section section;
    enter(&section, context);
    self->pushed = section.pushed;
    section.pushed = false;
    return leave(&section);
}

static PyObject *using_enter(Using *self, PyObject *Py_UNUSED(none)) {
    Py_ssize_t count = PyTuple_GET_SIZE(self->resources);
    while (self->held < count && hold(resource_at(self, self->held)) == 0)
        self->held++;
    void *context = count ? resource_at(self, 0)->context : self->context;
    if (self->held == count && (!context || push(self, context) == 0))
        Py_RETURN_NONE;
    drop_all(self);
    return NULL;
}

static PyObject *keep_in_graph(Using *self) {
    PyObject *keeper = capture_keeper((Stream *)resource_at(self, 0));
    if (keeper && keeper != Py_None)
        Py_SETREF(keeper, PyObject_Vectorcall(keeper, PySequence_Fast_ITEMS(self->resources) + 1,
                                              (size_t)self->held - 1, NULL));
    if (keeper)
        Py_SETREF(keeper, Py_NewRef(Py_None));
    return keeper;
}

static PyObject *using_exit(Using *self, PyObject *const *args, Py_ssize_t count) {
    if (self->pushed) {
        Section section;
        void *popped;
        self->pushed = false;
        enter(&section, NULL);
        CALL(&section, cuCtxPopCurrent, &popped);
        if (leave(&section) < 0) {
            drop_all(self);
            return NULL;
        }
    }
    bool has_work = open_captures && count && args[0] == Py_None && self->held > 1 &&
                    PyObject_TypeCheck(resource_at(self, 0), &StreamType);
    PyObject *result = has_work ? keep_in_graph(self) : Py_NewRef(Py_None);
    drop_all(self);
    return result;
}

static int using_traverse(Using *self, visitproc visit, void *arg) {
    Py_VISIT(self->resources);
    return 0;
}

static void using_dealloc(Using *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->resources);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject UsingType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Using",
    .tp_basicsize = sizeof(Using),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = (traverseproc)using_traverse,
    .tp_dealloc = (destructor)using_dealloc,
    .tp_methods = (PyMethodDef[]){{"__enter__", METHOD(using_enter), METH_NOARGS, NULL},
                                  {"__exit__", METHOD(using_exit), METH_FASTCALL, NULL},
                                  {0}},
};

PyObject *using_resources(PyObject *Py_UNUSED(module), PyObject *resources) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(resources); i++)
        if (!PyObject_TypeCheck(PyTuple_GET_ITEM(resources, i), &ResourceType))
            return PyErr_Format(PyExc_TypeError, "expected a resource such as a Stream or a Buffer, not %s",
                                Py_TYPE(PyTuple_GET_ITEM(resources, i))->tp_name);
    Using *self = (Using *)PyType_GenericAlloc(&UsingType, 0);
    if (self)
        self->resources = Py_NewRef(resources);
    return (PyObject *)self;
}

PyObject *entered_context(PyObject *module, PyObject *address) {
    void *context = PyLong_AsVoidPtr(address);
    PyObject *none = PyErr_Occurred() ? NULL : PyTuple_New(0);
    Using *self = none ? (Using *)using_resources(module, none) : NULL;
    Py_XDECREF(none);
    if (self)
        self->context = context;
    return (PyObject *)self;
}
