/* Structs and their fields. A nested struct is a view into its root, and the root keeps alive whatever
 * its pointer members refer to. */
#include "convert.h"

static Struct *allocate(PyTypeObject *cls, Type *type, Py_ssize_t size, Py_ssize_t align) {
    Struct *self = (Struct *)cls->tp_alloc(cls, 0);
    if (!self)
        return NULL;
    char *room = self->small;
    if (size + align > (Py_ssize_t)sizeof self->small &&
        !(room = self->allocation = PyMem_Calloc(1, (size_t)(size + align)))) {
        Py_DECREF(self);
        return (Struct *)PyErr_NoMemory();
    }
    self->type = (Type *)Py_XNewRef((PyObject *)type);
    self->size = size;
    self->data = room + (-(uintptr_t)room & (uintptr_t)(align - 1));
    return self;
}

static Struct *allocate_structs(PyTypeObject *cls, Type *type, Py_ssize_t count) {
    if (count > PY_SSIZE_T_MAX / 2 / type->size)
        return (Struct *)PyErr_NoMemory();
    Struct *self = allocate(cls, type, count * type->size, type->align);
    for (Py_ssize_t i = 0; self && type->version && i < count; i++)
        write_integer(self->data + i * type->size, 4, type->version);
    return self;
}

Struct *new_struct(Type *type) {
    return allocate_structs(type->cls, type, 1);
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
        self->readonly = root && root->readonly;
    }
    return self;
}

Struct *as_struct(Type *type, PyObject *value) {
    if (is_struct(value) && ((Struct *)value)->type && ((Struct *)value)->type->family == type->family)
        return (Struct *)value;
    wrong_type(value, "%U", type->name);
    return NULL;
}

Struct *as_one_struct(Type *type, PyObject *value) {
    Struct *found = as_struct(type, value);
    if (found && found->size != type->size) {
        PyErr_Format(PyExc_ValueError, "expected one %U, got %zd", type->name, found->size / type->size);
        return NULL;
    }
    return found;
}

/* Calls `visit` for each pointer inside `value` that has something kept for it. With `to`, also copies the
 * bytes there, as they were at the same moment. */
static int each_kept(Struct *value, void *to, int (*visit)(char *pointer, PyObject *kept, void *),
                     void *extra) {
    Struct *root = root_of(value);
    PyObject *items;
    int result;
    Py_BEGIN_CRITICAL_SECTION(root);
    items = root->kept ? PyDict_Items(root->kept) : NULL;
    result = root->kept && !items ? -1 : 0;
    if (to && result == 0)
        memmove(to, value->data, (size_t)value->size);
    Py_END_CRITICAL_SECTION();
    for (Py_ssize_t i = 0; items && result == 0 && i < PyList_GET_SIZE(items); i++) {
        PyObject *item = PyList_GET_ITEM(items, i);
        char *pointer = PyLong_AsVoidPtr(PyTuple_GET_ITEM(item, 0));
        if (pointer >= value->data && pointer < value->data + value->size)
            result = visit(pointer, PyTuple_GET_ITEM(item, 1), extra);
    }
    Py_XDECREF(items);
    return result;
}

Struct *kept_block(Struct *root, void *pointer) {
    PyObject *key = root && root->kept ? PyLong_FromVoidPtr(pointer) : NULL;
    PyObject *kept = key ? PyDict_GetItem(root->kept, key) : NULL;
    Py_XDECREF(key);
    bool is_block = kept && Py_IS_TYPE(kept, &StructType) && points_to(pointer, (Struct *)kept);
    return is_block ? (Struct *)Py_NewRef(kept) : NULL;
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
    return each_kept(source, to, keep_in_copy, &(Copy){scratch, source->data, to});
}

/* ---- counts ---- */

static const Type *innermost(const Type *type) {
    while (is_kind(type, &array_kind))
        type = type->element;
    return type;
}

static bool holds_counts(const Type *type) {
    const Type *definition = innermost(type)->definition;
    return definition && definition->has_counts;
}

static size_t count_of(const Type *list, const char *start) {
    return list->count_size ? read_integer(start + list->count_offset, list->count_size, false) : 0;
}

static int check_fields(const Type *type, const char *data, Py_ssize_t size);

/* A count needs its list to have been set, and must fit in an array. */
static int check_field(const Field *field, const char *start) {
    const Type *type = field->type;
    size_t count = count_of(type, start);
    if (count && (is_kind(type, &list_kind) ? !read_integer(start, 8, false)
                                            : count > (size_t)(type->size / type->element->size))) {
        PyErr_Format(PyExc_ValueError, "a count of %zu goes with a list of %zd %U, in %U.%U", count,
                     is_kind(type, &list_kind) ? 0 : type->size / type->element->size, type->element->name,
                     field->owner->name, field->name);
        return -1;
    }
    return holds_counts(type) ? check_fields(innermost(type), start, type->size) : 0;
}

static int check_fields(const Type *type, const char *data, Py_ssize_t size) {
    PyObject *fields = type->definition->fields;
    for (const char *at = data; at < data + size; at += type->size)
        for (Py_ssize_t i = 0; i < PyList_GET_SIZE(fields); i++) {
            const Field *field = (Field *)PyList_GET_ITEM(fields, i);
            if (!field->unchecked && check_field(field, at + field->offset) < 0)
                return -1;
        }
    return 0;
}

/* A list that was set from Python has a known length, also inside a union. */
static int check_kept_list(char *pointer, PyObject *kept, void *Py_UNUSED(extra)) {
    Struct *block = (Struct *)kept;
    /* Another member of a union may have replaced the pointer since. */
    if (!Py_IS_TYPE(kept, &StructType) || !block->type || !points_to(pointer, block))
        return 0;
    Type *list = block->type;
    size_t count = count_of(list, pointer), length = (size_t)(block->size / list->element->size);
    if (count > length) {
        PyErr_Format(PyExc_ValueError, "a count of %zu goes with a list of %zu %U", count, length,
                     list->element->name);
        return -1;
    }
    /* A struct that points to its own kind can be made into a ring. */
    if (Py_EnterRecursiveCall(" while following a struct's pointers"))
        return -1;
    int result = check_counts(block);
    Py_LeaveRecursiveCall();
    return result;
}

int check_counts(Struct *value) {
    const Type *type = value->type && value->type->element ? value->type->element : value->type;
    if (type && holds_counts(type) && check_fields(innermost(type), value->data, value->size) < 0)
        return -1;
    return each_kept(value, NULL, check_kept_list, NULL);
}

/* Tells a struct's type of a new field. One that is made again, or only for a moment, adds nothing. */
int add_field(Field *field) {
    Type *owner = field->owner->definition;
    if (!owner || field->type == field->owner)
        return 0;
    if (!owner->fields && !(owner->fields = PyList_New(0)))
        return -1;
    for (Py_ssize_t i = 0; i < PyList_GET_SIZE(owner->fields); i++) {
        Field *other = (Field *)PyList_GET_ITEM(owner->fields, i);
        if (other->offset == field->offset && PyUnicode_Compare(other->name, field->name) == 0)
            return 0;
        if (other->offset < field->offset + field->type->size &&
            field->offset < other->offset + other->type->size)
            other->unchecked = field->unchecked = true;
    }
    const char *name = PyUnicode_AsUTF8(field->name);
    if (!name)
        return -1;
    bool counts = field->type->count_size || holds_counts(field->type);
    field->unchecked |= !counts || (strlen(name) > 4 && strcmp(strchr(name, 0) - 4, "_out") == 0);
    owner->has_counts |= counts;
    return PyList_Append(owner->fields, (PyObject *)field);
}

/* ---- the kind ---- */

static int store_struct(Type *type, PyObject *value, void *to, Scratch *scratch) {
    Struct *source = as_one_struct(type, value);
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

/* `Class()` with none of the tuples that tp_new needs. Subclasses do not inherit it. */
static PyObject *struct_call(PyObject *cls, PyObject *const *args, size_t flags, PyObject *keywords) {
    Py_ssize_t count = PyVectorcall_NARGS(flags);
    if (!count && !keywords) {
        static Type *SHARED last;
        Type *type = last;
        if (!type || type->cls != (PyTypeObject *)cls)
            last = type = type_of_class((PyTypeObject *)cls);
        return type ? (PyObject *)allocate((PyTypeObject *)cls, type, type->size, type->align) : NULL;
    }
    PyObject *pointer;
    if (bind_arguments(((PyTypeObject *)cls)->tp_name, signatures.view, 1, args, count, keywords, &pointer) <
        0)
        return NULL;
    PyObject *packed = PyTuple_Pack(1, pointer);
    PyObject *made = packed ? struct_new((PyTypeObject *)cls, packed, NULL) : NULL;
    Py_XDECREF(packed);
    return made;
}

static PyObject *struct_zeros(PyTypeObject *cls, PyObject *number) {
    Type *type = type_of_class(cls);
    Py_ssize_t count = type ? PyNumber_AsSsize_t(number, PyExc_OverflowError) : -1;
    if (count < 0 && !PyErr_Occurred())
        PyErr_Format(PyExc_ValueError, "there cannot be %zd of %U", count, type->name);
    return count < 0 ? NULL : (PyObject *)allocate_structs(cls, type, count);
}

static PyObject *struct_view(PyTypeObject *cls, PyObject *args) {
    unsigned long long address;
    Py_ssize_t count;
    int readonly;
    PyObject *owner;
    Type *type = type_of_class(cls);
    if (!type || !PyArg_ParseTuple(args, "KnpO", &address, &count, &readonly, &owner))
        return NULL;
    if (count < 0 || count > PY_SSIZE_T_MAX / type->size || (count && !address))
        return PyErr_Format(PyExc_ValueError, "there cannot be %zd of %U at address %llu", count, type->name,
                            address);
    Struct *self =
        new_view(cls, type, (void *)(uintptr_t)address, is_struct(owner) ? root_of((Struct *)owner) : NULL);
    if (self) {
        self->size = count * type->size;
        self->readonly |= readonly;
    }
    if (self && !self->root && keep(&(Scratch){.kept = &self->kept}, NULL, owner) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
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
    if (self->allocation)
        PyMem_Free(self->allocation);
    Py_TYPE(self)->tp_free(self);
}

/* What CPython does for a class, less the search for a dict, weak references and a finalizer. */
static void bare_struct_dealloc(Struct *self) {
    PyTypeObject *cls = Py_TYPE(self);
    struct_dealloc(self);
    Py_DECREF(cls);
}

void speed_up_struct_class(PyTypeObject *cls) {
    if (cls->tp_new == struct_new)
        cls->tp_vectorcall = struct_call;
    if (cls->tp_basicsize == sizeof(Struct) && !cls->tp_dictoffset && !cls->tp_weaklistoffset &&
        !cls->tp_finalize)
        cls->tp_dealloc = (destructor)bare_struct_dealloc;
}

static int struct_buffer(Struct *self, Py_buffer *view, int flags) {
    return PyBuffer_FillInfo(view, (PyObject *)self, self->data, self->size, self->readonly, flags);
}

static PyObject *struct_pointer(Struct *self, PyObject *Py_UNUSED(none)) {
    return PyLong_FromVoidPtr(self->data);
}

static int found(char *Py_UNUSED(pointer), PyObject *Py_UNUSED(kept), void *Py_UNUSED(extra)) {
    return 1;
}

static PyObject *struct_has_pointers(Struct *self, PyObject *Py_UNUSED(none)) {
    int result = each_kept(self, NULL, found, NULL);
    return result < 0 ? NULL : PyBool_FromLong(result);
}

static PyObject *struct_kept_length(Struct *self, PyObject *offset) {
    char *pointer = self->data + PyLong_AsSsize_t(offset);
    Struct *block;
    Py_BEGIN_CRITICAL_SECTION(root_of(self));
    block = PyErr_Occurred() ? NULL : kept_block(root_of(self), pointer);
    Py_END_CRITICAL_SECTION();
    Py_ssize_t length = block && block->type ? block->size / block->type->element->size : -1;
    Py_XDECREF(block);
    return PyErr_Occurred() ? NULL : length < 0 ? Py_NewRef(Py_None) : PyLong_FromSsize_t(length);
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
    .tp_setattro = set_struct_attribute,
    .tp_traverse = (traverseproc)struct_traverse,
    .tp_dealloc = (destructor)struct_dealloc,
    .tp_as_buffer = &(PyBufferProcs){.bf_getbuffer = (getbufferproc)struct_buffer},
    .tp_methods = (PyMethodDef[]){{"getPtr", METHOD(struct_pointer), METH_NOARGS,
                                   "getPtr($self)\n--\n\nThe address of the struct."},
                                  {"_zeros", METHOD(struct_zeros), METH_O | METH_CLASS, NULL},
                                  {"_view", METHOD(struct_view), METH_VARARGS | METH_CLASS, NULL},
                                  {"_kept_length", METHOD(struct_kept_length), METH_O, NULL},
                                  {"_has_pointers", METHOD(struct_has_pointers), METH_NOARGS, NULL},
                                  {"__copy__", METHOD(struct_copy), METH_NOARGS, NULL},
                                  {0}},
};
