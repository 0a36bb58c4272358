/* Handles: opaque pointers (CUstream) and integers with a name of their own (CUdeviceptr). */
#include "convert.h"

/* An event where a stream belongs would crash the driver, so handles of another family are refused. */
static COLD int store_other_handle(Type *type, Handle *value, void *to) {
    PyObject *family = value->type->family;
    if (family != type->family &&
        !(family && type->accepts && PySequence_Contains(type->accepts, family) > 0))
        return wrong_type((PyObject *)value, "%U", type->name);
    return store_integer(type, (PyObject *)value, to, NULL);
}

/* Python makes the C function, and decides how long it lives. */
static COLD int store_callable(Type *type, PyObject *value, void *to) {
    PyObject *address = PyObject_CallFunctionObjArgs(hooks.callback_address, type, type->family, value, NULL);
    int result = address ? store_integer(type, address, to, NULL) : -1;
    Py_XDECREF(address);
    return result;
}

static int store_handle(Type *type, PyObject *value, void *to, Scratch *scratch) {
    if (Py_IS_TYPE(value, type->cls))
        write_integer(to, type->size, handle_value((Handle *)value));
    else if (value == Py_None)
        write_integer(to, type->size, 0);
    else if (!PyLong_Check(value) && is_handle(value))
        return store_other_handle(type, (Handle *)value, to);
    else if (UNLIKELY(type->family && PyCallable_Check(value) && !PyObject_CheckBuffer(value)))
        return store_callable(type, value, to);
    else
        return store_integer(type, value, to, scratch);
    return 0;
}

static PyObject *load_handle(Type *type, void *from, Struct *Py_UNUSED(root)) {
    Handle *self = PyObject_New(Handle, type->cls);
    if (self) {
        self->type = type;
        self->own = read_integer(from, type->size, false);
        self->storage = &self->own;
    }
    return (PyObject *)self;
}

const Kind handle_kind = {"handle", store_handle, load_handle};

static PyObject *handle_new(PyTypeObject *cls, PyObject *args, PyObject *keywords) {
    static char *parameters[] = {"init_value", "_ptr", NULL};
    PyObject *value = NULL, *pointer = NULL;
    Type *type = type_of_class(cls);
    if (!type ||
        !PyArg_ParseTupleAndKeywords(args, keywords, "|OO!", parameters, &value, &PyLong_Type, &pointer))
        return NULL;
    Handle *self = (Handle *)cls->tp_alloc(cls, 0);
    if (!self)
        return NULL;
    self->type = type;
    self->storage = pointer ? PyLong_AsVoidPtr(pointer) : NULL;
    if (!self->storage)
        self->storage = &self->own;
    /* Conversions between families are explicit here, as casts are in C. */
    if (PyErr_Occurred() ||
        (value && value != Py_None && store_integer(type, value, self->storage, NULL) < 0))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void handle_dealloc(PyObject *self) {
    PyTypeObject *cls = Py_TYPE(self);
    cls->tp_free(self);
    Py_DECREF(cls);
}

static PyObject *handle_int(Handle *self) {
    return make_integer(handle_value(self), self->type->is_signed);
}

static PyObject *handle_repr(Handle *self) {
    PyObject *number = handle_int(self);
    PyObject *digits = number ? PyNumber_ToBase(number, self->type->family ? 16 : 10) : NULL;
    PyObject *text = digits ? PyUnicode_FromFormat("<%U %U>", self->type->name, digits) : NULL;
    Py_XDECREF(number);
    Py_XDECREF(digits);
    return text;
}

static PyObject *handle_compare(Handle *self, PyObject *other, int operation) {
    if ((operation != Py_EQ && operation != Py_NE) || !is_handle(other))
        Py_RETURN_NOTIMPLEMENTED;
    Handle *that = (Handle *)other;
    bool related =
        self->type == that->type || (self->type->family && self->type->family == that->type->family);
    return PyBool_FromLong((related && handle_value(self) == handle_value(that)) == (operation == Py_EQ));
}

static Py_hash_t handle_hash(Handle *self) {
    uint64_t value = handle_value(self);
    return (Py_hash_t)((value ^ (value >> 4)) & INT64_MAX);
}

static PyObject *handle_pointer(Handle *self, PyObject *Py_UNUSED(none)) {
    return PyLong_FromVoidPtr(self->storage);
}

static PyObject *handle_reduce(Handle *self, PyObject *Py_UNUSED(none)) {
    return Py_BuildValue("O(N)", Py_TYPE(self), handle_int(self));
}

PyTypeObject HandleType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Handle",
    .tp_basicsize = sizeof(Handle),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = handle_new,
    .tp_repr = (reprfunc)handle_repr,
    .tp_hash = (hashfunc)handle_hash,
    .tp_richcompare = (richcmpfunc)handle_compare,
    .tp_as_number = &(PyNumberMethods){.nb_int = (unaryfunc)handle_int, .nb_index = (unaryfunc)handle_int},
    .tp_methods = (PyMethodDef[]){{"getPtr", METHOD(handle_pointer), METH_NOARGS,
                                   "getPtr($self)\n--\n\nThe address at which the value is stored."},
                                  {"__reduce__", METHOD(handle_reduce), METH_NOARGS, NULL},
                                  {0}},
};

/* A class statement would bring the garbage collector in, which doubles the cost of returning a handle. */
PyObject *handle_class(PyObject *Py_UNUSED(module), PyObject *name) {
    PyType_Slot slots[] = {{Py_tp_dealloc, handle_dealloc}, {0}};
    PyType_Spec spec = {PyUnicode_AsUTF8(name), sizeof(Handle), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                        slots};
    return spec.name ? PyType_FromSpecWithBases(&spec, (PyObject *)&HandleType) : NULL;
}
