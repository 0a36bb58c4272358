/* launch(). It packs the arguments that are plainly right; any other goes to Python, which converts it or
 * says what is wrong. So the rules are written once, in cupola.core, and this file may only accept less. */
#include "convert.h"
#include "graph.h"
#include <math.h>

enum { STACK_PARAMETERS = 32, STACK_BYTES = 1024, KNOWN_DEVICES = 16 };

/* What a parameter takes without help from Python. */
enum {
    TAKES_SIGNED = 1,
    TAKES_UNSIGNED = 2,
    TAKES_FLOAT = 4,
    TAKES_INTEGER_AS_FLOAT = 8,
    TAKES_ARRAY = 16,
    TAKES_SIZED = 32,
};

typedef struct {
    unsigned takes, size, offset;
    unsigned misalignment; /* the bits that must be clear in an array's address */
    unsigned long long elements;
} Parameter;

typedef struct {
    PyObject_HEAD
    void *handle;
    Py_ssize_t count, bytes;
    Parameter *parameters;
    SHARED unsigned shared_limit[KNOWN_DEVICES]; /* 0 until a launch there has asked */
} Kernel;

/* ---- Kernel ---- */

static PyObject *kernel_adopt(PyTypeObject *cls, PyObject *args) {
    unsigned long long handle;
    PyObject *rows;
    Kernel *self =
        PyArg_ParseTuple(args, "KO!", &handle, &PyTuple_Type, &rows) ? (Kernel *)cls->tp_alloc(cls, 0) : NULL;
    if (!self)
        return NULL;
    self->handle = (void *)(uintptr_t)handle;
    self->count = PyTuple_GET_SIZE(rows);
    if (!(self->parameters = PyMem_Calloc((size_t)self->count + 1, sizeof(Parameter))))
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; !PyErr_Occurred() && i < self->count; i++) {
        Parameter *p = &self->parameters[i];
        PyArg_ParseTuple(PyTuple_GET_ITEM(rows, i), "IIIK", &p->takes, &p->size, &p->misalignment,
                         &p->elements);
        p->offset = (unsigned)self->bytes;
        self->bytes += (p->size + 7) & ~7u;
    }
    if (PyErr_Occurred())
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void kernel_dealloc(Kernel *self) {
    PyMem_Free(self->parameters);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject KernelType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Kernel",
    .tp_basicsize = sizeof(Kernel),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)kernel_dealloc,
    .tp_methods = (PyMethodDef[]){{"_adopt", METHOD(kernel_adopt), METH_VARARGS | METH_CLASS, NULL}, {0}},
    .tp_members = (PyMemberDef[]){{"_address", T_ULONGLONG, offsetof(Kernel, handle), READONLY, NULL}, {0}},
};

/* ---- arguments ---- */

static inline bool pack_float(const Parameter *p, double number, void *to) {
    float narrow = (float)number;
    if (p->size == 8)
        memcpy(to, &number, 8);
    else
        memcpy(to, &narrow, 4);
    return p->size == 8 || isfinite(narrow);
}

static inline bool pack_integer(const Parameter *p, PyObject *value, void *to) {
    long long number;
    if (!read_long(value, &number))
        return false;
    if (p->takes & TAKES_INTEGER_AS_FLOAT)
        return pack_float(p, (double)number, to);
    memcpy(to, &number, 8);
    return ((p->takes & TAKES_SIGNED) && integer_fits(number, p->size, true)) ||
           ((p->takes & TAKES_UNSIGNED) && integer_fits(number, p->size, false));
}

/* Where only the parameter's size is known, a NumPy scalar is taken at its word. */
static bool pack_sized(const Parameter *p, PyObject *value, void *to) {
    Py_buffer view;
    if (PyObject_GetBuffer(value, &view, PyBUF_SIMPLE) < 0)
        return false;
    bool fits = view.len == p->size;
    if (fits)
        memcpy(to, view.buf, p->size);
    PyBuffer_Release(&view);
    return fits;
}

/* NumPy's scalars and the bindings' handles. */
static bool pack_other_number(const Parameter *p, PyObject *value, void *to) {
    const void *table = NULL;
    bool handle = is_handle(value) && !(p->takes & TAKES_INTEGER_AS_FLOAT);
    Category category = handle ? IS_INTEGER : classify(value, &table);
    bool packed = false;
    if ((p->takes & TAKES_SIZED) && !handle) {
        packed = (category == IS_INTEGER || category == IS_FLOAT) && pack_sized(p, value, to);
    } else if (category == IS_INTEGER) {
        PyObject *number = PyNumber_Index(value);
        packed = number && pack_integer(p, number, to);
        Py_XDECREF(number);
    } else if (category == IS_FLOAT && (p->takes & TAKES_FLOAT)) {
        packed = pack_float(p, PyFloat_AsDouble(value), to) && !PyErr_Occurred();
    }
    if (!packed)
        PyErr_Clear();
    return packed;
}

static inline bool pack_buffer(const Parameter *p, Resource *buffer, int device, void *to) {
    memcpy(to, &buffer->handle, 8);
    return (p->takes & TAKES_ARRAY) && (buffer->device == device || buffer->device == ANY_DEVICE) &&
           !((uintptr_t)buffer->handle & p->misalignment);
}

static inline bool pack(const Parameter *p, PyObject *value, Arrays *arrays, void *to) {
    if (PyLong_CheckExact(value))
        return pack_integer(p, value, to);
    if (PyFloat_CheckExact(value))
        return (p->takes & TAKES_FLOAT) && pack_float(p, PyFloat_AS_DOUBLE(value), to);
    if ((p->takes & TAKES_ARRAY) && plain_array(value, p->elements, arrays, to))
        return !(*(uint64_t *)to & p->misalignment);
    return pack_other_number(p, value, to);
}

static COLD int pack_in_python(Kernel *kernel, Py_ssize_t i, PyObject *value, Stream *stream, void *to) {
    PyObject *bytes = PyObject_CallFunction(hooks.convert_argument, "OnOO", kernel, i, value, stream);
    bool fits = bytes && PyBytes_Check(bytes) && PyBytes_GET_SIZE(bytes) == kernel->parameters[i].size;
    if (fits)
        memcpy(to, PyBytes_AS_STRING(bytes), kernel->parameters[i].size);
    else if (bytes)
        PyErr_Format(PyExc_SystemError, "kernel argument %zd was converted to %R", i + 1, bytes);
    Py_XDECREF(bytes);
    return fits ? 0 : -1;
}

/* ---- the launch ---- */

/* A kernel gets more than 48 KiB of shared memory only once it has been allowed to. */
static COLD int allow_shared(Kernel *kernel, unsigned size, int device) {
    PyObject *limit = PyObject_CallFunction(hooks.allow_shared, "OIi", kernel, size, device);
    if (limit && device < KNOWN_DEVICES)
        kernel->shared_limit[device] = (unsigned)PyLong_AsLong(limit);
    Py_XDECREF(limit);
    return limit ? 0 : -1;
}

static int submit(Stream *stream, Config *config, Kernel *kernel, Arrays *arrays, void **pointers,
                  Destination *destination) {
    LaunchAttribute attributes[MAX_ATTRIBUTES];
    DriverConfig native = {.stream = stream->base.handle, .attributes = attributes};
    if (fill_config(config, &native) < 0)
        return -1;
    if (UNLIKELY(native.shared) &&
        (arrays->device >= KNOWN_DEVICES || native.shared > kernel->shared_limit[arrays->device]) &&
        allow_shared(kernel, native.shared, arrays->device) < 0)
        return -1;
    if (UNLIKELY(destination))
        return destination->take(destination, &native, kernel->handle, pointers, (size_t)kernel->bytes);
    void *event = arrays->producer_count ? EXCHANGE(stream->spare_event, NULL) : NULL;
    Section section;
    /* A launch runs in its stream's context whichever is current; only making an event needs the switch. */
    enter(&section, arrays->producer_count ? stream->base.context : NULL);
    if (arrays->producer_count)
        order_streams(&section, stream, &event, &native.stream, 1, arrays->producers, arrays->producer_count);
    CALL(&section, cuLaunchKernelEx, &native, kernel->handle, pointers, NULL);
    if (arrays->producer_count && arrays->has_temporary)
        order_streams(&section, stream, &event, arrays->producers, arrays->producer_count, &native.stream, 1);
    int result = leave(&section);
    return_spare_event(stream, event);
    return result;
}

/* `space` has room for a pointer and a Resource * per parameter, and then for the values. */
static int pack_and_submit(Stream *stream, Config *config, Kernel *kernel, PyObject *const *values,
                           void **space, Destination *destination) {
    void **pointers = space, *context;
    Resource **held = (Resource **)(space + kernel->count);
    char *packed = (char *)(space + 2 * kernel->count);
    Arrays arrays = {.stream = stream->base.handle ? stream->base.handle : LEGACY_STREAM};
    Py_ssize_t holding = 0;
    int result = locate_stream(stream, &context, &arrays.device);
    for (Py_ssize_t i = 0; result == 0 && i < kernel->count; i++) {
        const Parameter *p = &kernel->parameters[i];
        PyObject *value = values[i];
        void *to = pointers[i] = packed + p->offset;
        bool done = !Py_IS_TYPE(value, (PyTypeObject *)hooks.Buffer) && pack(p, value, &arrays, to);
        if (!done && PyObject_TypeCheck(value, (PyTypeObject *)hooks.Buffer) && ((Resource *)value)->open &&
            (result = hold((Resource *)value)) == 0)
            done = pack_buffer(p, held[holding++] = (Resource *)value, arrays.device, to);
        if (UNLIKELY(!done) && result == 0)
            result = pack_in_python(kernel, i, value, stream, to);
    }
    if (result == 0 &&
        UNLIKELY((result = submit(stream, config, kernel, &arrays, pointers, destination)) < 0))
        explain_error(hooks.launch_error, "(OOO)", stream, config, kernel);
    if (UNLIKELY(open_captures) && result == 0 && !destination)
        result = keep_captured(stream, (PyObject *)kernel, values, kernel->count);
    while (holding)
        drop(held[--holding]);
    return result;
}

static COLD int refuse(const char *expected, PyObject *given) {
    PyErr_Format(PyExc_TypeError, "launch() takes %s, not %s", expected, Py_TYPE(given)->tp_name);
    return -1;
}

int check_launch(PyObject *given, PyObject *config, PyObject *function, PyObject *const *values,
                 Py_ssize_t count, Destination *destination) {
    if (!is_instance(config, &ConfigType))
        return refuse(destination ? "a LaunchConfig" : "a LaunchConfig second", config);
    if (!is_instance(function, &KernelType))
        return refuse(destination ? "a Kernel" : "a Kernel third", function);
    Kernel *kernel = (Kernel *)function;
    if (UNLIKELY(count != kernel->count))
        return raise_returned(PyObject_CallFunction(hooks.count_error, "On", kernel, count));
    void *stack[2 * STACK_PARAMETERS + STACK_BYTES / sizeof(void *)];
    size_t needed = 2 * sizeof(void *) * (size_t)kernel->count + (size_t)kernel->bytes + 8;
    void **space = needed <= sizeof stack ? stack : PyMem_Malloc(needed);
    Stream *stream = space ? take_stream(given) : (Stream *)PyErr_NoMemory();
    int result = stream ? pack_and_submit(stream, (Config *)config, kernel, values, space, destination) : -1;
    if (stream)
        put_stream(stream);
    if (space != stack)
        PyMem_Free(space);
    return result;
}

const char launch_doc[] = "launch($module, stream, config, kernel, *kernel_args)\n--\n\n"
                          "Queue `kernel` on `stream`. Each argument is first checked against the kernel's "
                          "signature, and a wrong one\n"
                          "raises TypeError, ValueError or OverflowError.";

PyObject *launch(PyObject *Py_UNUSED(module), PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *bound[3];
    if (UNLIKELY(keywords && count > 3))
        return PyErr_Format(PyExc_TypeError, "launch() takes the kernel's arguments by position only");
    if (UNLIKELY(keywords || count < 3)) {
        if (bind_arguments("launch", signatures.launch, 3, args, count, keywords, bound) < 0)
            return NULL;
        args = bound;
        count = 3;
    }
    return check_launch(args[0], args[1], args[2], args + 3, count - 3, NULL) < 0 ? NULL : Py_NewRef(Py_None);
}
