/* The kinds that hold several values: `T[n]`, `T *` with a count, and a kernel's `void **`. */
#include "convert.h"

static bool is_text(PyObject *value) {
    return PyUnicode_Check(value) || PyBytes_Check(value) || PyByteArray_Check(value);
}

/* A tuple, because converting an element can run Python code that changes a list. */
static inline PyObject *as_tuple(PyObject *value, PyObject *of) {
    if (PyTuple_CheckExact(value))
        return Py_NewRef(value);
    if (PySequence_Check(value) && !is_text(value))
        return PySequence_Tuple(value);
    wrong_type(value, "a sequence of %S", of);
    return NULL;
}

/* The elements go to a block of their own, so that a bad one leaves the destination as it was. */
static Struct *pack(Type *type, PyObject *value) {
    Type *element = type->element;
    PyObject *items = is_struct(value) ? PyTuple_Pack(1, value) : as_tuple(value, element->name);
    if (!items)
        return NULL;
    Struct *block = new_block(type, PyTuple_GET_SIZE(items), element->size, element->align);
    for (Py_ssize_t i = 0; block && i < PyTuple_GET_SIZE(items); i++) {
        Scratch inner = {.kept = &block->kept};
        if (element->kind.store(element, PyTuple_GET_ITEM(items, i), block->data + i * element->size,
                                &inner) < 0) {
            prefix_error("item %zd", i);
            Py_CLEAR(block);
        }
    }
    Py_DECREF(items);
    return block;
}

PyObject *load_elements(Type *element, char *from, Py_ssize_t count, Struct *root) {
    PyObject *list = PyList_New(count);
    for (Py_ssize_t i = 0; list && i < count; i++) {
        PyObject *item = element->kind.load(element, from + i * element->size, root);
        if (item)
            PyList_SET_ITEM(list, i, item);
        else
            Py_CLEAR(list);
    }
    return list;
}

/* ---- T[n] ---- */

static int store_array(Type *type, PyObject *value, void *to, Scratch *scratch) {
    Struct *block = pack(type, value);
    if (!block)
        return -1;
    int result = -1;
    if (block->size == type->size)
        result = copy_struct(block, to, scratch);
    else
        PyErr_Format(PyExc_ValueError, "expected %zd items, got %zd", type->size / type->element->size,
                     block->size / type->element->size);
    Py_DECREF(block);
    return result;
}

static PyObject *load_array(Type *type, void *from, Struct *root) {
    return load_elements(type->element, from, type->size / type->element->size, root);
}

const Kind array_kind = {"array", store_array, load_array};

/* ---- T * ---- */

static int store_list(Type *type, PyObject *value, void *to, Scratch *scratch) {
    if (value == Py_None) {
        scratch->extent = 0;
        write_integer(to, 8, 0);
        return 0;
    }
    Struct *block = pack(type, value);
    int result = block ? keep(scratch, to, (PyObject *)block) : -1;
    if (result == 0) {
        scratch->extent = block->size / type->element->size;
        write_integer(to, 8, block->size ? (uintptr_t)block->data : 0);
    }
    Py_XDECREF(block);
    return result;
}

static PyObject *load_list(Type *type, void *from, Struct *root) {
    char *first = (char *)(uintptr_t)read_integer(from, 8, false);
    if (!first)
        return PyList_New(0);
    Struct *block = kept_block(root, from);
    if (block) {
        PyObject *list = load_elements(type->element, first, block->size / type->element->size, block);
        Py_DECREF(block);
        return list;
    }
    /* The library set this pointer and owns the memory, so the elements are copied out. */
    uint64_t count =
        type->count_size ? read_integer((char *)from + type->count_offset, type->count_size, false) : 1;
    return load_elements(type->element, first, (Py_ssize_t)count, NULL);
}

const Kind list_kind = {"list", store_list, load_list};

/* ---- void **kernelParams, from (values, types) ---- */

/* The ctypes classes seen so far. Programs use a handful, so a search beats a dict. */
static struct {
    PyObject *SHARED ctype;
    Type *type;
} param_types[32];
static SHARED size_t param_type_count;

static void remember_param_type(PyObject *ctype, Type *type) {
    for (size_t i = 0; i < Py_ARRAY_LENGTH(param_types); i++)
        if (param_types[i].ctype == ctype)
            return;
    size_t slot = param_type_count++;
    if (slot < Py_ARRAY_LENGTH(param_types)) {
        param_types[slot].type = (Type *)Py_NewRef(type);
        param_types[slot].ctype = Py_NewRef(ctype);
    }
}

/* Points `*pointer` at the storage of a value that brings its own: a handle, a struct, a ctypes object. */
static COLD int refer_to(PyObject *value, void **pointer, Scratch *scratch) {
    if (PyObject_CheckBuffer(value)) {
        PyObject *pin = PyMemoryView_FromObject(value);
        int result = pin ? keep(scratch, pointer, pin) : -1;
        if (result == 0 && !PyBuffer_IsContiguous(PyMemoryView_GET_BUFFER(pin), 'C'))
            result = wrong_type(value, "a contiguous value");
        if (result == 0)
            *pointer = PyMemoryView_GET_BUFFER(pin)->buf;
        Py_XDECREF(pin);
        return result;
    }
    if (!PyObject_HasAttrString(value, "getPtr"))
        return wrong_type(value, "a handle or a struct, since its type is None");
    PyObject *address = PyObject_CallMethod(value, "getPtr", NULL);
    *pointer = address ? PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(address);
    return PyErr_Occurred() ? -1 : keep(scratch, pointer, value);
}

/* The first use of a ctypes class, and values that are not plain numbers. */
static COLD int store_unusual_param(PyObject *value, PyObject *ctype, void **pointer, Scratch *scratch) {
    PyObject *answer = PyObject_CallFunctionObjArgs(hooks.kernel_param_type, ctype, value, NULL);
    if (!answer)
        return -1;
    Type *type = (Type *)PyTuple_GET_ITEM(answer, 0);
    value = PyTuple_GET_ITEM(answer, 1);
    bool is_scalar = (PyObject *)type != Py_None;
    if (is_scalar)
        remember_param_type(ctype, type);
    int result =
        is_scalar ? type->kind.store(type, value, *pointer, scratch) : refer_to(value, pointer, scratch);
    Py_DECREF(answer);
    return result;
}

/* On entry `*pointer` is the address of eight free bytes. */
static inline int store_param(PyObject *value, PyObject *ctype, void **pointer, Scratch *scratch) {
    if (ctype == Py_None) {
        if (!is_handle(value))
            return refer_to(value, pointer, scratch);
        write_integer(*pointer, 8, handle_bits((Handle *)value));
        return 0;
    }
    bool is_plain = PyLong_CheckExact(value) || PyFloat_CheckExact(value) || is_handle(value);
    for (size_t i = 0; is_plain && i < Py_ARRAY_LENGTH(param_types) && param_types[i].ctype; i++)
        if (param_types[i].ctype == ctype) {
            Type *type = param_types[i].type;
            if (type->kind.store == store_integer && store_plain_integer(type, value, *pointer))
                return 0;
            return type->kind.store(type, value, *pointer, scratch);
        }
    return store_unusual_param(value, ctype, pointer, scratch);
}

static int store_values(PyObject *values, PyObject *ctypes, void *to, Scratch *scratch) {
    Py_ssize_t count = PyTuple_GET_SIZE(values);
    if (count != PyTuple_GET_SIZE(ctypes)) {
        PyErr_Format(PyExc_ValueError, "%zd values go with %zd types", count, PyTuple_GET_SIZE(ctypes));
        return -1;
    }
    Scratch inner = {.kept = scratch->kept};
    void **pointers = (void **)scratch->next;
    Struct *block = NULL;
    if (scratch->end - scratch->next > 16 * count)
        scratch->next += 16 * count;
    else if ((block = new_block(NULL, count, 16, 8))) {
        pointers = (void **)block->data;
        inner.kept = &block->kept;
    } else
        return -1;
    int result = 0;
    for (Py_ssize_t i = 0; result == 0 && i < count; i++) {
        pointers[i] = &pointers[count + i];
        result = store_param(PyTuple_GET_ITEM(values, i), PyTuple_GET_ITEM(ctypes, i), &pointers[i], &inner);
        if (result < 0)
            prefix_error("kernel parameter %zd", i + 1);
    }
    if (result == 0 && block)
        result = keep(scratch, to, (PyObject *)block);
    if (result == 0)
        write_integer(to, 8, (uintptr_t)pointers);
    Py_XDECREF(block);
    return result;
}

static int store_kernel_params(Type *type, PyObject *value, void *to, Scratch *scratch) {
    if (PyTuple_CheckExact(value) && PyTuple_GET_SIZE(value) == 2 &&
        PyTuple_CheckExact(PyTuple_GET_ITEM(value, 0)) && PyTuple_CheckExact(PyTuple_GET_ITEM(value, 1)))
        return store_values(PyTuple_GET_ITEM(value, 0), PyTuple_GET_ITEM(value, 1), to, scratch);
    if (!PyTuple_Check(value) && !PyList_Check(value))
        return store_address(type, value, to, scratch);
    if (PySequence_Fast_GET_SIZE(value) != 2)
        return wrong_type(value, "a pair (values, types), an address or a buffer of pointers");
    PyObject *pair = as_tuple(value, type->name);
    PyObject *values = pair ? as_tuple(PyTuple_GET_ITEM(pair, 0), type->name) : NULL;
    PyObject *ctypes = values ? as_tuple(PyTuple_GET_ITEM(pair, 1), type->name) : NULL;
    int result = ctypes ? store_values(values, ctypes, to, scratch) : -1;
    Py_XDECREF(pair);
    Py_XDECREF(values);
    Py_XDECREF(ctypes);
    return result;
}

static PyObject *load_kernel_params(Type *Py_UNUSED(type), void *from, Struct *Py_UNUSED(root)) {
    return make_integer(read_integer(from, 8, false), false);
}

const Kind kernel_params_kind = {"kernel_params", store_kernel_params, load_kernel_params};
