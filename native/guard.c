/* Lets a library written in Python raise through C. A KeyboardInterrupt can strike before a Python
 * function reaches its `try`, so the catching is done here. */
#include "call.h"

enum { STATUS_UNKNOWN = 999 };

static _Thread_local PyObject *caught[3];

COLD bool raise_guarded(void) {
    if (!caught[0])
        return false;
    PyErr_Restore(caught[0], caught[1], caught[2]);
    caught[0] = NULL;
    return true;
}

typedef struct {
    PyObject_HEAD
    PyObject *function;
} Guard;

static PyObject *guard_new(PyTypeObject *cls, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    PyObject *function;
    Guard *self = PyArg_ParseTuple(args, "O", &function) ? (Guard *)cls->tp_alloc(cls, 0) : NULL;
    if (self)
        self->function = Py_NewRef(function);
    return (PyObject *)self;
}

static void guard_dealloc(Guard *self) {
    Py_DECREF(self->function);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *guard_call(Guard *self, PyObject *args, PyObject *keywords) {
    PyObject *status = PyObject_Call(self->function, args, keywords);
    if (status)
        return status;
    if (caught[0])
        PyErr_Clear(); /* the first one is the cause */
    else
        PyErr_Fetch(&caught[0], &caught[1], &caught[2]);
    return PyLong_FromLong(STATUS_UNKNOWN);
}

PyTypeObject GuardType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Guard",
    .tp_basicsize = sizeof(Guard),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = guard_new,
    .tp_dealloc = (destructor)guard_dealloc,
    .tp_call = (ternaryfunc)guard_call,
};
