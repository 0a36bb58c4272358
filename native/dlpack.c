/* Exports a Buffer as a DLPack tensor of bytes. The tensor holds the buffer, so closing it frees nothing
 * that the consumer can still reach. */
#include "core.h"
#include "dlpack.h"

typedef struct {
    union {
        LegacyTensor legacy;
        VersionedTensor versioned;
    };
    Buffer *buffer;
    int64_t length, stride;
} Export;

/* Consumers call this from any thread, some of them after Python has gone. */
static void end_export(Export *export) {
    if (Py_IsInitialized()) {
        PyGILState_STATE state = PyGILState_Ensure();
        drop(&export->buffer->base);
        Py_DECREF(export->buffer);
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

/* A consumer renames the capsule when it takes the tensor over. */
static void delete_unconsumed(PyObject *capsule) {
    const char *name = PyCapsule_GetName(capsule);
    if (name && strncmp(name, "dltensor", 8) == 0)
        end_export(PyCapsule_GetPointer(capsule, name));
}

PyObject *export_dlpack(Buffer *self, PyObject *args) {
    Tensor tensor = {.data = self->base.handle, .dimensions = 1, .bits = 8, .lanes = 1};
    int versioned;
    if (!PyArg_ParseTuple(args, "(ii)p", &tensor.device_type, &tensor.device_id, &versioned) ||
        hold(&self->base) < 0)
        return NULL;
    Export *export = PyMem_RawMalloc(sizeof *export);
    if (!export) {
        drop(&self->base);
        return PyErr_NoMemory();
    }
    *export = (Export){.buffer = (Buffer *)Py_NewRef(self), .length = (int64_t)self->size, .stride = 1};
    tensor.shape = &export->length;
    tensor.strides = &export->stride;
    if (versioned)
        export->versioned = (VersionedTensor){1, 0, export, delete_versioned, 0, tensor};
    else
        export->legacy = (LegacyTensor){tensor, export, delete_legacy};
    PyObject *capsule =
        PyCapsule_New(export, versioned ? "dltensor_versioned" : "dltensor", delete_unconsumed);
    if (!capsule)
        end_export(export);
    return capsule;
}
