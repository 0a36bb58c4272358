/* The descriptor of one field of a struct. */
#include "convert.h"

static PyObject *field_new(PyTypeObject *cls, PyObject *args, PyObject *Py_UNUSED(keywords)) {
    Field given;
    if (!PyArg_ParseTuple(args, "O!UnO!", &TypeType, &given.owner, &given.name, &given.offset, &TypeType,
                          &given.type))
        return NULL;
    Field *self = (Field *)cls->tp_alloc(cls, 0);
    if (self) {
        self->name = Py_NewRef(given.name);
        self->owner = (Type *)Py_NewRef(given.owner);
        self->type = (Type *)Py_NewRef(given.type);
        self->offset = given.offset;
        if (add_field(self) < 0)
            Py_CLEAR(self);
    }
    return (PyObject *)self;
}

static void field_dealloc(Field *self) {
    Py_DECREF(self->name);
    Py_DECREF(self->owner);
    Py_DECREF(self->type);
    Py_TYPE(self)->tp_free(self);
}

static PyObject *field_get(Field *self, PyObject *object, PyObject *Py_UNUSED(cls)) {
    if (!object)
        return Py_NewRef(self);
    Struct *holder = as_struct(self->owner, object);
    if (!holder)
        return NULL;
    if (UNLIKELY(holder->size != self->owner->size))
        return PyObject_CallMethod(object, "_column", "O", self->name);
    PyObject *value;
    Py_BEGIN_CRITICAL_SECTION(root_of(holder));
    value = self->type->kind.load(self->type, holder->data + self->offset, root_of(holder));
    Py_END_CRITICAL_SECTION();
    if (value && self->type->element)
        Py_SETREF(value, PyObject_CallFunctionObjArgs(hooks.live_list, value, object, self->name, NULL));
    return value;
}

#ifdef Py_GIL_DISABLED
/* A pointer and what is kept for it must change in one step, and a critical section lapses whenever its
 * thread has to wait. So the value is converted before the section, and what it replaces is let go of after
 * it. */
static int store_field(Type *type, PyObject *value, char *to, Struct *root) {
    Struct *draft = new_block(NULL, type->size, 1, type->align);
    if (!draft)
        return -1;
    PyObject *replaced = NULL;
    int result = type->kind.store(type, value, draft->data, &(Scratch){.kept = &draft->kept});
    Py_BEGIN_CRITICAL_SECTION(root);
    if (result == 0 && draft->kept && root->kept && !(replaced = PyDict_Values(root->kept)))
        result = -1;
    if (result == 0)
        result = copy_struct(draft, to, &(Scratch){.kept = &root->kept});
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(replaced);
    Py_DECREF(draft);
    return result;
}
#else
static inline int store_field(Type *type, PyObject *value, char *to, Struct *root) {
    return type->kind.store(type, value, to, &(Scratch){.kept = &root->kept});
}
#endif

static int field_set(Field *self, PyObject *object, PyObject *value) {
    Struct *holder = as_struct(self->owner, object);
    if (!holder)
        return -1;
    if (!value) {
        PyErr_SetString(PyExc_AttributeError, "a struct field cannot be deleted");
        return -1;
    }
    if (UNLIKELY(holder->readonly)) {
        PyErr_Format(PyExc_ValueError, "this %U is read-only", holder->type->name);
        return -1;
    }
    if (UNLIKELY(holder->size != self->owner->size)) {
        PyObject *done = PyObject_CallMethod(object, "_set_column", "OO", self->name, value);
        Py_XDECREF(done);
        return done ? 0 : -1;
    }
    int result = store_field(self->type, value, holder->data + self->offset, root_of(holder));
    if (result < 0)
        prefix_error("%U.%U", holder->type->name, self->name);
    return result;
}

/* Programs fill the same few fields for every launch. This remembers which Field each name led to, for the
 * classes that the bindings made, and stores an int or a handle with no further call. */
int set_struct_attribute(PyObject *object, PyObject *name, PyObject *value) {
#ifndef Py_GIL_DISABLED
    static struct {
        Type *type;
        PyObject *name;
        Field *field;
    } known[512];
    Struct *self = (Struct *)object;
    Type *owner = self->type;
    if (value && owner && Py_IS_TYPE(object, owner->cls) && self->size == owner->size && !self->readonly) {
        size_t slot = ((uintptr_t)name ^ (uintptr_t)owner) * 0x9E3779B97F4A7C15u >> 55; /* the top 9 bits */
        if (UNLIKELY(known[slot].type != owner || known[slot].name != name)) {
            PyObject *found = PyObject_GetAttr((PyObject *)owner->cls, name);
            if (!found || !Py_IS_TYPE(found, &FieldType) ||
                ((Field *)found)->owner->family != owner->family) {
                Py_XDECREF(found);
                PyErr_Clear();
                return PyObject_GenericSetAttr(object, name, value);
            }
            known[slot].type = owner;
            Py_XSETREF(known[slot].name, Py_NewRef(name));
            Py_XSETREF(known[slot].field, (Field *)found);
        }
        Type *type = known[slot].field->type;
        char *to = self->data + known[slot].field->offset;
        if (type->kind.store == store_integer && store_plain_integer(type, value, to))
            return 0;
        if (Py_IS_TYPE(value, type->cls) && is_kind(type, &handle_kind)) {
            write_integer(to, type->size, handle_bits((Handle *)value));
            return 0;
        }
    }
#endif
    return PyObject_GenericSetAttr(object, name, value);
}

static PyObject *field_is_list(Field *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(is_kind(self->type, &list_kind));
}

PyTypeObject FieldType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Field",
    .tp_basicsize = sizeof(Field),
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_new = field_new,
    .tp_dealloc = (destructor)field_dealloc,
    .tp_descr_get = (descrgetfunc)field_get,
    .tp_descr_set = (descrsetfunc)field_set,
    .tp_getset = (PyGetSetDef[]){{"is_list", (getter)field_is_list, NULL, NULL, NULL}, {0}},
};
