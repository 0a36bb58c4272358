/* The Type object, and the kinds that hold one plain value: numbers, enums, addresses and text. */
#include "convert.h"
#include <math.h>

COLD int wrong_type(PyObject *value, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *expected = PyUnicode_FromFormatV(format, values);
    va_end(values);
    if (expected)
        PyErr_Format(PyExc_TypeError, "expected %U, got %s", expected,
                     value == Py_None ? "None" : Py_TYPE(value)->tp_name);
    Py_XDECREF(expected);
    return -1;
}

int keep(Scratch *scratch, void *pointer, PyObject *object) {
    if (!*scratch->kept && !(*scratch->kept = PyDict_New()))
        return -1;
    PyObject *key = PyLong_FromVoidPtr(pointer);
    int result = key ? PyDict_SetItem(*scratch->kept, key, object) : -1;
    Py_XDECREF(key);
    return result;
}

/* ---- integers ---- */

/* The int behind a NumPy integer, a ctypes pointer or another binding's handle. Never truncates a float. */
static COLD PyObject *coerce_integer(Type *type, PyObject *value) {
    if (PyIndex_Check(value))
        return PyNumber_Index(value);
    if (PyObject_HasAttrString(value, "getPtr") && PyObject_HasAttrString(value, "__int__"))
        return PyNumber_Long(value);
    Py_buffer view;
    if (PyObject_CheckBuffer(value) && PyObject_GetBuffer(value, &view, PyBUF_FULL_RO) == 0) {
        bool is_pointer = view.ndim == 0 && view.len == sizeof(void *) && view.format &&
                          strchr("PX&", view.format[view.format[0] == '<']);
        uint64_t address = is_pointer ? read_integer(view.buf, view.len, false) : 0;
        PyBuffer_Release(&view);
        if (is_pointer)
            return make_integer(address, false);
    }
    PyErr_Clear();
    wrong_type(value, type->cls ? "%U or an integer" : "an integer (%U)", type->name);
    return NULL;
}

static COLD int store_unusual_integer(Type *type, PyObject *value, void *to) {
    if (!PyLong_Check(value)) {
        PyObject *number = coerce_integer(type, value);
        int result = number ? store_integer(type, number, to, NULL) : -1;
        Py_XDECREF(number);
        return result;
    }
    if (type->size == 8 && !type->is_signed) {
        uint64_t number = PyLong_AsUnsignedLongLong(value);
        if (!PyErr_Occurred()) {
            write_integer(to, 8, number);
            return 0;
        }
        PyErr_Clear();
    }
    PyErr_Format(PyExc_OverflowError, "%S is out of range for %U", value, type->name);
    return -1;
}

int store_integer(Type *type, PyObject *value, void *to, Scratch *Py_UNUSED(scratch)) {
    return store_plain_integer(type, value, to) ? 0 : store_unusual_integer(type, value, to);
}

static PyObject *load_integer(Type *type, void *from, Struct *Py_UNUSED(root)) {
    return make_integer(read_integer(from, type->size, type->is_signed), type->is_signed);
}

static int store_bool(Type *type, PyObject *value, void *to, Scratch *scratch) {
    uint64_t number = 0;
    if (store_integer(type, value, &number, scratch) < 0)
        return -1;
    write_integer(to, type->size, number != 0);
    return 0;
}

static PyObject *load_bool(Type *type, void *from, Struct *Py_UNUSED(root)) {
    return PyBool_FromLong(read_integer(from, type->size, false) != 0);
}

static PyObject *load_enum(Type *type, void *from, Struct *root) {
    PyObject *number = load_integer(type, from, root);
    if (!number)
        return NULL;
    PyObject *member = Py_XNewRef(PyDict_GetItem(type->members, number));
    if (UNLIKELY(!member))
        member = PyObject_CallOneArg((PyObject *)type->cls, number);
    Py_DECREF(number);
    return member;
}

/* ---- handles that are plain ints, of libraries that would crash on a destroyed one ---- */

static COLD int refuse_destroyed(Type *type) {
    PyErr_Format(PyExc_ValueError, "this %U has been destroyed", type->name);
    return -1;
}

static int store_tracked(Type *type, PyObject *value, void *to, Scratch *scratch) {
    if (store_integer(type, value, to, scratch) < 0)
        return -1;
    PyObject *address = load_integer(type, to, NULL);
    int destroyed = address ? PyDict_Contains(type->members, address) : -1;
    Py_XDECREF(address);
    return destroyed > 0 ? refuse_destroyed(type) : destroyed;
}

static int store_destroyed(Type *type, PyObject *value, void *to, Scratch *scratch) {
    PyObject *address = store_tracked(type, value, to, scratch) == 0 ? load_integer(type, to, NULL) : NULL;
    /* Of two threads that got this far, the one whose own int is stored goes on. */
    PyObject *first =
        address && read_integer(to, 8, false) ? PyDict_SetDefault(type->members, address, address) : address;
    int result = !first ? -1 : first == address ? 0 : refuse_destroyed(type);
    Py_XDECREF(address);
    return result;
}

/* The library's allocator reuses addresses, which also keeps the set small. */
static PyObject *load_tracked(Type *type, void *from, Struct *root) {
    PyObject *address = load_integer(type, from, root);
    if (address && PyDict_DelItem(type->members, address) < 0)
        PyErr_Clear();
    return address;
}

/* ---- floats ---- */

static int store_float(Type *type, PyObject *value, void *to, Scratch *Py_UNUSED(scratch)) {
    double number = PyFloat_CheckExact(value) ? PyFloat_AS_DOUBLE(value) : PyFloat_AsDouble(value);
    if (number == -1.0 && PyErr_Occurred())
        return -1;
    if (type->size == 8) {
        memcpy(to, &number, 8);
        return 0;
    }
    float narrow = (float)number;
    if (UNLIKELY(isinf(narrow) && !isinf(number))) {
        PyErr_Format(PyExc_OverflowError, "%S is out of range for float", value);
        return -1;
    }
    memcpy(to, &narrow, 4);
    return 0;
}

static PyObject *load_float(Type *type, void *from, Struct *Py_UNUSED(root)) {
    return PyFloat_FromDouble(type->size == 8 ? PyFloat_Unpack8(from, 1) : PyFloat_Unpack4(from, 1));
}

/* ---- void * ---- */

/* The memoryview that is kept pins the memory: a bytearray cannot be resized under a running call. */
static int store_buffer(Type *type, PyObject *value, void *to, Scratch *scratch) {
    PyObject *pin = PyMemoryView_FromObject(value);
    if (!pin)
        return -1;
    Py_buffer *view = PyMemoryView_GET_BUFFER(pin);
    int result = -1;
    /* Much CUDA code has the library fill a fresh `b" " * n`. Python shares those of one byte or none. */
    bool fillable = !view->readonly || !view->len || (PyBytes_CheckExact(value) && view->len > 1);
    if (!PyBuffer_IsContiguous(view, 'A'))
        PyErr_SetString(PyExc_ValueError, "the buffer is not contiguous");
    else if (view->format && strcmp(view->format, "O") == 0)
        PyErr_SetString(PyExc_TypeError, "the buffer holds Python objects");
    else if (type->writable && !fillable)
        PyErr_SetString(PyExc_TypeError, "the buffer is read-only, but the call writes to it");
    else if ((result = keep(scratch, to, pin)) == 0) {
        memcpy(to, &view->buf, sizeof(void *));
        scratch->extent = view->len;
    }
    Py_DECREF(pin);
    return result;
}

int store_address(Type *type, PyObject *value, void *to, Scratch *scratch) {
    scratch->extent = -1;
    if (PyLong_Check(value))
        return store_integer(type, value, to, scratch);
    if (value == Py_None) {
        scratch->extent = 0;
        write_integer(to, 8, 0);
        return 0;
    }
    /* A NumPy integer has a buffer too, but it means an address. An array has __index__, but is a sequence.
     */
    if (PyIndex_Check(value) && !PySequence_Check(value))
        return store_integer(type, value, to, scratch);
    if (PyObject_CheckBuffer(value))
        return PyObject_HasAttrString(value, "is_integer") ? wrong_type(value, "an address or a buffer")
                                                           : store_buffer(type, value, to, scratch);
    if (PyObject_HasAttrString(value, "getPtr"))
        return store_integer(type, value, to, scratch);
    return wrong_type(value, "an address, a buffer or None");
}

/* ---- const char * ---- */

static int store_string(Type *Py_UNUSED(type), PyObject *value, void *to, Scratch *scratch) {
    PyObject *text = NULL;
    if (PyBytes_Check(value) || PyByteArray_Check(value))
        text = PyBytes_FromObject(value);
    else if (PyUnicode_Check(value))
        text = PyUnicode_AsEncodedString(value, "utf-8", "surrogateescape");
    else if (PyObject_HasAttrString(value, "__fspath__"))
        PyUnicode_FSConverter(value, &text);
    else
        wrong_type(value, "bytes, str or a path");
    if (!text)
        return -1;
    /* NULs at the end cut nothing off, and text that CUDA returned has them. */
    const char *start = PyBytes_AS_STRING(text);
    Py_ssize_t length = PyBytes_GET_SIZE(text), cut = (Py_ssize_t)strlen(start);
    while (length > cut && !start[length - 1])
        length--;
    int result = -1;
    if (length > cut)
        PyErr_Format(PyExc_ValueError, "the text has a NUL at byte %zd, where C would cut it", cut);
    else if ((result = keep(scratch, to, text)) == 0)
        memcpy(to, &start, sizeof start);
    Py_DECREF(text);
    return result;
}

static PyObject *load_string(Type *Py_UNUSED(type), void *from, Struct *Py_UNUSED(root)) {
    const char *text;
    memcpy(&text, from, sizeof text);
    return text ? PyBytes_FromString(text) : Py_NewRef(Py_None);
}

static PyObject *load_text(Type *type, void *from, Struct *root) {
    PyObject *bytes = load_string(type, from, root);
    if (bytes && bytes != Py_None)
        Py_SETREF(bytes, PyUnicode_FromEncodedObject(bytes, "utf-8", "surrogateescape"));
    return bytes;
}

/* ---- char[n], as bytes or as text ---- */

static int store_bytes(Type *type, PyObject *value, void *to, Scratch *Py_UNUSED(scratch)) {
    Py_buffer view;
    if (PyObject_GetBuffer(value, &view, PyBUF_SIMPLE) < 0)
        return -1;
    int result = view.len <= type->size ? 0 : -1;
    if (result == 0) {
        memmove(to, view.buf, (size_t)view.len);
        memset((char *)to + view.len, 0, (size_t)(type->size - view.len));
    } else
        PyErr_Format(PyExc_ValueError, "%zd bytes do not fit in %zd", view.len, type->size);
    PyBuffer_Release(&view);
    return result;
}

static PyObject *load_bytes(Type *type, void *from, Struct *Py_UNUSED(root)) {
    return PyBytes_FromStringAndSize(from, type->size);
}

static int store_chars(Type *type, PyObject *value, void *to, Scratch *Py_UNUSED(scratch)) {
    PyObject *kept = NULL;
    const char *text;
    int result = store_string(type, value, &text, &(Scratch){.kept = &kept});
    if (result == 0 && (Py_ssize_t)strlen(text) >= type->size) {
        PyErr_Format(PyExc_ValueError, "%zu bytes and a NUL do not fit in %zd", strlen(text), type->size);
        result = -1;
    }
    if (result == 0)
        strncpy(to, text, (size_t)type->size);
    Py_XDECREF(kept);
    return result;
}

PyObject *decode_chars(const char *from, Py_ssize_t size) {
    return PyUnicode_DecodeUTF8(from, size ? (Py_ssize_t)strnlen(from, (size_t)size) : 0, "surrogateescape");
}

static PyObject *load_chars(Type *type, void *from, Struct *Py_UNUSED(root)) {
    return decode_chars(from, type->size);
}

/* ---- Type ---- */

static const Kind *const kinds[] = {
    &(const Kind){"int", store_integer, load_integer},
    &(const Kind){"bool", store_bool, load_bool},
    &(const Kind){"enum", store_integer, load_enum},
    &(const Kind){"float", store_float, load_float},
    &(const Kind){"address", store_address, load_integer},
    &(const Kind){"string", store_string, load_string},
    &(const Kind){"bytes", store_bytes, load_bytes},
    &(const Kind){"text", store_string, load_text},
    &(const Kind){"chars", store_chars, load_chars},
    &(const Kind){"tracked", store_tracked, load_tracked},
    &(const Kind){"destroyed", store_destroyed, load_tracked},
    &handle_kind,
    &struct_kind,
    &array_kind,
    &list_kind,
    &kernel_params_kind,
};

static PyObject *type_new(PyTypeObject *cls, PyObject *args, PyObject *keywords) {
    static char *parameters[] = {
        "kind",   "name",    "size",    "align",        "signed",     "writable",      "cls",     "members",
        "family", "accepts", "element", "count_offset", "count_size", "takes_address", "version", NULL};
    Type given = {.align = 8};
    const char *kind;
    int is_signed = 0, writable = 0, takes_address = 0;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "sUn|$nppO!O!UO!O!nnpI", parameters, &kind, &given.name,
                                     &given.size, &given.align, &is_signed, &writable, &PyType_Type,
                                     &given.cls, &PyDict_Type, &given.members, &given.family, &PyTuple_Type,
                                     &given.accepts, &TypeType, &given.element, &given.count_offset,
                                     &given.count_size, &takes_address, &given.version))
        return NULL;
    for (size_t i = 0; i < Py_ARRAY_LENGTH(kinds); i++)
        if (strcmp(kinds[i]->name, kind) == 0)
            given.kind = *kinds[i];
    if (!given.kind.name)
        return PyErr_Format(PyExc_ValueError, "there is no kind '%s'", kind);
    given.is_signed = is_signed;
    given.writable = writable;
    given.takes_address = takes_address;
    if (given.size == 8 || given.size == 4 || given.size == 2 || given.size == 1) {
        given.most = (long long)(UINT64_MAX >> (64 - 8 * given.size + (is_signed || given.size == 8)));
        given.least = is_signed ? -given.most - 1 : 0;
    }
    Type *self = (Type *)cls->tp_alloc(cls, 0);
    if (!self)
        return NULL;
    memcpy(&self->kind, &given.kind, sizeof(Type) - offsetof(Type, kind));
    Py_INCREF(self->name);
    Py_XINCREF(self->members);
    Py_XINCREF(self->accepts);
    Py_XINCREF(self->element);
    if (Py_XNewRef(self->family))
        PyUnicode_InternInPlace(&self->family);
    if (Py_XNewRef((PyObject *)self->cls))
        Py_INCREF(self); /* instances borrow it */
    if (self->cls && is_kind(self, &struct_kind))
        speed_up_struct_class(self->cls);
    if (self->cls && is_kind(self, &struct_kind)) {
        Type *base = type_of_class(self->cls); /* only inherited, so far */
        PyErr_Clear();
        self->definition = base && base->family == self->family ? base->definition : self;
    }
    return (PyObject *)self;
}

static void type_dealloc(Type *self) {
    Py_XDECREF(self->name);
    Py_XDECREF(self->members);
    Py_XDECREF(self->family);
    Py_XDECREF(self->accepts);
    Py_XDECREF(self->element);
    Py_TYPE(self)->tp_free(self);
}

Type *type_of_class(PyTypeObject *cls) {
    PyObject *type = PyObject_GetAttr((PyObject *)cls, names._type);
    PyTypeObject *made_for = type && Py_IS_TYPE(type, &TypeType) ? ((Type *)type)->cls : NULL;
    bool fits = made_for == cls || (made_for && PyType_IsSubtype(cls, made_for));
    Py_XDECREF(type);
    if (!fits)
        PyErr_Format(PyExc_TypeError, "%s does not stand for a C type", cls->tp_name);
    return fits ? (Type *)type : NULL;
}

static PyObject *type_read(Type *self, PyObject *address) {
    void *from = PyLong_AsVoidPtr(address);
    return PyErr_Occurred() ? NULL : self->kind.load(self, from, NULL);
}

static PyObject *type_write(Type *self, PyObject *args) {
    unsigned long long to;
    PyObject *value, *kept = NULL;
    if (!PyArg_ParseTuple(args, "KO", &to, &value))
        return NULL;
    Scratch scratch = {.kept = &kept, .extent = -1};
    PyObject *result = NULL;
    if (self->kind.store(self, value, (void *)(uintptr_t)to, &scratch) == 0)
        result = Py_BuildValue("On", kept ? kept : Py_None, scratch.extent);
    Py_XDECREF(kept);
    return result;
}

PyTypeObject TypeType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Type",
    .tp_basicsize = sizeof(Type),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = type_new,
    .tp_dealloc = (destructor)type_dealloc,
    .tp_methods = (PyMethodDef[]){{"read", METHOD(type_read), METH_O, NULL},
                                  {"write", METHOD(type_write), METH_VARARGS, NULL},
                                  {0}},
    .tp_members = (PyMemberDef[]){{"name", T_OBJECT, offsetof(Type, name), READONLY, NULL},
                                  {"size", T_PYSSIZET, offsetof(Type, size), READONLY, NULL},
                                  {"align", T_PYSSIZET, offsetof(Type, align), READONLY, NULL},
                                  {"cls", T_OBJECT, offsetof(Type, cls), READONLY, NULL},
                                  {0}},
};
