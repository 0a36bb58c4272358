/* Reads other libraries' arrays for a launch or a view, by the cheapest way that each offers. */
#include "torch.h"
#include "view.h"

/* Programs that make classes as they run must not fill the caches; past this size they only get slower. */
enum { MAX_CACHED = 1024 };
static PyObject
    *categories; /* type -> Category, or the capsule of its DLPack table, or a TorchTable as bytes */
static PyObject *dtype_bits; /* NumPy dtype -> its bit in a parameter's element mask */

int init_arrays(void) {
    return (categories = PyDict_New()) && (dtype_bits = PyDict_New()) ? 0 : -1;
}

/* A borrowed reference to hook(key), or NULL with no exception set. */
static inline PyObject *cached(PyObject *cache, PyObject *hook, PyObject *key) {
    PyObject *value = PyDict_GetItemWithError(cache, key);
    if (UNLIKELY(!value)) {
        PyErr_Clear();
        PyObject *made = PyDict_GET_SIZE(cache) < MAX_CACHED ? PyObject_CallOneArg(hook, key) : NULL;
        value = made ? PyDict_SetDefault(cache, key, made) : NULL;
        Py_XDECREF(made);
        PyErr_Clear();
    }
    return value;
}

static const ExchangeTable *exchange_table(PyObject *capsule) {
    const ExchangeTable *table = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    if (UNLIKELY(!table))
        PyErr_Clear();
    return table && table->major == 1 && table->view && table->current_stream ? table : NULL;
}

static __attribute__((noinline)) Category look_up(PyObject *value, const void **table) {
    PyObject *found = cached(categories, hooks.classify_type, (PyObject *)Py_TYPE(value));
    if (!found || PyLong_Check(found))
        return found ? (Category)PyLong_AsLong(found) : IS_OTHER;
    if (PyBytes_Check(found)) {
        *table = PyBytes_AS_STRING(found);
        return IS_TORCH;
    }
    return (*table = exchange_table(found)) ? IS_DLPACK : IS_OTHER;
}

/* Arrays of one type come launch after launch. A type that is not in the cache may be freed and its address
 * reused, but it is IS_OTHER, which only sends the next one down the slow path. */
#ifdef Py_GIL_DISABLED
_Thread_local
#endif
    static struct {
    PyTypeObject *type;
    Category category;
    const void *table;
} recent[8];

Category classify(PyObject *value, const void **table) {
    size_t slot = ((uintptr_t)Py_TYPE(value) >> 5) % Py_ARRAY_LENGTH(recent);
    if (UNLIKELY(recent[slot].type != Py_TYPE(value))) {
        Category category = look_up(value, table);
        recent[slot].type = Py_TYPE(value);
        recent[slot].category = category;
        recent[slot].table = *table;
    }
    *table = recent[slot].table;
    return recent[slot].category;
}

static bool note_producer(Arrays *arrays, void *stream) {
    stream = stream ? stream : LEGACY_STREAM;
    bool known = stream == arrays->stream;
    for (int i = 0; i < arrays->producer_count; i++)
        known |= arrays->producers[i] == stream;
    if (!known && arrays->producer_count == MAX_PRODUCERS)
        return false;
    if (!known)
        arrays->producers[arrays->producer_count++] = stream;
    return true;
}

static bool is_contiguous(const Tensor *tensor) {
    int64_t expected = 1;
    for (int i = tensor->dimensions - 1; tensor->strides && i >= 0; i--) {
        if (tensor->shape[i] != 1 && tensor->strides[i] != expected)
            return false;
        expected *= tensor->shape[i];
    }
    return true;
}

/* As element_bit() in cupola.core. Complex tensors have none, because DLPack hides a pending conjugation. */
static uint64_t element_bit(const Tensor *tensor) {
    if (tensor->lanes != 1 || tensor->code > DL_BOOL || tensor->code == DL_COMPLEX || tensor->bits < 8)
        return 0;
    return 1ULL << (8 * tensor->code + __builtin_ctz(tensor->bits / 8u));
}

static bool plain_tensor(const ExchangeTable *table, PyObject *value, uint64_t elements, Arrays *arrays,
                         uint64_t *address) {
    Tensor tensor;
    if (table->view(value, &tensor) != 0 || tensor.device_type != DL_CUDA ||
        tensor.device_id != arrays->device || !(element_bit(&tensor) & elements) || !is_contiguous(&tensor) ||
        !tensor.data)
        return false;
    *address = (uintptr_t)tensor.data + tensor.byte_offset;
    void *stream;
    if (arrays->asked != table &&
        (table->current_stream(DL_CUDA, arrays->device, &stream) != 0 || !note_producer(arrays, stream)))
        return false;
    arrays->asked = table;
    return true;
}

static inline bool plain_torch(const TorchTable *table, PyObject *value, uint64_t elements, Arrays *arrays,
                               uint64_t *address) {
    void *tensor = (char *)value + sizeof(PyObject), *stream;
    int32_t number;
    bool contiguous;
    if (table->device_type(tensor, &number) || number != table->cuda ||
        table->device_index(tensor, &number) || number != arrays->device || table->dtype(tensor, &number) ||
        !(table->element_bits[number & (TORCH_DTYPES - 1)] & elements) ||
        table->is_contiguous(tensor, &contiguous) || !contiguous || table->data(tensor, address) || !*address)
        return false;
    if (arrays->asked != table &&
        (table->current_stream(arrays->device, &stream) || !note_producer(arrays, stream)))
        return false;
    arrays->asked = table;
    return true;
}

/* Takes over the reference to `object`. Returns -1 for anything but a non-negative integer. */
static inline int64_t take_integer(PyObject *object) {
    int64_t number = object && PyLong_Check(object) ? PyLong_AsLongLong(object) : -1;
    Py_XDECREF(object);
    return number;
}

static bool read_cupy_stream(int device_id, void **to) {
    PyObject *device = PyLong_FromLong(device_id);
    PyObject *stream = device ? PyObject_CallOneArg(hooks.cupy_stream, device) : NULL;
    Py_XDECREF(device);
    int64_t handle = stream ? take_integer(PyObject_GetAttr(stream, names.ptr)) : -1;
    Py_XDECREF(stream);
    *to = (void *)(uintptr_t)handle;
    return handle >= 0;
}

static inline int64_t cupy_element_bit(PyObject *value) {
    PyObject *dtype = PyObject_GetAttr(value, names.dtype);
    int64_t bit = dtype ? take_integer(Py_XNewRef(cached(dtype_bits, hooks.dtype_bit, dtype))) : -1;
    Py_XDECREF(dtype);
    return bit;
}

/* CuPy builds its __cuda_array_interface__ anew on each use, at several times the cost of these. */
static bool plain_cupy(PyObject *value, uint64_t elements, Arrays *arrays, uint64_t *address) {
    int64_t bit = cupy_element_bit(value);
    if (bit < 0 || !((uint64_t)bit & elements) ||
        take_integer(PyObject_GetAttr(value, names._c_contiguous)) != 1)
        return false;
    PyObject *data = PyObject_GetAttr(value, names.data);
    bool is_here = data && take_integer(PyObject_GetAttr(data, names.device_id)) == arrays->device;
    int64_t pointer = is_here ? take_integer(PyObject_GetAttr(data, names.ptr)) : -1;
    Py_XDECREF(data);
    void *stream;
    if (pointer < 0 || (arrays->asked != &dtype_bits &&
                        !(read_cupy_stream(arrays->device, &stream) && note_producer(arrays, stream))))
        return false;
    arrays->asked = &dtype_bits;
    *address = (uint64_t)pointer;
    return true;
}

/* PyTorch's `z.conj().imag` stands for the negative of its memory, which only Python can see. An imaginary
 * part is never aligned to 16 bytes, so most tensors need not be asked. */
static __attribute__((noinline)) bool is_negated(PyObject *value) {
    bool negated = take_integer(PyObject_CallMethodNoArgs(value, names.is_neg)) == 1;
    PyErr_Clear(); /* other libraries have no such method */
    return negated;
}

/* A view says that the kernel handles strides. It was ordered when it was made, so its producer matters only
 * if the launch has the last reference to the array. */
static bool plain_view(View *view, uint64_t elements, Arrays *arrays, uint64_t *address) {
    bool is_temporary = view->producer && Py_REFCNT(view) == 1 && Py_REFCNT(view->exporter) == 1;
    arrays->has_temporary |= is_temporary;
    *address = (uintptr_t)view->tensor.data;
    return (!is_temporary || note_producer(arrays, view->producer)) && view->tensor.device_type == DL_CUDA &&
           view->tensor.device_id == arrays->device && (element_bit(&view->tensor) & elements);
}

bool plain_array(PyObject *value, uint64_t elements, Arrays *arrays, uint64_t *address) {
    const void *table = NULL;
    Category category = classify(value, &table);
    if (category == IS_VIEW)
        return plain_view((View *)value, elements, arrays, address);
    bool is_plain = category == IS_TORCH ? plain_torch(table, value, elements, arrays, address)
                    : category == IS_DLPACK
                        ? plain_tensor(table, value, elements, arrays, address)
                        : category == IS_CUPY && plain_cupy(value, elements, arrays, address);
    if (is_plain && UNLIKELY(*address % 16) && category != IS_CUPY)
        is_plain = !is_negated(value);
    arrays->has_temporary |= is_plain && Py_REFCNT(value) == 1;
    if (!is_plain)
        PyErr_Clear(); /* the slow path meets the same error, and explains it */
    return is_plain;
}

/* ---- for views ---- */

static inline bool set_element(Tensor *tensor, uint64_t bit) {
    int place = bit ? __builtin_ctzll(bit) : 0;
    tensor->code = (uint8_t)(place / 8);
    tensor->bits = (uint8_t)(8 << place % 8);
    tensor->lanes = 1;
    return bit;
}

static inline bool read_torch(const TorchTable *table, PyObject *value, Tensor *to, void **stream) {
    void *tensor = (char *)value + sizeof(PyObject);
    int32_t number;
    int64_t dimensions;
    uint64_t address;
    if (table->device_type(tensor, &number) || number != table->cuda ||
        table->device_index(tensor, &to->device_id) || table->dtype(tensor, &number) ||
        !set_element(to, table->element_bits[number & (TORCH_DTYPES - 1)]) || table->data(tensor, &address) ||
        !address || table->dimensions(tensor, &dimensions) || table->shape(tensor, &to->shape) ||
        table->strides(tensor, &to->strides))
        return false;
    to->data = (void *)(uintptr_t)address;
    to->dimensions = (int32_t)dimensions;
    return !stream || !table->current_stream(to->device_id, stream);
}

/* Returns how many there were, or -1 if they are not a few multiples of `unit`. */
static inline int take_extents(PyObject *tuple, int unit, int64_t *to) {
    int count = tuple && PyTuple_Check(tuple) && PyTuple_GET_SIZE(tuple) <= INLINE_DIMENSIONS
                    ? (int)PyTuple_GET_SIZE(tuple)
                    : -1;
    for (int i = 0; i < count; i++) {
        long long number;
        PyObject *item = PyTuple_GET_ITEM(tuple, i);
        if (PyLong_Check(item) && read_long(item, &number) && number % unit == 0)
            to[i] = number / unit;
        else
            count = -1;
    }
    Py_XDECREF(tuple);
    return count;
}

static bool read_cupy(PyObject *value, Tensor *to, int64_t *room, void **stream) {
    int64_t bit = cupy_element_bit(value);
    to->shape = room;
    to->strides = room + INLINE_DIMENSIONS;
    if (bit < 0 || !set_element(to, (uint64_t)bit) ||
        (to->dimensions = take_extents(PyObject_GetAttr(value, names.shape), 1, to->shape)) < 0 ||
        take_extents(PyObject_GetAttr(value, names.strides), to->bits / 8, to->strides) != to->dimensions)
        return false;
    PyObject *data = PyObject_GetAttr(value, names.data);
    to->device_id = data ? (int32_t)take_integer(PyObject_GetAttr(data, names.device_id)) : -1;
    int64_t pointer = to->device_id >= 0 ? take_integer(PyObject_GetAttr(data, names.ptr)) : -1;
    Py_XDECREF(data);
    to->data = (void *)(uintptr_t)pointer;
    return pointer >= 0 && (!stream || read_cupy_stream(to->device_id, stream));
}

bool read_array(PyObject *value, Tensor *tensor, int64_t room[2 * INLINE_DIMENSIONS], void **stream) {
    const void *table = NULL;
    Category category = classify(value, &table);
    tensor->device_type = DL_CUDA;
    tensor->byte_offset = 0;
    bool is_read = category == IS_TORCH ? read_torch(table, value, tensor, stream) &&
                                              !(UNLIKELY((uintptr_t)tensor->data % 16) && is_negated(value))
                                        : category == IS_CUPY && read_cupy(value, tensor, room, stream);
    if (!is_read)
        PyErr_Clear();
    else if (stream && !*stream)
        *stream = LEGACY_STREAM;
    return is_read;
}

/* ---- for the slow path ---- */

static PyObject *describe(const Tensor *tensor, bool readonly, PyObject *stream) {
    int count = tensor->dimensions;
    return Py_BuildValue("K(ii)(iii)NNNN",
                         (unsigned long long)((uintptr_t)tensor->data + tensor->byte_offset),
                         tensor->device_type, tensor->device_id, tensor->code, tensor->bits, tensor->lanes,
                         extents_tuple(tensor->shape, count),
                         tensor->strides ? extents_tuple(tensor->strides, count) : Py_NewRef(Py_None),
                         PyBool_FromLong(readonly), stream);
}

PyObject *describe_array(PyObject *Py_UNUSED(module), PyObject *source) {
    if (PyCapsule_IsValid(source, "dltensor"))
        return describe(PyCapsule_GetPointer(source, "dltensor"), false, Py_NewRef(Py_None));
    if (PyCapsule_IsValid(source, "dltensor_versioned")) {
        VersionedTensor *versioned = PyCapsule_GetPointer(source, "dltensor_versioned");
        if (versioned->major != 1)
            return PyErr_Format(PyExc_BufferError, "DLPack %u is not supported", versioned->major);
        return describe(&versioned->tensor, versioned->flags & DL_READ_ONLY, Py_NewRef(Py_None));
    }
    PyObject *capsule = PyObject_GetAttrString((PyObject *)Py_TYPE(source), "__dlpack_c_exchange_api__");
    const ExchangeTable *table = capsule ? exchange_table(capsule) : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    if (!table)
        Py_RETURN_NONE;
    Tensor tensor;
    void *stream = NULL;
    if (table->view(source, &tensor) != 0)
        return NULL;
    if (tensor.device_type != DL_CUDA)
        return describe(&tensor, false, Py_NewRef(Py_None));
    return table->current_stream(DL_CUDA, tensor.device_id, &stream) == 0
               ? describe(&tensor, false, PyLong_FromVoidPtr(stream ? stream : LEGACY_STREAM))
               : NULL;
}
