/* Streams and events. */
#include "graph.h"

enum { EVENT_DISABLE_TIMING = 2 };

/* ---- events ---- */

static int release_event(Resource *self) {
    Section section;
    enter(&section, NULL);
    CALL(&section, cuEventDestroy, self->handle);
    return leave(&section);
}

PyObject *create_event(void *context, int device, PyObject *options) {
    unsigned flags = EVENT_DISABLE_TIMING;
    if (options && options != Py_None) {
        PyObject *number = PyObject_CallOneArg(hooks.event_flags, options);
        if (!number)
            return NULL;
        flags = (unsigned)PyLong_AsLong(number);
        Py_DECREF(number);
    }
    Event *event = (Event *)new_resource(hooks.Event);
    if (!event || keep_context(&event->base, context) < 0) {
        Py_XDECREF(event);
        return NULL;
    }
    void *handle = NULL;
    Section section;
    enter(&section, context);
    CALL(&section, cuEventCreate, &handle, flags);
    if (leave(&section) < 0) {
        Py_DECREF(event);
        return NULL;
    }
    event->flags = flags;
    open_resource(&event->base, handle, context, device, release_event);
    return (PyObject *)event;
}

PyTypeObject EventType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Event",
    .tp_base = &ResourceType,
    .tp_basicsize = sizeof(Event),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_members = (PyMemberDef[]){{"_flags", T_UINT, offsetof(Event, flags), 0, NULL}, {0}},
};

/* ---- streams ---- */

Stream *take_stream(PyObject *value) {
    if (UNLIKELY(!driver_loaded) && load_driver() < 0)
        return NULL;
    bool is_stream = is_instance(value, &StreamType);
    Stream *stream = (Stream *)(is_stream ? Py_NewRef(value) : PyObject_CallOneArg(hooks.as_stream, value));
    if (stream && hold(&stream->base) < 0)
        Py_CLEAR(stream);
    return stream;
}

int locate_stream(Stream *stream, void **context, int *device) {
    *context = stream->base.context;
    *device = stream->base.device;
    if (*context)
        return 0;
    int status = driver.cuCtxGetDevice(device);
    if (status)
        return raise_driver_error("cuCtxGetDevice", status);
    status = driver.cuCtxGetCurrent(context);
    return status ? raise_driver_error("cuCtxGetCurrent", status) : 0;
}

COLD int tie_stream(Stream **stream, void *context) {
    Stream *twin = (Stream *)new_resource((PyObject *)Py_TYPE(*stream));
    int result = twin ? hold_green_context(&twin->base, context) : -1;
    if (result == 0 && twin->base.parent) {
        open_resource(&twin->base, (*stream)->base.handle, NULL, ANY_DEVICE, NULL);
        twin->base.holds++;
        put_stream(*stream);
        *stream = (Stream *)Py_NewRef(twin);
    }
    Py_XDECREF(twin);
    return result;
}

void order_streams(Section *section, Stream *stream, void **event, void *const *waiting, int waiting_count,
                   void *const *awaited, int awaited_count) {
    int capturing = 0;
    CALL(section, cuStreamIsCapturing, stream->base.handle, &capturing);
    if (!capturing && !*event)
        CALL(section, cuEventCreate, event, EVENT_DISABLE_TIMING);
    for (int i = 0; !capturing && i < awaited_count; i++) {
        CALL(section, cuEventRecord, *event, awaited[i]);
        for (int k = 0; k < waiting_count; k++)
            CALL(section, cuStreamWaitEvent, waiting[k], *event, 0);
    }
    /* An event belongs to one context, and a default stream to none. */
    if (*event && !stream->base.context) {
        driver.cuEventDestroy(*event);
        *event = NULL;
    }
}

/* The event is taken out of the stream while in use, so that two threads never share one. */
void return_spare_event(Stream *stream, void *event) {
    void *surplus = event ? EXCHANGE(stream->spare_event, event) : NULL;
    if (UNLIKELY(surplus)) {
        PyThreadState *thread = PyEval_SaveThread();
        driver.cuEventDestroy(surplus);
        PyEval_RestoreThread(thread);
    }
}

static int release_stream(Resource *base) {
    Stream *self = (Stream *)base;
    if (!self->spare_event && !self->owns_handle)
        return 0;
    Section section;
    enter(&section, base->context);
    if (self->spare_event)
        CALL(&section, cuEventDestroy, self->spare_event);
    if (self->owns_handle)
        CALL(&section, cuStreamDestroy, base->handle);
    return leave(&section);
}

static PyObject *stream_adopt(PyTypeObject *cls, PyObject *args) {
    unsigned long long handle, context;
    int device, owned;
    PyObject *owner;
    if (!PyArg_ParseTuple(args, "KKipO", &handle, &context, &device, &owned, &owner) ||
        (owned && !driver_loaded && load_driver() < 0))
        return NULL;
    Stream *self = (Stream *)cls->tp_alloc(cls, 0);
    if (self &&
        (set_owner(&self->base, owner) < 0 || keep_context(&self->base, (void *)(uintptr_t)context) < 0))
        Py_CLEAR(self);
    if (self) {
        self->owns_handle = owned;
        open_resource(&self->base, (void *)(uintptr_t)handle, (void *)(uintptr_t)context, device,
                      release_stream);
    }
    return (PyObject *)self;
}

static int record(Stream *self, Resource *event) {
    if (hold(event) < 0)
        return -1;
    Section section;
    enter(&section, NULL);
    CALL(&section, cuEventRecord, event->handle, self->base.handle);
    int result = leave(&section);
    drop(event);
    return result;
}

static PyObject *event_to_record(Stream *self, PyObject *event, PyObject *options) {
    void *context;
    int device;
    if (!event || event == Py_None)
        return locate_stream(self, &context, &device) < 0 ? NULL : create_event(context, device, options);
    if (Py_IS_TYPE(event, (PyTypeObject *)hooks.Event) || PyObject_TypeCheck(event, &EventType))
        return Py_NewRef(event);
    return PyErr_Format(PyExc_TypeError, "record() takes an Event or None, not %s", Py_TYPE(event)->tp_name);
}

static PyObject *stream_record(Stream *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *bound[2] = {count ? args[0] : NULL, NULL};
    if (UNLIKELY(count > 1 || keywords) &&
        bind_arguments("record", signatures.record, 0, args, count, keywords, bound) < 0)
        return NULL;
    if ((UNLIKELY(!driver_loaded) && load_driver() < 0) || hold(&self->base) < 0)
        return NULL;
    PyObject *event = event_to_record(self, bound[0], bound[1]);
    if (event && record(self, (Resource *)event) < 0)
        Py_CLEAR(event);
    drop(&self->base);
    return event;
}

static PyObject *stream_get_keep(Stream *self, void *Py_UNUSED(closure)) {
    return capture_keeper(self);
}

PyTypeObject StreamType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Stream",
    .tp_base = &ResourceType,
    .tp_basicsize = sizeof(Stream),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_getset = (PyGetSetDef[]){{"_keep", (getter)stream_get_keep, NULL, NULL, NULL}, {0}},
    .tp_methods = (PyMethodDef[]){{"_adopt", METHOD(stream_adopt), METH_VARARGS | METH_CLASS, NULL},
                                  {"record", METHOD(stream_record), METH_FASTCALL | METH_KEYWORDS,
                                   "record($self, event=None, options=None)\n--\n\n"
                                   "Mark this point in the stream with `event`, or with a new one made from "
                                   "`options`, and return it."},
                                  {0}},
};
