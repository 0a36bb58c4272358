/* The fast paths of Device: finding the current one, and making events and buffers. */
#include "call.h"
#include "core.h"

typedef struct {
    PyObject_HEAD
    int id;
    void *context;  /* NULL until set_current() */
    PyObject *pool; /* its memory resource, if that allocates as a plain pool does */
} Device;

/* This thread's devices by ordinal, or NULL if it has none yet. */
static PyObject *known_devices(void) {
    PyObject *state = PyThreadState_GetDict();
    return state ? PyDict_GetItem(state, (PyObject *)&DeviceType) : NULL;
}

static PyObject *device_new(PyTypeObject *cls, PyObject *args, PyObject *keywords) {
    PyObject *devices = keywords ? NULL : known_devices();
    int id = -1, overflow;
    if (devices && PyTuple_GET_SIZE(args) == 0 && driver.cuCtxGetDevice(&id) != 0) {
        if (raise_guarded())
            return NULL;
        id = -1;
    }
    if (devices && PyTuple_GET_SIZE(args) == 1 && PyLong_CheckExact(PyTuple_GET_ITEM(args, 0))) {
        long given = PyLong_AsLongAndOverflow(PyTuple_GET_ITEM(args, 0), &overflow);
        id = given == (int)given ? (int)given : -1;
    }
    if (id >= 0 && id < PyTuple_GET_SIZE(devices) && Py_IS_TYPE(PyTuple_GET_ITEM(devices, id), cls))
        return Py_NewRef(PyTuple_GET_ITEM(devices, id));
    static char *parameters[] = {"device_id", NULL};
    PyObject *given = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|O:Device", parameters, &given))
        return NULL;
    return PyObject_CallOneArg(hooks.find_device, given);
}

static PyObject *device_all(PyTypeObject *cls, PyObject *number) {
    PyObject *devices = known_devices();
    if (devices)
        return Py_NewRef(devices);
    Py_ssize_t count = PyLong_AsSsize_t(number);
    if (count < 0 || (!driver_loaded && load_driver() < 0))
        return NULL;
    devices = PyTuple_New(count);
    for (Py_ssize_t id = 0; devices && id < count; id++) {
        Device *device = (Device *)cls->tp_alloc(cls, 0);
        if (device) {
            device->id = (int)id;
            PyTuple_SET_ITEM(devices, id, (PyObject *)device);
        } else
            Py_CLEAR(devices);
    }
    if (devices && PyDict_SetItem(PyThreadState_GetDict(), (PyObject *)&DeviceType, devices) < 0)
        Py_CLEAR(devices);
    return devices;
}

/* The Python class raises the error. */
static COLD PyObject *not_current(Device *self) {
    return PyObject_CallMethod((PyObject *)self, "_bound_context", NULL);
}

static PyObject *device_create_event(Device *self, PyObject *const *args, Py_ssize_t count,
                                     PyObject *keywords) {
    PyObject *options = NULL;
    if ((count || keywords) &&
        bind_arguments("create_event", signatures.create_event, 0, args, count, keywords, &options) < 0)
        return NULL;
    return self->context ? create_event(self->context, self->id, options) : not_current(self);
}

static PyObject *device_allocate(Device *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *bound[2], *pool;
    if (bind_allocation(args, count, keywords, bound) < 0)
        return NULL;
    if (UNLIKELY(!self->context))
        return not_current(self);
    Py_BEGIN_CRITICAL_SECTION(self);
    pool = Py_XNewRef(self->pool);
    Py_END_CRITICAL_SECTION();
    PyObject *buffer = pool && pool != Py_None
                           ? allocate_from_pool(pool, bound[0], bound[1])
                           : PyObject_CallMethod((PyObject *)self, "_allocate", "OO", bound[0], bound[1]);
    Py_XDECREF(pool);
    return buffer;
}

static int device_traverse(Device *self, visitproc visit, void *arg) {
    Py_VISIT(self->pool);
    return 0;
}

static void device_dealloc(Device *self) {
    PyObject_GC_UnTrack(self);
    Py_CLEAR(self->pool);
    Py_TYPE(self)->tp_free(self);
}

PyTypeObject DeviceType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Device",
    .tp_doc = "Device(device_id=None)\n--\n\n",
    .tp_basicsize = sizeof(Device),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = device_new,
    .tp_traverse = (traverseproc)device_traverse,
    .tp_dealloc = (destructor)device_dealloc,
    .tp_methods =
        (PyMethodDef[]){
            {"create_event", METHOD(device_create_event), METH_FASTCALL | METH_KEYWORDS,
             "create_event($self, options=None)\n--\n\nA new Event on this device, not yet recorded."},
            {"allocate", METHOD(device_allocate), METH_FASTCALL | METH_KEYWORDS,
             "allocate($self, size, *, stream)\n--\n\n"
             "A Buffer of `size` bytes from this device's memory resource, in the order of `stream`."},
            {"_all", METHOD(device_all), METH_O | METH_CLASS, NULL},
            {0}},
    .tp_members =
        (PyMemberDef[]){{"device_id", T_INT, offsetof(Device, id), READONLY, "The device's ordinal."},
                        {"_context", T_ULONGLONG, offsetof(Device, context), 0, NULL},
                        {"_pool", T_OBJECT, offsetof(Device, pool), 0, NULL},
                        {0}},
};
