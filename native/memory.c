/* Buffers, and the pools that they come from. */
#include "graph.h"

/* ---- freeing ---- */

/* A buffer that was released while its stream was being captured. It still holds what it needs. */
typedef struct Postponed {
    struct Postponed *next;
    Resource *buffer;
} Postponed;

static Postponed *SHARED postponed;
static SHARED unsigned capture_ends;

static void retry_postponed(void);

/* `ends` is what `capture_ends` was before the stream was found capturing. */
static COLD int postpone(Resource *self, unsigned ends) {
    Postponed *entry = PyMem_Malloc(sizeof *entry);
    if (!entry)
        return PyErr_NoMemory(), -1;
    *entry = (Postponed){postponed, (Resource *)Py_NewRef(self)};
#ifdef Py_GIL_DISABLED
    while (!atomic_compare_exchange_weak(&postponed, &entry->next, entry))
        continue;
#else
    postponed = entry;
#endif
    if (ends != capture_ends) /* maybe that very capture, on another thread, and too early to see this */
        retry_postponed();
    return POSTPONED;
}

static COLD void retry_postponed(void) {
    for (Postponed *entry = EXCHANGE(postponed, NULL), *next; entry; entry = next) {
        release_or_warn(entry->buffer);
        Py_DECREF(entry->buffer);
        next = entry->next;
        PyMem_Free(entry);
    }
}

COLD void free_postponed(void) {
    capture_ends++;
    retry_postponed();
}

/* On another thread the per-thread handle means another stream. The legacy stream waits for all of them. */
static inline void *freeing_stream(Resource *self) {
    void *stream = self->parent->handle;
    return UNLIKELY(stream == PER_THREAD_STREAM) && ((Buffer *)self)->thread != PyThread_get_thread_ident()
               ? LEGACY_STREAM
               : stream;
}

/* The legacy stream counts as well while a stream that it waits for is being captured. */
static inline bool is_capturing(void *stream) {
    enum { CAPTURE_IMPLICIT = 906 };
    int status = 0;
    return driver.cuStreamIsCapturing(stream, &status) == CAPTURE_IMPLICIT || status;
}

/* A free was refused. Another library or thread may have begun to capture the stream, and may even have
 * finished since. Returns whether the free must wait. */
static COLD bool free_again(Section *section, Resource *self, void *stream) {
    if (strcmp(section->failed, "cuMemFreeAsync") != 0)
        return false; /* its context could not be entered */
    for (int tries = 0; section->status && tries < 4; tries++) {
        section->status = 0;
        if (is_capturing(stream))
            return true;
        int mode = exchange_capture_mode(RELAXED_CAPTURE);
        CALL(section, cuMemFreeAsync, (uintptr_t)self->handle, stream);
        exchange_capture_mode(mode);
    }
    return false;
}

/* A free can come at any moment, from the collector for one. So it is made in the relaxed mode, lest it spoil
 * a capture of some other stream. */
static int release_to_pool(Resource *self) {
    void *stream = freeing_stream(self);
    unsigned ends = capture_ends;
    bool may_be_captured = open_captures;
    Section section;
    enter(&section, self->context);
    bool must_wait = UNLIKELY(may_be_captured) && is_capturing(stream);
    if (!must_wait) {
        int mode = exchange_capture_mode(RELAXED_CAPTURE);
        CALL(&section, cuMemFreeAsync, (uintptr_t)self->handle, stream);
        exchange_capture_mode(mode);
    }
    if (UNLIKELY(section.status))
        must_wait = free_again(&section, self, stream);
    return leave(&section) < 0 ? -1 : UNLIKELY(must_wait) ? postpone(self, ends) : 0;
}

static int release_to_resource(Resource *self) {
    PyObject *source = ((Buffer *)self)->memory_resource;
    /* A pool's free must wait for another library's capture too, which only the driver knows of. */
    if (self->parent && (PyObject_TypeCheck(source, &PoolType) ||
                         (open_captures && !PyObject_TypeCheck(source, &GraphMemoryType)))) {
        unsigned ends = capture_ends;
        Section section;
        enter(&section, self->context);
        bool must_wait = is_capturing(freeing_stream(self));
        if (leave(&section) < 0)
            return -1;
        if (must_wait)
            return postpone(self, ends);
    }
    int mode = exchange_capture_mode(RELAXED_CAPTURE);
    PyObject *done = PyObject_CallMethod((PyObject *)self, "_deallocate", NULL);
    PyObject *error[3]; /* the driver may be written in Python */
    PyErr_Fetch(&error[0], &error[1], &error[2]);
    exchange_capture_mode(mode);
    PyErr_Restore(error[0], error[1], error[2]);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

/* ---- buffers ---- */

/* Takes over the caller's reference to `stream` and its hold. */
static int set_stream(Buffer *self, Stream *stream) {
    void *context;
    int device;
    if (locate_stream(stream, &context, &device) < 0 ||
        (UNLIKELY(hooks.keep_context != Py_None) && !stream->base.context &&
         tie_stream(&stream, context) < 0)) {
        put_stream(stream);
        return -1;
    }
    Stream *previous;
    Py_BEGIN_CRITICAL_SECTION(self);
    previous = (Stream *)self->base.parent;
    self->base.parent = &stream->base;
    self->base.context = context;
    self->thread = stream->base.handle == PER_THREAD_STREAM ? PyThread_get_thread_ident() : 0;
    Py_END_CRITICAL_SECTION();
    if (previous)
        put_stream(previous);
    return 0;
}

/* Ends the caller's hold on the buffer. */
static int move_to_stream(Buffer *self, PyObject *value) {
    Stream *stream = take_stream(value);
    int result = stream ? set_stream(self, stream) : -1;
    drop(&self->base);
    return result;
}

static PyObject *buffer_set_stream(Buffer *self, PyObject *value) {
    return hold(&self->base) < 0 || move_to_stream(self, value) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *buffer_close(Buffer *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *stream = NULL;
    if (UNLIKELY(count || keywords) &&
        bind_arguments("close", signatures.close, 0, args, count, keywords, &stream) < 0)
        return NULL;
    if (stream && stream != Py_None && hold_if_open(&self->base) && move_to_stream(self, stream) < 0)
        return NULL;
    return close_resource(&self->base, NULL);
}

static PyObject *buffer_adopt(PyTypeObject *cls, PyObject *args) {
    unsigned long long address, size;
    PyObject *memory_resource, *owner, *given;
    if (!PyArg_ParseTuple(args, "KKOOO", &address, &size, &memory_resource, &owner, &given))
        return NULL;
    Buffer *self = (Buffer *)cls->tp_alloc(cls, 0);
    if (!self)
        return NULL;
    Stream *stream = given == Py_None ? NULL : take_stream(given);
    if ((given != Py_None && (!stream || set_stream(self, stream) < 0 || load_capture_mode() < 0)) ||
        set_owner(&self->base, owner) < 0) {
        Py_DECREF(self);
        return NULL;
    }
    bool owned = memory_resource != Py_None;
    self->size = size;
    self->memory_resource = Py_NewRef(memory_resource);
    open_resource(&self->base, (void *)(uintptr_t)address, self->base.context, UNKNOWN_DEVICE,
                  owned ? release_to_resource : NULL);
    return (PyObject *)self;
}

static int buffer_traverse(Buffer *self, visitproc visit, void *arg) {
    Py_VISIT(self->memory_resource);
    return traverse_resource(&self->base, visit, arg);
}

static void buffer_dealloc(Buffer *self) {
    PyObject_GC_UnTrack(self);
    Py_CLEAR(self->memory_resource);
    ResourceType.tp_dealloc((PyObject *)self);
}

PyTypeObject BufferType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Buffer",
    .tp_base = &ResourceType,
    .tp_basicsize = sizeof(Buffer),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_traverse = (traverseproc)buffer_traverse,
    .tp_dealloc = (destructor)buffer_dealloc,
    .tp_methods =
        (PyMethodDef[]){
            {"close", METHOD(buffer_close), METH_FASTCALL | METH_KEYWORDS,
             "close($self, stream=None)\n--\n\n"
             "Free the memory after the work now queued on `stream`, by default the one that allocated it.\n"
             "Tensors made from the buffer through DLPack put that off until they are gone."},
            {"_set_stream", METHOD(buffer_set_stream), METH_O, NULL},
            {"_adopt", METHOD(buffer_adopt), METH_VARARGS | METH_CLASS, NULL},
            {"_export", METHOD(export_dlpack), METH_VARARGS, NULL},
            {0}},
    .tp_members =
        (PyMemberDef[]){{"_size", T_ULONGLONG, offsetof(Buffer, size), READONLY, NULL},
                        {"_thread", T_ULONG, offsetof(Buffer, thread), READONLY, NULL},
                        {"_memory_resource", T_OBJECT, offsetof(Buffer, memory_resource), READONLY, NULL},
                        {0}},
};

/* ---- pools ---- */

typedef struct {
    Resource base;
    bool frees_directly; /* false if a subclass overrides deallocate() */
} Pool;

static int release_pool(Resource *self) {
    PyObject *done = PyObject_CallMethod((PyObject *)self, "_end_pool", NULL);
    Py_XDECREF(done);
    return done ? 0 : -1;
}

static PyObject *pool_open(Pool *self, PyObject *args) {
    unsigned long long handle;
    int device, owned, frees_directly;
    if (!PyArg_ParseTuple(args, "Kipp", &handle, &device, &owned, &frees_directly) ||
        (!driver_loaded && load_driver() < 0) || load_capture_mode() < 0)
        return NULL;
    if (self->base.handle)
        return PyErr_Format(PyExc_RuntimeError, "%s is already initialized", Py_TYPE(self)->tp_name);
    self->frees_directly = frees_directly;
    open_resource(&self->base, (void *)(uintptr_t)handle, NULL, device, owned ? release_pool : NULL);
    Py_RETURN_NONE;
}

static int read_size(PyObject *value, size_t *size) {
    PyObject *number = PyNumber_Index(value);
    *size = number ? PyLong_AsSize_t(number) : (size_t)-1;
    Py_XDECREF(number);
    if (UNLIKELY(*size == (size_t)-1 && PyErr_Occurred())) {
        prefix_error("allocate() got a size of %R", value);
        return -1;
    }
    return 0;
}

static int fill_from_pool(Buffer *buffer, Pool *pool) {
    Resource *base = &buffer->base;
    uint64_t address = 0;
    if (UNLIKELY(postponed) && !open_captures) /* another library's capture ends without telling us */
        free_postponed();
    if (buffer->size) {
        Section section;
        int capturing = 0;
        enter(&section, base->context);
        CALL(&section, cuStreamIsCapturing, base->parent->handle, &capturing);
        if (!capturing)
            CALL(&section, cuMemAllocFromPoolAsync, &address, buffer->size, pool->base.handle,
                 base->parent->handle);
        if (leave(&section) < 0)
            return explain_error(hooks.allocation_error, "(KO)", (unsigned long long)buffer->size, pool);
        if (UNLIKELY(capturing)) {
            PyErr_SetString(PyExc_RuntimeError, "a pool cannot allocate on a stream that is being captured; "
                                                "allocate beforehand, or use a GraphMemoryResource");
            return -1;
        }
    }
    buffer->memory_resource = Py_NewRef(pool);
    if (pool->base.release && add_hold(&pool->base))
        base->owner = Py_NewRef(pool);
    open_resource(base, (void *)(uintptr_t)address, base->context, pool->base.device,
                  !address               ? NULL
                  : pool->frees_directly ? release_to_pool
                                         : release_to_resource);
    return 0;
}

PyObject *allocate_from_pool(PyObject *pool, PyObject *size, PyObject *given) {
    if (hold((Resource *)pool) < 0)
        return NULL;
    Buffer *buffer = (Buffer *)new_resource(hooks.Buffer);
    Stream *stream = buffer && read_size(size, &buffer->size) == 0 ? take_stream(given) : NULL;
    if (!stream || set_stream(buffer, stream) < 0 || fill_from_pool(buffer, (Pool *)pool) < 0)
        Py_CLEAR(buffer);
    drop((Resource *)pool);
    return (PyObject *)buffer;
}

int bind_allocation(PyObject *const *args, Py_ssize_t count, PyObject *keywords, PyObject **bound) {
    if (UNLIKELY(count > 1)) {
        PyErr_SetString(PyExc_TypeError,
                        "allocate() takes the stream by keyword: allocate(size, stream=...)");
        return -1;
    }
    return bind_arguments("allocate", signatures.allocate, 2, args, count, keywords, bound);
}

static PyObject *pool_allocate(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *bound[2];
    return bind_allocation(args, count, keywords, bound) < 0 ? NULL
                                                             : allocate_from_pool(self, bound[0], bound[1]);
}

PyTypeObject PoolType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Pool",
    .tp_base = &ResourceType,
    .tp_basicsize = sizeof(Pool),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_methods =
        (PyMethodDef[]){
            {"allocate", METHOD(pool_allocate), METH_FASTCALL | METH_KEYWORDS,
             "allocate($self, size, *, stream)\n--\n\n"
             "A Buffer of `size` bytes, usable from this point in `stream`, which will also free it."},
            {"_open", METHOD(pool_open), METH_VARARGS, NULL},
            {0}},
};
