/* C values and their Python forms. One kind serves function arguments, struct fields and array elements. */
#pragma once

#include "engine.h"

/* What a conversion leaves behind that C will point into. */
typedef struct {
    PyObject **kept;   /* a dict, made on demand: the address of a pointer -> what keeps its target alive */
    char *next, *end;  /* stack space that lasts for the call; empty when storing into a struct */
    Py_ssize_t extent; /* set by arrays (elements) and buffers (bytes); -1 for a raw address */
} Scratch;

typedef struct Type Type;
typedef struct Struct Struct;

typedef struct {
    const char *name;
    /* Writes the C form of `value` to `to`. Returns 0, or -1 with an exception. */
    int (*store)(Type *type, PyObject *value, void *to, Scratch *scratch);
    /* Reads the C value at `from`. `root` is the struct that owns that memory, or NULL. */
    PyObject *(*load)(Type *type, void *from, Struct *root);
} Kind;

/* A kind with its details. Types that have a class are never freed: the two refer to each other. */
struct Type {
    PyObject_HEAD
    Kind kind;
    Py_ssize_t size, align;
    bool is_signed, writable;
    bool takes_address;    /* struct: an argument may also be its address, as an int */
    uint32_t version;      /* struct: what its first four bytes start out as */
    long long least, most; /* the range of an integer of this size and sign, as far as 64 signed bits go */
    PyObject *name;
    PyTypeObject *cls;       /* enum, handle, struct */
    PyObject *members;       /* enum: number -> member; tracked: the addresses destroyed so far */
    PyObject *family;        /* struct, opaque handle: the interned C name that its typedefs share */
    PyObject *accepts;       /* opaque handle: other families that may stand in for it */
    Type *element;           /* array, list */
    Py_ssize_t count_offset; /* list or array in a struct: where its length is, from its own start */
    Py_ssize_t count_size;   /* 0 if the struct holds no length */
    Type *definition;        /* struct: itself, or the struct that it is a typedef of */
    PyObject *fields;        /* a definition: a list of the Fields made for it */
    bool has_counts;         /* a definition: one of those has a count, or holds a struct that has */
};

/* An instance of CUstream, CUdeviceptr and their like. */
typedef struct {
    PyObject_HEAD
    Type *type;
    void *storage; /* &own, unless made with _ptr= */
    uint64_t own;
} Handle;

/* An instance of a struct class (in snake style, maybe several in a row), or a bare block of memory that a
 * pointer member refers to. */
struct Struct {
    PyObject_HEAD
    Type *type; /* for a block: the list type, or NULL */
    char *data;
    Py_ssize_t size;
    Struct *root;     /* the struct that this is a view into, or NULL */
    PyObject *kept;   /* roots only; see Scratch */
    void *allocation; /* NULL for views, and for what fits in `small` */
#ifdef __SANITIZE_ADDRESS__
    char small[1]; /* the sanitizer sees an overrun only at the edge of an allocation */
#else
    char small[72];
#endif
    bool readonly;
};

/* The descriptor of one field of a struct class. */
typedef struct {
    PyObject_HEAD
    PyObject *name;
    Type *owner, *type;
    Py_ssize_t offset;
    bool unchecked; /* its count may mean nothing: it is in a union, or the library sets the pointer */
} Field;

extern PyTypeObject TypeType, HandleType, StructType, FieldType;
extern const Kind handle_kind, struct_kind, array_kind, list_kind, kernel_params_kind;

static inline bool is_handle(PyObject *value) {
    return is_instance(value, &HandleType);
}
static inline bool is_struct(PyObject *value) {
    return PyObject_TypeCheck(value, &StructType);
}
static inline bool is_kind(const Type *type, const Kind *kind) {
    return type->kind.store == kind->store;
}

static inline uint64_t read_integer(const void *from, Py_ssize_t size, bool is_signed) {
#define READ(bits)                                                                                           \
    {                                                                                                        \
        uint##bits##_t number;                                                                               \
        memcpy(&number, from, sizeof number);                                                                \
        return is_signed ? (uint64_t)(int##bits##_t)number : number;                                         \
    }
    if (size == 4)
        READ(32)
    if (size == 8)
        READ(64)
    if (size == 2)
        READ(16)
    READ(8)
#undef READ
}

/* Every platform that CUDA runs on is little-endian, so the low bytes come first. */
static inline void write_integer(void *to, Py_ssize_t size, uint64_t number) {
    if (size == 8)
        memcpy(to, &number, 8);
    else if (size == 4)
        memcpy(to, &number, 4);
    else
        memcpy(to, &number, size == 2 ? 2 : 1);
}

static inline bool integer_fits(long long number, Py_ssize_t size, bool is_signed) {
    if (size == 8)
        return is_signed || number >= 0;
    long long span = 1LL << (8 * size);
    return is_signed ? number >= -span / 2 && number < span / 2 : number >= 0 && number < span;
}

static inline PyObject *make_integer(uint64_t number, bool is_signed) {
    return is_signed ? PyLong_FromLongLong((long long)number) : PyLong_FromUnsignedLongLong(number);
}

/* The common cases of the integer and handle kinds, for callers to try before they pay for a call. */
static inline bool store_plain_integer(const Type *type, PyObject *value, void *to) {
    long long number;
    if (!PyLong_Check(value) || !read_long(value, &number) || number < type->least || number > type->most)
        return false;
    write_integer(to, type->size, (uint64_t)number);
    return true;
}

static inline uint64_t handle_value(const Handle *handle) {
    return read_integer(handle->storage, handle->type->size, handle->type->is_signed);
}

/* The same in the handle's own width, without looking at its type where that can be avoided. */
static inline uint64_t handle_bits(const Handle *handle) {
    return UNLIKELY(handle->storage != &handle->own) ? handle_value(handle) : handle->own;
}

int store_integer(Type *type, PyObject *value, void *to, Scratch *scratch);
int store_address(Type *type, PyObject *value, void *to, Scratch *scratch);
PyObject *decode_chars(const char *from, Py_ssize_t size);
int wrong_type(PyObject *value, const char *format, ...);
Type *type_of_class(PyTypeObject *cls);

/* Keeps `object` alive for as long as the pointer stored at `pointer`. */
int keep(Scratch *scratch, void *pointer, PyObject *object);

PyObject *handle_class(PyObject *module, PyObject *name);
void speed_up_struct_class(PyTypeObject *cls);
int set_struct_attribute(PyObject *object, PyObject *name, PyObject *value);
int add_field(Field *field);
Struct *new_struct(Type *type);
Struct *new_block(Type *type, Py_ssize_t count, Py_ssize_t size, Py_ssize_t align);
Struct *as_struct(Type *type, PyObject *value);
Struct *as_one_struct(Type *type, PyObject *value);
/* The block that `pointer`, inside `root`, still points to, as a new reference; or NULL. The caller is in a
 * critical section on `root`. */
Struct *kept_block(Struct *root, void *pointer);
int copy_struct(Struct *source, void *to, Scratch *scratch);
/* Raises ValueError if a count in `value` is larger than the list or array that it goes with. */
int check_counts(Struct *value);
PyObject *load_elements(Type *element, char *from, Py_ssize_t count, Struct *root);

static inline Struct *root_of(Struct *value) {
    return value->root ? value->root : value;
}
static inline bool points_to(const void *pointer, const Struct *block) {
    return read_integer(pointer, 8, false) == (uintptr_t)block->data;
}
