/* Makes views. An array that is plainly readable is read here, and Python has the rules for the rest. */
#include "view.h"
#include "convert.h"

View *new_view(PyTypeObject *cls, const Tensor *tensor, PyObject *exporter, PyObject *keeper) {
    int count = tensor->dimensions;
    if (UNLIKELY(count < 0 || count > MAX_DIMENSIONS))
        return (View *)PyErr_Format(PyExc_ValueError, "a view has at most %d dimensions, not %d",
                                    MAX_DIMENSIONS, count);
    View *self = (View *)cls->tp_alloc(cls, 0);
    if (!self)
        return NULL;
    int64_t *shape = count <= INLINE_DIMENSIONS ? self->extents : PyMem_New(int64_t, 2 * (size_t)count);
    if (UNLIKELY(!shape)) {
        Py_DECREF(self);
        return (View *)PyErr_NoMemory();
    }
    self->tensor = *tensor;
    self->tensor.data = (char *)tensor->data + tensor->byte_offset;
    self->tensor.byte_offset = 0;
    self->tensor.shape = shape;
    self->tensor.strides = shape + count;
    self->implicit_strides = !tensor->strides;
    uint64_t dense = 1;
    for (int i = count - 1; i >= 0; i--) {
        shape[i] = tensor->shape[i];
        shape[count + i] = tensor->strides ? tensor->strides[i] : (int64_t)dense;
        dense *= (uint64_t)shape[i];
    }
    self->exporter = Py_NewRef(exporter);
    self->keeper = Py_XNewRef(keeper);
    return self;
}

static int view_traverse(View *self, visitproc visit, void *arg) {
    Py_VISIT(self->exporter);
    Py_VISIT(self->keeper);
    return 0;
}

static void view_dealloc(View *self) {
    PyObject_GC_UnTrack(self);
    if (UNLIKELY(self->tensor.shape != self->extents))
        PyMem_Free(self->tensor.shape);
    Py_XDECREF(self->keeper);
    Py_XDECREF(self->exporter);
    Py_TYPE(self)->tp_free(self);
}

/* Making an event is a fifth of the cost of ordering, so each device keeps one, for the first context that
 * asks. That is known by its number, since a context that is reset keeps its address but not its events. */
static struct Spare {
    _Atomic unsigned long long context;
    void *_Atomic event;
} spares[16];

static struct Spare *spare_here(int device) {
    unsigned long long here, first = 0;
    if (device >= (int)(sizeof spares / sizeof *spares) || driver.cuCtxGetId(NULL, &here) != 0)
        return NULL;
    struct Spare *spare = &spares[device];
    return spare->context == here + 1 || atomic_compare_exchange_strong(&spare->context, &first, here + 1)
               ? spare
               : NULL;
}

/* Python takes over where the array's device is not the current one. */
static int order(View *self, void *consumer, void *producer) {
    int device;
    self->producer = producer;
    if (!driver_loaded && load_driver() < 0)
        return -1;
    if (driver.cuCtxGetDevice(&device) == 0 && device == self->tensor.device_id) {
        Section section;
        enter(&section, NULL);
        struct Spare *spare = spare_here(device);
        void *event = spare ? atomic_exchange(&spare->event, NULL) : NULL;
        Stream borrowed = {
            .base = {.handle = consumer, .context = spare}}; /* with none, the event is destroyed */
        order_streams(&section, &borrowed, &event, &consumer, 1, &producer, 1);
        if (spare && event && (event = atomic_exchange(&spare->event, event)))
            driver.cuEventDestroy(event);
        if (leave(&section) == 0)
            return 0;
        PyErr_Clear();
    }
    PyObject *done = PyObject_CallMethod((PyObject *)self, "_order", "NN", PyLong_FromVoidPtr(consumer),
                                         PyLong_FromVoidPtr(producer));
    Py_XDECREF(done);
    return done ? 0 : -1;
}

/* `fallback` names the class method that takes whatever is not plain. */
static inline PyObject *from_array(PyTypeObject *cls, PyObject *const *args, Py_ssize_t count,
                                   PyObject *keywords, const char *name, const char *fallback) {
    PyObject *bound[2];
    if (UNLIKELY(count != 2 || keywords)) {
        if (bind_arguments(name, signatures.from_array, 1, args, count, keywords, bound) < 0)
            return NULL;
        bound[1] = bound[1] ? bound[1] : Py_None;
        args = bound;
    }
    PyObject *number = is_handle(args[1]) ? PyNumber_Index(args[1]) : Py_NewRef(args[1]);
    long long consumer = -2;
    if (!number)
        return NULL;
    if (!PyLong_CheckExact(number) || !read_long(number, &consumer))
        consumer = -2;
    Py_DECREF(number);
    Tensor tensor;
    int64_t room[2 * INLINE_DIMENSIONS];
    void *producer = NULL;
    if (consumer < -1 || !read_array(args[0], &tensor, room, consumer == -1 ? NULL : &producer))
        return PyObject_CallMethod((PyObject *)cls, fallback, "OO", args[0], args[1]);
    View *self = new_view(cls, &tensor, args[0], NULL);
    void *waiting = consumer ? (void *)(uintptr_t)consumer : LEGACY_STREAM;
    if (self && UNLIKELY(producer && producer != waiting) && order(self, waiting, producer) < 0)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *view_from_any(PyTypeObject *cls, PyObject *const *args, Py_ssize_t count,
                               PyObject *keywords) {
    return from_array(cls, args, count, keywords, "from_any_interface", "_from_any");
}

static PyObject *view_from_dlpack(PyTypeObject *cls, PyObject *const *args, Py_ssize_t count,
                                  PyObject *keywords) {
    return from_array(cls, args, count, keywords, "from_dlpack", "_from_dlpack");
}

static PyObject *view_make(PyTypeObject *cls, PyObject *args) {
    Tensor tensor = {0};
    unsigned long long address;
    PyObject *shape, *strides, *exporter, *keeper;
    int readonly;
    if (!PyArg_ParseTuple(args, "K(ii)(bbH)O!OpOO", &address, &tensor.device_type, &tensor.device_id,
                          &tensor.code, &tensor.bits, &tensor.lanes, &PyTuple_Type, &shape, &strides,
                          &readonly, &exporter, &keeper))
        return NULL;
    int64_t extents[2][MAX_DIMENSIONS];
    tensor.data = (void *)(uintptr_t)address;
    tensor.dimensions = (int)PyTuple_GET_SIZE(shape);
    tensor.shape = extents[0];
    tensor.strides = strides == Py_None ? NULL : extents[1];
    for (int i = 0; i < tensor.dimensions && i < MAX_DIMENSIONS && !PyErr_Occurred(); i++) {
        extents[0][i] = PyLong_AsLongLong(PyTuple_GET_ITEM(shape, i));
        PyObject *stride = tensor.strides && !PyErr_Occurred() ? PyTuple_GetItem(strides, i) : NULL;
        extents[1][i] = stride ? PyLong_AsLongLong(stride) : 0;
    }
    View *self = PyErr_Occurred() ? NULL : new_view(cls, &tensor, exporter, keeper);
    if (self)
        self->readonly = (char)readonly;
    return (PyObject *)self;
}

static PyObject *view_export(View *self, PyObject *versioned) {
    return export_tensor((PyObject *)self, &self->tensor, self->readonly, versioned == Py_True);
}

PyObject *extents_tuple(const int64_t *extents, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *number = PyLong_FromLongLong(extents[i]);
        if (number)
            PyTuple_SET_ITEM(tuple, i, number);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}

static PyObject *view_shape(View *self, void *Py_UNUSED(closure)) {
    return extents_tuple(self->tensor.shape, self->tensor.dimensions);
}

static PyObject *view_strides(View *self, void *Py_UNUSED(closure)) {
    return self->implicit_strides ? Py_NewRef(Py_None)
                                  : extents_tuple(self->tensor.strides, self->tensor.dimensions);
}

static PyObject *view_device_id(View *self, void *Py_UNUSED(closure)) {
    return PyLong_FromLong(self->tensor.device_type == DL_CPU ? -1 : self->tensor.device_id);
}

static PyObject *view_is_device_accessible(View *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(self->tensor.device_type != DL_CPU);
}

static PyObject *view_element(View *self, void *Py_UNUSED(closure)) {
    return Py_BuildValue("iii", self->tensor.code, self->tensor.bits, self->tensor.lanes);
}

static PyObject *view_dlpack_device(View *self, PyObject *Py_UNUSED(none)) {
    return Py_BuildValue("ii", self->tensor.device_type, self->tensor.device_id);
}

#define ORDERS "Work on the stream `stream_ptr` is ordered after the producer's; -1 leaves that to you."

PyTypeObject ViewType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.View",
    .tp_basicsize = sizeof(View),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = (traverseproc)view_traverse,
    .tp_dealloc = (destructor)view_dealloc,
    .tp_methods =
        (PyMethodDef[]){
            {"from_any_interface", METHOD(view_from_any), METH_FASTCALL | METH_KEYWORDS | METH_CLASS,
             "from_any_interface($type, obj, stream_ptr=None)\n--\n\n"
             "View anything with DLPack or the CUDA Array Interface.\n" ORDERS},
            {"from_dlpack", METHOD(view_from_dlpack), METH_FASTCALL | METH_KEYWORDS | METH_CLASS,
             "from_dlpack($type, obj, stream_ptr=None)\n--\n\nView anything with DLPack.\n" ORDERS},
            {"__dlpack_device__", METHOD(view_dlpack_device), METH_NOARGS, NULL},
            {"_make", METHOD(view_make), METH_VARARGS | METH_CLASS, NULL},
            {"_export", METHOD(view_export), METH_O, NULL},
            {"_exchange_capsule", exchange_capsule, METH_NOARGS | METH_CLASS, NULL},
            {0}},
    .tp_members =
        (PyMemberDef[]){
            {"ptr", T_ULONGLONG, offsetof(View, tensor.data), READONLY, "The address of the first element."},
            {"readonly", T_BOOL, offsetof(View, readonly), READONLY, "Whether writing is forbidden."},
            {"exporting_obj", T_OBJECT, offsetof(View, exporter), READONLY,
             "What is viewed, and kept alive."},
            {"_keeper", T_OBJECT, offsetof(View, keeper), READONLY, NULL},
            {0}},
    .tp_getset = (PyGetSetDef[]){{"shape", (getter)view_shape, NULL, "The length of each axis.", NULL},
                                 {"strides", (getter)view_strides, NULL,
                                  "In elements, not bytes. None stands for C order.", NULL},
                                 {"device_id", (getter)view_device_id, NULL,
                                  "The device's ordinal, or -1 for pageable memory.", NULL},
                                 {"is_device_accessible", (getter)view_is_device_accessible, NULL,
                                  "Whether kernels can use it.", NULL},
                                 {"_element", (getter)view_element, NULL, NULL, NULL},
                                 {0}},
};
