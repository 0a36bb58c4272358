/* The function object: a symbol, a shape and a list of arguments. */
#include "call.h"

enum { MAX_ARGUMENTS = 24, STACK_BYTES = 512 };

/* From KEYED_IN on, an argument can be prepared only after the one that it is linked to. */
typedef enum { IN, OUT, INOUT, REF, VALUE, FIELDS, CONSTANT, KEYED_IN, KEYED_OUT, OUT_ARRAY } Mode;
static const char *const mode_names[] = {"in",     "out",      "inout",    "ref",       "value",
                                         "fields", "constant", "keyed_in", "keyed_out", "out_array"};

typedef struct {
    Mode mode;
    int source;                 /* which Python argument feeds it, or -1 */
    int link;                   /* the C argument that holds its length or its key, or -1 */
    int bias;                   /* added to that length; for a CONSTANT, its value */
    bool optional;              /* an array may be empty whatever its count; a scalar may be left out */
    bool needs_target;          /* a reference that cannot be None */
    bool takes_int;             /* an input whose kind stores an int as it is */
    long long least, most;      /* those ints; copied here to spare a cache line */
    PyTypeObject *takes_handle; /* an input whose kind stores a handle of this class as it is */
    Type *type;
    union {
        PyObject *keyed;  /* a tuple: key -> Type or None */
        PyObject *fields; /* a tuple: the struct's Type, then the Fields to set and to return, or None */
    };
} Argument;

typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    SHARED Symbol symbol;
    Value (*shape)(Symbol, const Value *);
    int count, inputs, required, outputs;
    bool keeps_gil, linked;
    bool reuses_result; /* see reused_result() */
    PyObject *last_result;
    Type *last_integer; /* the type of the value in it, if that is an int or an enum; else NULL */
    uint64_t last_bits;
    int struct_output;     /* the argument that is the only output and a struct, or -1 */
    Struct *last_struct;   /* see prepare_struct_output() */
    Type *status, *result; /* `result` is NULL where the function returns its status */
    PyObject *success;     /* `(SUCCESS,)` */
    PyObject *fail;        /* the checked face: (name, status, arguments) -> exception */
    PyObject *resolve;     /* name -> address */
    PyObject *name, *module, *parameters;
    PyObject *description; /* owns what `arguments` borrows */
    uint8_t returned[MAX_ARGUMENTS];
    Argument arguments[MAX_ARGUMENTS];
} Function;

/* One call in progress. */
typedef struct {
    Value slots[MAX_ARGUMENTS]; /* what C receives */
    Value cells[MAX_ARGUMENTS]; /* what a slot points to; for an output struct or array, the Struct */
    Type *types[MAX_ARGUMENTS]; /* outputs only */
    Py_ssize_t extents[MAX_ARGUMENTS];
    Struct *made; /* for `struct_output` */
    Scratch scratch;
} Call;

/* ---- arguments ---- */

static int point_at(Call *call, int i, Struct *made) {
    int result = made ? keep(&call->scratch, &call->cells[i], (PyObject *)made) : -1;
    if (result == 0) {
        call->cells[i].p = made;
        call->slots[i].p = made->size ? made->data : NULL;
    }
    Py_XDECREF(made);
    return result;
}

static inline int prepare_output(Call *call, int i, Type *type) {
    call->types[i] = type;
    if (is_kind(type, &struct_kind))
        return point_at(call, i, new_struct(type));
    call->cells[i].u8 = 0;
    call->slots[i].p = &call->cells[i];
    return 0;
}

static int prepare_reference(const Argument *argument, Call *call, int i, Type *type, PyObject *value) {
    call->scratch.extent = -1;
    if (argument->mode == REF && value == Py_None && type->cls) {
        if (argument->needs_target)
            return wrong_type(value, "%U", type->name);
        call->slots[i].p = NULL;
        call->scratch.extent = 0;
    } else if (argument->mode == REF && type->takes_address && PyLong_Check(value)) {
        call->slots[i].u8 = PyLong_AsUnsignedLongLong(value);
        return PyErr_Occurred() ? -1 : 0;
    } else if (is_kind(type, &struct_kind)) {
        Struct *given =
            argument->link < 0 || argument->mode != REF ? as_one_struct(type, value) : as_struct(type, value);
        if (!given || check_counts(given) < 0)
            return -1;
        if (UNLIKELY(given->readonly) && argument->mode == REF) {
            PyErr_Format(PyExc_ValueError, "this %U is read-only, and the call may write to it", type->name);
            return -1;
        }
        call->slots[i].p = given->data;
        call->scratch.extent = given->size / type->size;
    } else if (Py_IS_TYPE(value, type->cls) && is_handle(value)) {
        call->slots[i].p = ((Handle *)value)->storage;
    } else {
        prepare_output(call, i, type);
        return type->kind.store(type, value, &call->cells[i], &call->scratch);
    }
    return 0;
}

/* A struct that lasts only for the call: Python gives one of its fields, or gets one, or both. */
static int prepare_fields(const Argument *argument, Call *call, int i, PyObject *value) {
    Type *type = argument->type;
    Scratch *scratch = &call->scratch;
    char *data = scratch->next + (-(uintptr_t)scratch->next & (uintptr_t)(type->align - 1));
    if (type->size <= scratch->end - data) {
        scratch->next = data + (type->size + 7) / 8 * 8;
        call->slots[i].p = memset(data, 0, (size_t)type->size);
        if (type->version)
            write_integer(data, 4, type->version);
    } else if (point_at(call, i, new_struct(type)) < 0) {
        return -1;
    }
    Field *given = (Field *)PyTuple_GET_ITEM(argument->fields, 1);
    return value ? given->type->kind.store(given->type, value, (char *)call->slots[i].p + given->offset,
                                           scratch)
                 : 0;
}

static __attribute__((noinline)) int prepare(const Argument *argument, Call *call, int i,
                                             PyObject *const *args) {
    Type *type = argument->type;
    PyObject *value = argument->source < 0 ? NULL : args[argument->source];
    int result = 0;
    if (argument->mode == IN)
        result = type->kind.store(type, value, &call->slots[i], &call->scratch);
    else if (argument->mode == REF || argument->mode == VALUE)
        result = prepare_reference(argument, call, i, type, value);
    else if (argument->mode == OUT || argument->mode == INOUT)
        result = prepare_output(call, i, type);
    else if (argument->mode == FIELDS)
        result = prepare_fields(argument, call, i, value);
    else
        call->slots[i].i8 = argument->bias;
    if (argument->mode == INOUT && value)
        result = type->kind.store(type, value, &call->cells[i], &call->scratch);
    call->extents[i] = call->scratch.extent;
    return result;
}

/* Ints, handles and scalar outputs make up nearly every argument of the calls that programs repeat. */
static inline bool prepare_plain(const Argument *argument, Call *call, int i, PyObject *const *args) {
    if (argument->mode == OUT)
        return !is_kind(argument->type, &struct_kind) && prepare_output(call, i, argument->type) == 0;
    if (!argument->takes_int)
        return false;
    PyObject *value = args[argument->source];
    if (Py_IS_TYPE(value, argument->takes_handle)) {
        call->slots[i].u8 = handle_bits((Handle *)value);
        return true;
    }
    long long number;
    if (!PyLong_Check(value) || !read_long(value, &number))
        return false;
    call->slots[i].i8 = number;
    call->extents[i] = -1;
    return number >= argument->least && number <= argument->most;
}

static int check_length(Function *self, const Argument *argument, Py_ssize_t needed, Py_ssize_t extent) {
    if (extent < 0 || needed <= extent || (argument->optional && extent == 0))
        return 0;
    const char *unit = argument->type->element || argument->mode == REF ? "items" : "bytes";
    if (argument->link < 0)
        PyErr_Format(PyExc_ValueError, "it has %zd %s, but the call needs %zd", extent, unit, needed);
    else
        PyErr_Format(PyExc_ValueError, "it has %zd %s, but %U asks for %zd", extent, unit,
                     PyTuple_GET_ITEM(self->parameters, self->arguments[argument->link].source), needed);
    return -1;
}

/* Everything about argument `i` that depends on another one. */
static int prepare_linked(Function *self, Call *call, int i, PyObject *const *args) {
    const Argument *argument = &self->arguments[i];
    Py_ssize_t number = 0;
    if (argument->link >= 0) {
        const Argument *other = &self->arguments[argument->link];
        Value *at = &(other->mode == INOUT ? call->cells : call->slots)[argument->link];
        number = (Py_ssize_t)read_integer(at, other->type->size, other->type->is_signed);
        if (number < 0) {
            PyErr_Format(PyExc_ValueError, "%U cannot be %S",
                         PyTuple_GET_ITEM(self->parameters, other->source), args[other->source]);
            return -1;
        }
    }
    Type *type = argument->type;
    if (argument->mode == CONSTANT)
        return 0;
    if (argument->mode == IN || argument->mode == REF)
        return check_length(self, argument, number + argument->bias, call->extents[i]);
    if (argument->mode == OUT_ARRAY)
        return point_at(call, i, new_block(NULL, number + argument->bias, type->size, type->align));
    type = (Type *)(number < PyTuple_GET_SIZE(argument->keyed) ? PyTuple_GET_ITEM(argument->keyed, number)
                                                               : Py_None);
    if (UNLIKELY((PyObject *)type == Py_None)) {
        PyErr_Format(PyExc_ValueError, "no type of value is known for %R",
                     args[self->arguments[argument->link].source]);
        return -1;
    }
    return argument->mode == KEYED_OUT ? prepare_output(call, i, type)
                                       : prepare_reference(argument, call, i, type, args[argument->source]);
}

static COLD int blame(Function *self, int i) {
    int source = self->arguments[i].source;
    if (source < 0)
        prefix_error("%U()", self->name);
    else
        prefix_error("%U() argument '%U'", self->name, PyTuple_GET_ITEM(self->parameters, source));
    return -1;
}

static int check_kept(PyObject *kept) {
    PyObject *value;
    for (Py_ssize_t at = 0; PyDict_Next(kept, &at, NULL, &value);)
        if (Py_IS_TYPE(value, &StructType) && check_counts((Struct *)value) < 0)
            return -1;
    return 0;
}

static __attribute__((noinline)) int prepare_all_linked(Function *self, Call *call, PyObject *const *args) {
    for (int i = 0; i < self->count; i++) {
        const Argument *argument = &self->arguments[i];
        if ((argument->link >= 0 || argument->bias) && prepare_linked(self, call, i, args) < 0)
            return blame(self, i);
    }
    if (*call->scratch.kept && check_kept(*call->scratch.kept) < 0) {
        prefix_error("%U()", self->name);
        return -1;
    }
    return 0;
}

/* Refills the last struct if the caller has let go of it, which spares a poll of NVML two allocations. */
static inline int prepare_struct_output(Function *self, Call *call, int i) {
    Type *type = call->types[i] = self->arguments[i].type;
    Struct *made = self->last_struct;
    if (made && Py_REFCNT(made) == 1 && !made->kept && Py_IS_TYPE(made, type->cls)) {
        Py_INCREF(made);
        memset(made->data, 0, (size_t)type->size);
        if (type->version)
            write_integer(made->data, 4, type->version);
    } else {
        if (!(made = new_struct(type)))
            return -1;
#ifndef Py_GIL_DISABLED
        Py_XSETREF(self->last_struct, (Struct *)Py_NewRef(made));
#endif
    }
    call->cells[i].p = call->made = made;
    call->slots[i].p = made->data;
    return 0;
}

static inline int prepare_all(Function *self, Call *call, PyObject *const *args) {
    bool all_plain = true; /* then every pointer is a raw address, and there is no length to check */
    for (int i = 0; i < self->count; i++) {
        const Argument *argument = &self->arguments[i];
        if (prepare_plain(argument, call, i, args))
            continue;
        all_plain = false;
        if (UNLIKELY((i == self->struct_output ? prepare_struct_output(self, call, i)
                                               : prepare(argument, call, i, args)) < 0))
            return blame(self, i);
    }
    return self->linked && !all_plain ? prepare_all_linked(self, call, args) : 0;
}

/* ---- results ---- */

static inline PyObject *output(Function *self, Call *call, int position) {
    int i = self->returned[position];
    if (UNLIKELY(self->arguments[i].mode == OUT_ARRAY)) {
        Type *element = self->arguments[i].type;
        Struct *block = call->cells[i].p;
        if (strcmp(element->kind.name, "chars") == 0)
            return decode_chars(block->data, block->size);
        return strcmp(element->kind.name, "bytes") == 0
                   ? PyBytes_FromStringAndSize(block->data, block->size)
                   : load_elements(element, block->data, block->size / element->size, block);
    }
    if (UNLIKELY(self->arguments[i].mode == FIELDS)) {
        Field *taken = (Field *)PyTuple_GET_ITEM(self->arguments[i].fields, 2);
        return taken->type->kind.load(taken->type, (char *)call->slots[i].p + taken->offset, NULL);
    }
    Type *type = call->types[i];
    return is_kind(type, &struct_kind) ? Py_NewRef(call->cells[i].p)
                                       : type->kind.load(type, &call->cells[i], NULL);
}

/* Refills the last `(SUCCESS, value)` if the caller has let go of it, as zip() does with its tuples, and
 * likewise the handle in it. That is safe only with a GIL, and while tuples do not cache their hash. */
#if defined(Py_GIL_DISABLED) || PY_VERSION_HEX >= 0x030E0000
enum { CAN_REUSE_RESULTS = false };
#else
enum { CAN_REUSE_RESULTS = true };
#endif

static inline void remember_value(Function *self, Call *call) {
    int i = self->returned[0];
    self->last_integer = call->types[i]->kind.store == store_integer ? call->types[i] : NULL;
    self->last_bits = call->cells[i].u8;
}

static inline PyObject *reused_result(Function *self, Call *call) {
    int i = self->returned[0];
    Type *type = call->types[i];
    PyObject *result = Py_NewRef(self->last_result), *old = PyTuple_GET_ITEM(result, 1);
    if (Py_IS_TYPE(old, type->cls) && Py_REFCNT(old) == 1 && is_kind(type, &handle_kind)) {
        ((Handle *)old)->own = call->cells[i].u8;
        return result;
    }
    PyObject *value = output(self, call, 0);
    if (UNLIKELY(!value)) {
        Py_DECREF(result);
        return NULL;
    }
    old = PyTuple_GET_ITEM(result, 1);
    PyTuple_SET_ITEM(result, 1, value);
    if (result == self->last_result)
        remember_value(self, call);
    Py_DECREF(old);
    return result;
}

static __attribute__((noinline)) PyObject *new_result(Function *self, Call *call) {
    bool checked = self->fail != NULL;
    if (self->outputs == 1 && checked)
        return output(self, call, 0);
    PyObject *result = PyTuple_New(self->outputs + !checked);
    if (result && !checked)
        PyTuple_SET_ITEM(result, 0, Py_NewRef(PyTuple_GET_ITEM(self->success, 0)));
    for (int position = 0; result && position < self->outputs; position++) {
        PyObject *value = output(self, call, position);
        if (value)
            PyTuple_SET_ITEM(result, position + !checked, value);
        else
            Py_CLEAR(result);
    }
    if (result && self->reuses_result) {
        remember_value(self, call);
        Py_XSETREF(self->last_result, Py_NewRef(result));
    }
    return result;
}

static inline PyObject *succeeded(Function *self, Call *call) {
    if (self->outputs == 0)
        return Py_NewRef(self->fail ? Py_None : self->success);
    int i = self->returned[0];
    if (self->last_integer && self->last_integer == call->types[i] && self->last_bits == call->cells[i].u8)
        return Py_NewRef(self->last_result); /* the same answer again, and nothing in it can change */
    return self->last_result && Py_REFCNT(self->last_result) == 1 ? reused_result(self, call)
                                                                  : new_result(self, call);
}

static _Thread_local int saved_errno;

PyObject *last_errno(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(none)) {
    return PyLong_FromLong(saved_errno);
}

/* For the few functions that return a value instead of a status. */
static COLD PyObject *returned_value(Function *self, Value *returned) {
    saved_errno = errno;
    PyObject *value = self->result->kind.load(self->result, returned, NULL);
    return !value || self->fail ? value : Py_BuildValue("ON", PyTuple_GET_ITEM(self->success, 0), value);
}

static COLD PyObject *failed(Function *self, Value *returned, PyObject *const *args) {
    PyObject *status = raise_guarded() ? NULL : self->status->kind.load(self->status, returned, NULL);
    if (!status)
        return NULL;
    PyObject *result = NULL;
    if (self->fail) {
        PyObject *first = self->required ? args[0] : Py_None;
        raise_returned(PyObject_CallFunctionObjArgs(self->fail, self->name, status, first, NULL));
    } else if ((result = PyTuple_New(1 + self->outputs))) {
        for (int i = 0; i <= self->outputs; i++)
            PyTuple_SET_ITEM(result, i, Py_NewRef(i ? Py_None : status));
    }
    Py_DECREF(status);
    return result;
}

/* ---- the call ---- */

static COLD Symbol resolve(Function *self) {
    PyObject *address = PyObject_CallOneArg(self->resolve, self->name);
    Symbol symbol = address ? (Symbol)(uintptr_t)PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(address);
    return self->symbol = symbol;
}

static PyObject *function_call(Function *self, PyObject *const *args, size_t flags, PyObject *keywords) {
    PyObject *bound[MAX_ARGUMENTS];
    if (UNLIKELY(keywords || PyVectorcall_NARGS(flags) != self->inputs)) {
        if (bind_arguments(PyUnicode_AsUTF8(self->name), self->parameters, self->required, args,
                           PyVectorcall_NARGS(flags), keywords, bound) < 0)
            return NULL;
        args = bound;
    }
    Call call;
    _Alignas(8) char stack[STACK_BYTES];
    PyObject *kept = NULL, *result = NULL;
    call.scratch = (Scratch){&kept, stack, stack + STACK_BYTES, -1};
    call.made = NULL;
    Symbol symbol = self->symbol;
    /* Even a pure getter may have to start its library the first time. */
    bool keeps_gil = self->keeps_gil && symbol;
    if (prepare_all(self, &call, args) == 0 && (symbol || (symbol = resolve(self)))) {
        PyThreadState *thread = keeps_gil ? NULL : PyEval_SaveThread();
        Value returned = self->shape(symbol, call.slots);
        if (thread)
            PyEval_RestoreThread(thread);
        result = UNLIKELY(self->result)       ? returned_value(self, &returned)
                 : UNLIKELY(returned.i4 != 0) ? failed(self, &returned, args)
                                              : succeeded(self, &call);
    }
    Py_XDECREF(call.made);
    Py_XDECREF(kept);
    return result;
}

/* A getter such as cudaGetDevice: no input, one scalar output, and no GIL to release. */
static PyObject *getter_call(Function *self, PyObject *const *args, size_t flags, PyObject *keywords) {
    Symbol symbol = self->symbol;
    if (UNLIKELY(keywords || PyVectorcall_NARGS(flags) || !symbol))
        return function_call(self, args, flags, keywords);
    Call call;
    call.types[0] = self->arguments[0].type;
    call.cells[0].u8 = 0;
    call.slots[0].p = &call.cells[0];
    Value returned = self->shape(symbol, call.slots);
    return UNLIKELY(returned.i4 != 0) ? failed(self, &returned, args) : succeeded(self, &call);
}

/* ---- making one ---- */

static int add_argument(Function *self, PyObject *row) {
    Argument *argument = &self->arguments[self->count];
    const char *mode;
    PyObject *type;
    int optional;
    if (!PyArg_ParseTuple(row, "sOiip", &mode, &type, &argument->link, &argument->bias, &optional))
        return -1;
    while (argument->mode < OUT_ARRAY && strcmp(mode_names[argument->mode], mode) != 0)
        argument->mode++;
    Mode m = argument->mode;
    bool is_output = m == OUT || m == KEYED_OUT || m == OUT_ARRAY || m == INOUT;
    bool is_input = m == INOUT || !(is_output || m == CONSTANT);
    if (m == KEYED_IN || m == KEYED_OUT) {
        argument->keyed = type;
    } else if (m == FIELDS) {
        argument->fields = type;
        argument->type = (Type *)PyTuple_GET_ITEM(type, 0);
        is_input = PyTuple_GET_ITEM(type, 1) != Py_None;
        is_output = PyTuple_GET_ITEM(type, 2) != Py_None;
    } else {
        argument->type = (Type *)type;
    }
    argument->optional = optional;
    if (m == REF && argument->link < 0 && argument->bias == 1) { /* a length that needs no second pass */
        argument->needs_target = true;
        argument->bias = 0;
    }
    if (m == IN) {
        bool handle = is_kind(argument->type, &handle_kind);
        argument->least = argument->type->least;
        argument->most = argument->type->most;
        argument->takes_handle = handle ? argument->type->cls : NULL;
        argument->takes_int = handle || argument->type->kind.store == store_integer ||
                              argument->type->kind.store == store_address;
    }
    argument->source = is_input ? self->inputs++ : -1;
    if (argument->source >= 0 && !(m == INOUT && optional))
        self->required = self->inputs;
    if (is_output)
        self->returned[self->outputs++] = (uint8_t)self->count;
    self->linked |= argument->link >= 0 || argument->bias;
    self->count++;
    return 0;
}

static int function_fill(Function *self, const char *shape, PyObject *rows) {
    for (const Shape *known = shapes; known->name; known++)
        if (strcmp(known->name, shape) == 0)
            self->shape = known->call;
    if (!self->shape || PyTuple_GET_SIZE(rows) > MAX_ARGUMENTS) {
        PyErr_Format(PyExc_ValueError, "the engine was built without the shape '%s'", shape);
        return -1;
    }
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(rows); i++)
        if (add_argument(self, PyTuple_GET_ITEM(rows, i)) < 0)
            return -1;
    self->success = Py_BuildValue("(N)", self->status->kind.load(self->status, &(Value){0}, NULL));
    return self->success ? 0 : -1;
}

static PyObject *function_new(PyTypeObject *cls, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    Function *self = (Function *)cls->tp_alloc(cls, 0);
    if (!self)
        return NULL;
    const char *shape;
    PyObject *rows, *result;
    int keeps_gil;
    self->vectorcall = (vectorcallfunc)function_call;
    self->description = Py_NewRef(args);
    if (!PyArg_ParseTuple(args, "UUO!sO!O!OpOO", &self->name, &self->module, &PyTuple_Type, &self->parameters,
                          &shape, &PyTuple_Type, &rows, &TypeType, &self->status, &result, &keeps_gil,
                          &self->resolve, &self->fail) ||
        function_fill(self, shape, rows) < 0) {
        Py_DECREF(self);
        return NULL;
    }
    self->keeps_gil = keeps_gil;
    self->result = result == Py_None ? NULL : (Type *)result;
    self->fail = self->fail == Py_None ? NULL : self->fail;
    const Argument *only = &self->arguments[self->returned[0]];
    bool is_struct_output = self->outputs == 1 && only->mode == OUT && is_kind(only->type, &struct_kind);
    self->struct_output = is_struct_output ? self->returned[0] : -1;
    if (keeps_gil && self->count == 1 && only->mode == OUT && !is_struct_output && !self->result)
        self->vectorcall = (vectorcallfunc)getter_call;
    self->reuses_result =
        CAN_REUSE_RESULTS && !self->fail && self->outputs == 1 &&
        (only->mode == KEYED_OUT || (only->mode == OUT && !is_kind(only->type, &struct_kind)));
    return (PyObject *)self;
}

static void function_dealloc(Function *self) {
    Py_XDECREF(self->description);
    Py_XDECREF(self->success);
    Py_XDECREF(self->last_result);
    Py_XDECREF(self->last_struct);
    Py_TYPE(self)->tp_free(self);
}

/* ---- looking like a Python function ---- */

static PyObject *function_describe(PyObject *self, void *what) {
    return PyObject_CallFunction(hooks.describe_function, "Os", self, what);
}

static PyObject *function_repr(Function *self) {
    return PyUnicode_FromFormat("<function %U.%U>", self->module, self->name);
}

static PyObject *function_reduce(Function *self, PyObject *Py_UNUSED(none)) {
    return Py_NewRef(self->name);
}

static PyObject *function_forget(Function *self, PyObject *Py_UNUSED(none)) {
    self->symbol = NULL;
    Py_RETURN_NONE;
}

/* inspect and help() take only descriptors for routines. */
static PyObject *function_get(PyObject *self, PyObject *Py_UNUSED(object), PyObject *Py_UNUSED(cls)) {
    return Py_NewRef(self);
}

PyTypeObject FunctionType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Function",
    .tp_basicsize = sizeof(Function),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL,
    .tp_vectorcall_offset = offsetof(Function, vectorcall),
    .tp_call = PyVectorcall_Call,
    .tp_new = function_new,
    .tp_dealloc = (destructor)function_dealloc,
    .tp_repr = (reprfunc)function_repr,
    .tp_descr_get = function_get,
    .tp_methods = (PyMethodDef[]){{"__reduce__", METHOD(function_reduce), METH_NOARGS, NULL},
                                  {"_forget", METHOD(function_forget), METH_NOARGS, NULL},
                                  {0}},
    .tp_members = (PyMemberDef[]){{"__name__", T_OBJECT, offsetof(Function, name), READONLY, NULL},
                                  {"__qualname__", T_OBJECT, offsetof(Function, name), READONLY, NULL},
                                  {"__module__", T_OBJECT, offsetof(Function, module), READONLY, NULL},
                                  {0}},
    .tp_getset = (PyGetSetDef[]){{"__doc__", function_describe, NULL, NULL, "doc"},
                                 {"__signature__", function_describe, NULL, NULL, "signature"},
                                 {0}},
};
