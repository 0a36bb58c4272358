/* Exports Buffers and views through DLPack. A tensor holds its buffer, so closing that frees nothing that
 * the consumer can still reach. */
#include "view.h"

enum { MINOR_VERSION = 3 };

typedef struct {
    union {
        LegacyTensor legacy;
        VersionedTensor versioned;
    };
    PyObject *owner;
    int64_t length, stride; /* for a Buffer, which has nowhere else to keep them */
} Export;

/* Consumers call this from any thread, some of them after Python has gone. */
static void end_export(Export *export) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        if (PyObject_TypeCheck(export->owner, &ResourceType))
            drop((Resource *)export->owner);
        Py_DECREF(export->owner);
        PyGILState_Release(state);
    }
    PyMem_RawFree(export);
}

static void delete_legacy(LegacyTensor *tensor) {
    end_export(tensor->manager);
}
static void delete_versioned(VersionedTensor *tensor) {
    end_export(tensor->manager);
}

static int check_element(const Tensor *tensor) {
    if (!tensor->bits)
        PyErr_SetString(PyExc_BufferError,
                        "DLPack has no name for this view's element type; use view(dtype=...)");
    return tensor->bits ? 0 : -1;
}

static Export *begin_export(PyObject *owner, Tensor tensor, bool readonly, bool versioned) {
    bool is_buffer = PyObject_TypeCheck(owner, &ResourceType);
    Export *export = check_element(&tensor) < 0 ? NULL : PyMem_RawMalloc(sizeof *export);
    if (!export || (is_buffer && hold((Resource *)owner) < 0)) {
        PyMem_RawFree(export);
        return PyErr_Occurred() ? NULL : (Export *)PyErr_NoMemory();
    }
    *export = (Export){.owner = Py_NewRef(owner), .stride = 1};
    if (is_buffer) {
        export->length = (int64_t)((Buffer *)owner)->size;
        tensor.shape = &export->length;
        tensor.strides = &export->stride;
    }
    if (versioned)
        export->versioned = (VersionedTensor){
            1, MINOR_VERSION, export, delete_versioned, readonly ? DL_READ_ONLY : 0, tensor};
    else
        export->legacy = (LegacyTensor){tensor, export, delete_legacy};
    return export;
}

/* A consumer renames the capsule when it takes the tensor over. */
static void delete_unconsumed(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    if (name && strncmp(name, "dltensor", 8) == 0)
        end_export(PyCapsule_GetPointer(capsule, name));
}

PyObject *export_tensor(PyObject *owner, const Tensor *tensor, bool readonly, bool versioned) {
    Export *export = begin_export(owner, *tensor, readonly, versioned);
    PyObject *capsule =
        export ? PyCapsule_New(export, versioned ? "dltensor_versioned" : "dltensor", delete_unconsumed)
               : NULL;
    if (export && !capsule)
        end_export(export);
    return capsule;
}

PyObject *export_dlpack(Buffer *self, PyObject *args) {
    Tensor tensor = {.data = self->base.handle, .dimensions = 1, .bits = 8, .lanes = 1};
    int versioned;
    return PyArg_ParseTuple(args, "(ii)p", &tensor.device_type, &tensor.device_id, &versioned)
               ? export_tensor((PyObject *)self, &tensor, false, versioned)
               : NULL;
}

/* ---- the exchange table of views ---- */

static PyTypeObject *view_class;

static int table_allocate(Tensor *Py_UNUSED(like), VersionedTensor **Py_UNUSED(made), void *context,
                          void (*fail)(void *, const char *, const char *)) {
    fail(context, "NotImplementedError", "a StridedMemoryView cannot allocate memory");
    return -1;
}

static int table_export(void *object, VersionedTensor **made) {
    View *view = object;
    Export *export = begin_export(object, view->tensor, view->readonly, true);
    *made = export ? &export->versioned : NULL;
    return export ? 0 : -1;
}

static void delete_imported(PyObject *capsule) {
    VersionedTensor *tensor = PyCapsule_GetPointer(capsule, NULL);
    if (tensor->deleter)
        tensor->deleter(tensor);
}

static int table_import(VersionedTensor *tensor, void **made) {
    PyObject *keeper = PyCapsule_New(tensor, NULL, delete_imported);
    View *view = keeper ? new_view(view_class, &tensor->tensor, Py_None, keeper) : NULL;
    if (view)
        view->readonly = tensor->flags & DL_READ_ONLY;
    Py_XDECREF(keeper);
    return (*made = view) ? 0 : -1;
}

static int table_view(void *object, Tensor *to) {
    *to = ((View *)object)->tensor;
    return check_element(to);
}

/* Cupola has no current stream, so a consumer is told the default one. */
static int table_current_stream(int32_t Py_UNUSED(type), int32_t Py_UNUSED(device), void **stream) {
    *stream = NULL;
    return 0;
}

PyObject *exchange_capsule(PyObject *cls, PyObject *Py_UNUSED(none)) {
    static ExchangeTable table = {
        1, MINOR_VERSION, NULL, table_allocate, table_export, table_import, table_view, table_current_stream};
    Py_XSETREF(view_class, (PyTypeObject *)Py_NewRef(cls));
    return PyCapsule_New(&table, "dlpack_exchange_api", NULL);
}
