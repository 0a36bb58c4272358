/* Structs and their fields. A nested struct is a view into its root, and the root keeps alive whatever
 * its pointer members refer to. */
#include "convert.h"

static Struct *allocate(PyTypeObject *cls, Type *type, Py_ssize_t size, Py_ssize_t align) {
    Struct *self = (Struct *)cls->tp_alloc(cls, 0);
    if (!self)
        return NULL;
    if (!(self->allocation = PyMem_Calloc(1, (size_t)(size + align)))) {
        Py_DECREF(self);
        return (Struct *)PyErr_NoMemory();
    }
    self->type = (Type *)Py_XNewRef((PyObject *)type);
    self->size = size;
    self->data = (char *)self->allocation + (-(uintptr_t)self->allocation & (uintptr_t)(align - 1));
    return self;
}

Struct *new_struct(Type *type) {
    return allocate(type->cls, type, type->size, type->align);
}

Struct *new_block(Type *type, Py_ssize_t count, Py_ssize_t size, Py_ssize_t align) {
    if (count > PY_SSIZE_T_MAX / 2 / size)
        return (Struct *)PyErr_NoMemory();
    return allocate(&StructType, type, count * size, align);
}

static Struct *new_view(PyTypeObject *cls, Type *type, void *data, Struct *root) {
    Struct *self = (Struct *)cls->tp_alloc(cls, 0);
    if (self) {
        self->type = (Type *)Py_NewRef(type);
        self->data = data;
        self->size = type->size;
        self->root = (Struct *)Py_XNewRef((PyObject *)root);
    }
    return self;
}

Struct *as_struct(Type *type, PyObject *value) {
    if (is_struct(value) && ((Struct *)value)->type && ((Struct *)value)->type->family == type->family)
        return (Struct *)value;
    wrong_type(value, "%U", type->name);
    return NULL;
}

/* Calls `visit` for each pointer inside `value` that has something kept for it. */
static int each_kept(Struct *value, int (*visit)(char *pointer, PyObject *kept, void *), void *extra) {
    if (!root_of(value)->kept)
        return 0;
    PyObject *items = PyDict_Items(root_of(value)->kept);
    int result = items ? 0 : -1;
    for (Py_ssize_t i = 0; result == 0 && i < PyList_GET_SIZE(items); i++) {
        PyObject *item = PyList_GET_ITEM(items, i);
        char *pointer = PyLong_AsVoidPtr(PyTuple_GET_ITEM(item, 0));
        if (pointer >= value->data && pointer < value->data + value->size)
            result = visit(pointer, PyTuple_GET_ITEM(item, 1), extra);
    }
    Py_XDECREF(items);
    return result;
}

typedef struct {
    Scratch *scratch;
    char *from, *to;
} Copy;

static int keep_in_copy(char *pointer, PyObject *kept, void *extra) {
    Copy *copy = extra;
    return keep(copy->scratch, copy->to + (pointer - copy->from), kept);
}

int copy_struct(Struct *source, void *to, Scratch *scratch) {
    if (each_kept(source, keep_in_copy, &(Copy){scratch, source->data, to}) < 0)
        return -1;
    memmove(to, source->data, (size_t)source->size);
    return 0;
}

static int check_count(char *pointer, PyObject *kept, void *Py_UNUSED(extra)) {
    Struct *block = (Struct *)kept;
    /* Another member of a union may have replaced the pointer since. */
    if (!Py_IS_TYPE(kept, &StructType) || !block->type || !points_to(pointer, block))
        return 0;
    Type *list = block->type;
    size_t length = (size_t)(block->size / list->element->size);
    size_t count = list->count_size ? read_integer(pointer + list->count_offset, list->count_size, false) : 0;
    if (count > length) {
        PyErr_Format(PyExc_ValueError, "a count of %zu goes with a list of %zu %U", count, length,
                     list->element->name);
        return -1;
    }
    return check_counts(block);
}

int check_counts(Struct *value) {
    return each_kept(value, check_count, NULL);
}

static int store_struct(Type *type, PyObject *value, void *to, Scratch *scratch) {
    Struct *source = as_struct(type, value);
    return source ? copy_struct(source, to, scratch) : -1;
}

static PyObject *load_struct(Type *type, void *from, Struct *root) {
    if (root)
        return (PyObject *)new_view(type->cls, type, from, root);
    Struct *copy = new_struct(type);
    if (copy)
        memcpy(copy->data, from, (size_t)type->size);
    return (PyObject *)copy;
}

const Kind struct_kind = {"struct", store_struct, load_struct};

/* ---- the base class of structs ---- */

static PyObject *struct_new(PyTypeObject *cls, PyObject *args, PyObject *keywords) {
    static char *parameters[] = {"_ptr", NULL};
    PyObject *pointer = NULL;
    Type *type = type_of_class(cls);
    if (!type || !PyArg_ParseTupleAndKeywords(args, keywords, "|O!", parameters, &PyLong_Type, &pointer))
        return NULL;
    void *data = pointer ? PyLong_AsVoidPtr(pointer) : NULL;
    if (PyErr_Occurred())
        return NULL;
    return (PyObject *)(data ? new_view(cls, type, data, NULL)
                             : allocate(cls, type, type->size, type->align));
}

static int struct_traverse(Struct *self, visitproc visit, void *arg) {
    Py_VISIT(self->root);
    Py_VISIT(self->kept);
    return 0;
}

static void struct_dealloc(Struct *self) {
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->type);
    Py_XDECREF(self->root);
    Py_XDECREF(self->kept);
    PyMem_Free(self->allocation);
    Py_TYPE(self)->tp_free(self);
}

static int struct_buffer(Struct *self, Py_buffer *view, int flags) {
    return PyBuffer_FillInfo(view, (PyObject *)self, self->data, self->size, 0, flags);
}

static PyObject *struct_pointer(Struct *self, PyObject *Py_UNUSED(none)) {
    return PyLong_FromVoidPtr(self->data);
}

static int found(char *Py_UNUSED(pointer), PyObject *Py_UNUSED(kept), void *Py_UNUSED(extra)) {
    return 1;
}

static PyObject *struct_has_pointers(Struct *self, PyObject *Py_UNUSED(none)) {
    int result = each_kept(self, found, NULL);
    return result < 0 ? NULL : PyBool_FromLong(result);
}

static PyObject *struct_copy(Struct *self, PyObject *Py_UNUSED(none)) {
    Struct *copy = allocate(Py_TYPE(self), self->type, self->size, self->type ? self->type->align : 8);
    if (copy && copy_struct(self, copy->data, &(Scratch){.kept = &copy->kept}) < 0)
        Py_CLEAR(copy);
    return (PyObject *)copy;
}

PyTypeObject StructType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Struct",
    .tp_basicsize = sizeof(Struct),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = struct_new,
    .tp_traverse = (traverseproc)struct_traverse,
    .tp_dealloc = (destructor)struct_dealloc,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = (getbufferproc)struct_buffer},
    .tp_methods = (PyMethodDef[]){{"getPtr", METHOD(struct_pointer), METH_NOARGS,
                                   "getPtr($self)\n--\n\nThe address of the struct."},
                                  {"_has_pointers", METHOD(struct_has_pointers), METH_NOARGS, NULL},
                                  {"__copy__", METHOD(struct_copy), METH_NOARGS, NULL},
                                  {0}},
};

/* ---- the descriptor of one field ---- */

typedef struct {
    PyObject_HEAD
    PyObject *name;
    Type *owner, *type;
    Py_ssize_t offset;
} Field;

static PyObject *field_new(PyTypeObject *cls, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    Field given;
    if (!PyArg_ParseTuple(args, "O!UnO!", &TypeType, &given.owner, &given.name, &given.offset, &TypeType,
                          &given.type))
        return NULL;
    Field *self = (Field *)cls->tp_alloc(cls, 0);
    if (self) {
        self->name = Py_NewRef(given.name);
        self->owner = (Type *)Py_NewRef(given.owner);
        self->type = (Type *)Py_NewRef(given.type);
        self->offset = given.offset;
    }
    return (PyObject *)self;
}

static void field_dealloc(Field *self) {
    Py_DECREF(self->name);
    Py_DECREF(self->owner);
    Py_DECREF(self->type);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *field_get(Field *self, PyObject *object, PyObject *Py_UNUSED(cls)) {
    if (!object)
        return Py_NewRef(self);
    Struct *holder = as_struct(self->owner, object);
    if (!holder)
        return NULL;
    PyObject *value;
    Py_BEGIN_CRITICAL_SECTION(root_of(holder));
    value = self->type->kind.load(self->type, holder->data + self->offset, root_of(holder));
    Py_END_CRITICAL_SECTION();
    if (value && self->type->element)
        Py_SETREF(value, PyObject_CallFunctionObjArgs(hooks.live_list, value, object, self->name, NULL));
    return value;
}

static int field_set(Field *self, PyObject *object, PyObject *value) {
    Struct *holder = as_struct(self->owner, object);
    if (!holder)
        return -1;
    if (!value) {
        PyErr_SetString(PyExc_AttributeError, "a struct field cannot be deleted");
        return -1;
    }
    int result;
    Scratch scratch = {.kept = &root_of(holder)->kept};
    Py_BEGIN_CRITICAL_SECTION(root_of(holder));
    result = self->type->kind.store(self->type, value, holder->data + self->offset, &scratch);
    Py_END_CRITICAL_SECTION();
    if (result < 0)
        prefix_error("%U.%U", holder->type->name, self->name);
    return result;
}

static PyObject *field_is_list(Field *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(is_kind(self->type, &list_kind));
}

PyTypeObject FieldType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Field",
    .tp_basicsize = sizeof(Field),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = field_new,
    .tp_dealloc = (destructor)field_dealloc,
    .tp_descr_get = (descrgetfunc)field_get,
    .tp_descr_set = (descrsetfunc)field_set,
    .tp_getset = (PyGetSetDef[]){{"is_list", (getter)field_is_list, NULL, NULL, NULL}, {0}},
};
