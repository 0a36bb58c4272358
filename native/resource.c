/* The life of a resource, and core's line to the driver. */
#include "call.h"
#include "core.h"
#include <pthread.h>

struct Driver driver;
SHARED bool driver_loaded;

COLD int load_driver(void) {
    PyObject *address;
#define LOAD(name, ...)                                                                                      \
    if (!(address = PyObject_CallFunction(hooks.driver_address, "s", #name)))                                \
        return -1;                                                                                           \
    driver.name = (int (*)(__VA_ARGS__))(uintptr_t)PyLong_AsVoidPtr(address);                                \
    Py_DECREF(address);
    DRIVER_CALLS(LOAD)
    driver_loaded = true;
    return 0;
}

COLD int raise_driver_error(const char *function, int status) {
    return raise_guarded()
               ? -1
               : raise_returned(PyObject_CallFunction(hooks.driver_error, "si", function, status));
}

COLD int raise_closed(Resource *self) {
    PyErr_Format(PyExc_RuntimeError, "%s has been closed", Py_TYPE(self)->tp_name);
    return -1;
}

SHARED bool finalizers_stopped;

int not_initialized(void) {
    return 3;
}

static void after_fork(void) {
    if (driver_loaded) {
        finalizers_stopped = true;
#define DISCONNECT(name, ...) driver.name = (int (*)(__VA_ARGS__))(Symbol)not_initialized;
        DRIVER_CALLS(DISCONNECT)
    }
}

int init_resources(void) {
    return pthread_atfork(NULL, NULL, after_fork) ? (PyErr_NoMemory(), -1) : 0;
}

PyObject *stop_finalizers(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    finalizers_stopped = true;
    Py_RETURN_NONE;
}

static void let_go(Resource *self) {
    Resource *parent;
    PyObject *owner;
    Py_BEGIN_CRITICAL_SECTION(self);
    parent = self->parent;
    owner = self->owner;
    self->parent = NULL;
    self->owner = NULL;
    Py_END_CRITICAL_SECTION();
    if (parent) {
        drop(parent);
        Py_DECREF(parent);
    }
    if (owner && PyObject_TypeCheck(owner, &ResourceType))
        drop((Resource *)owner);
    Py_XDECREF(owner);
}

int set_owner(Resource *self, PyObject *owner) {
    if (PyObject_TypeCheck(owner, &ResourceType) && hold((Resource *)owner) < 0)
        return -1;
    self->owner = Py_NewRef(owner);
    return 0;
}

int hold_green_context(Resource *self, void *context) {
    PyObject *green = PyObject_CallFunction(hooks.keep_context, "K", (unsigned long long)(uintptr_t)context);
    int result = !green ? -1 : green == Py_None ? 0 : hold((Resource *)green);
    if (result == 0 && green != Py_None)
        self->parent = (Resource *)Py_NewRef(green);
    Py_XDECREF(green);
    return result;
}

int release_resource(Resource *self) {
    int result = self->release ? self->release(self) : 0;
    if (result != POSTPONED)
        let_go(self);
    return result;
}

COLD void release_or_warn(Resource *self) {
    if (finalizers_stopped)
        return;
    PyObject *pending[3], *error[3];
    PyErr_Fetch(&pending[0], &pending[1], &pending[2]);
    if (release_resource(self) < 0) {
        PyErr_Fetch(&error[0], &error[1], &error[2]);
        PyErr_NormalizeException(&error[0], &error[1], &error[2]);
        PyObject *done = PyObject_CallFunction(hooks.warn_unreleased, "sO", Py_TYPE(self)->tp_name, error[1]);
        if (!done)
            PyErr_WriteUnraisable(hooks.warn_unreleased);
        Py_XDECREF(done);
        for (int i = 0; i < 3; i++)
            Py_XDECREF(error[i]);
    }
    PyErr_Restore(pending[0], pending[1], pending[2]);
}

Resource *new_resource(PyObject *cls) {
    if (UNLIKELY(!driver_loaded) && load_driver() < 0)
        return NULL;
    return (Resource *)((PyTypeObject *)cls)->tp_alloc((PyTypeObject *)cls, 0);
}

PyObject *close_resource(Resource *self, PyObject *Py_UNUSED(none)) {
    if (EXCHANGE(self->open, false) && --self->holds == 0 && release_resource(self) < 0)
        return NULL;
    Py_RETURN_NONE;
}

static void resource_finalize(Resource *self) {
    if (EXCHANGE(self->open, false))
        drop(self);
}

int traverse_resource(Resource *self, visitproc visit, void *arg) {
    Py_VISIT(self->parent);
    Py_VISIT(self->owner);
    return 0;
}

/* Only Python subclasses have instances, and their deallocator has run the finalizer by now. */
static void resource_dealloc(Resource *self) {
    PyObject_GC_UnTrack(self);
    let_go(self);
    Py_TYPE(self)->tp_free(self);
}

static int release_in_python(Resource *self) {
    PyObject *done = PyObject_CallMethod((PyObject *)self, "_release", NULL);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *resource_own(Resource *self, PyObject *args) {
    unsigned long long handle, context;
    int device;
    PyObject *owner;
    if (!PyArg_ParseTuple(args, "KKiO", &handle, &context, &device, &owner) ||
        (!driver_loaded && load_driver() < 0) || set_owner(self, owner) < 0 ||
        keep_context(self, (void *)(uintptr_t)context) < 0)
        return NULL;
    open_resource(self, (void *)(uintptr_t)handle, (void *)(uintptr_t)context, device, release_in_python);
    return Py_NewRef(self);
}

static PyObject *resource_hold(Resource *self, PyObject *Py_UNUSED(none)) {
    return hold(self) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *resource_drop(Resource *self, PyObject *Py_UNUSED(none)) {
    drop(self);
    Py_RETURN_NONE;
}

static PyObject *resource_enter(Resource *self, PyObject *Py_UNUSED(none)) {
    return self->open || raise_closed(self) == 0 ? Py_NewRef(self) : NULL;
}

static PyObject *resource_exit(PyObject *self, PyObject *Py_UNUSED(args)) {
    return PyObject_CallMethod(self, "close", NULL);
}

static PyObject *resource_is_closed(Resource *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(!self->open);
}

static PyObject *resource_dependency(Resource *self, void *is_owner) {
    PyObject *found;
    Py_BEGIN_CRITICAL_SECTION(self);
    found = is_owner ? self->owner : (PyObject *)self->parent;
    found = Py_NewRef(found ? found : Py_None);
    Py_END_CRITICAL_SECTION();
    return found;
}

PyTypeObject ResourceType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Resource",
    .tp_basicsize = sizeof(Resource),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_traverse = (traverseproc)traverse_resource,
    .tp_finalize = (destructor)resource_finalize,
    .tp_dealloc = (destructor)resource_dealloc,
    .tp_methods =
        (PyMethodDef[]){
            {"close", METHOD(close_resource), METH_NOARGS,
             "close($self)\n--\n\nRelease this once nothing else is using it. Closing twice is harmless."},
            {"__enter__", METHOD(resource_enter), METH_NOARGS, NULL},
            {"__exit__", resource_exit, METH_VARARGS, NULL},
            {"_own", METHOD(resource_own), METH_VARARGS, NULL},
            {"_hold", METHOD(resource_hold), METH_NOARGS, NULL},
            {"_drop", METHOD(resource_drop), METH_NOARGS, NULL},
            {0}},
    .tp_members = (PyMemberDef[]){{"_address", T_ULONGLONG, offsetof(Resource, handle), READONLY, NULL},
                                  {"_context", T_ULONGLONG, offsetof(Resource, context), READONLY, NULL},
                                  {"_device", T_INT, offsetof(Resource, device), 0, NULL},
                                  {0}},
    .tp_getset = (PyGetSetDef[]){{"is_closed", (getter)resource_is_closed, NULL,
                                  "Whether close() has been called.", NULL},
                                 {"_parent", (getter)resource_dependency, NULL, NULL, NULL},
                                 {"_owner", (getter)resource_dependency, NULL, NULL, "owner"},
                                 {0}},
};
