/* cupola._cython: puts the entry points in capsules, and binds them to a library on the first call. */
#include <Python.h>

#include "entries.h"

static PyObject *resolver;

Symbol resolve(int slot) {
    if (!Py_IsInitialized()) /* a destructor that runs after Python has gone gets the bare status */
        return NULL;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *type, *value, *traceback; /* the caller may be cleaning up after an exception */
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *address = PyObject_CallFunction(resolver, "i", slot);
    Symbol found = address ? (Symbol)PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(address);
    if (type)
        PyErr_Restore(type, value, traceback);
    PyGILState_Release(state);
    return found;
}

static int to_slot(PyObject *number, int *slot) {
    long value = PyLong_AsLong(number);
    *slot = (int)value;
    if (value >= 0 && value < slot_count)
        return 1;
    if (!PyErr_Occurred())
        PyErr_Format(PyExc_IndexError, "there is no entry point %ld; reinstall Cupola", value);
    return 0;
}

static PyObject *set_resolver(PyObject *Py_UNUSED(module), PyObject *function) {
    resolver = Py_NewRef(function);
    Py_RETURN_NONE;
}

static void free_name(PyObject *capsule) {
    free((void *)PyCapsule_GetName(capsule));
}

static PyObject *capsule(PyObject *Py_UNUSED(module), PyObject *args) {
    int slot;
    const char *signature;
    if (!PyArg_ParseTuple(args, "O&s", to_slot, &slot, &signature))
        return NULL;
    char *name = strdup(signature);
    PyObject *made = name ? PyCapsule_New((void *)entries[slot], name, free_name) : PyErr_NoMemory();
    if (!made)
        free(name);
    return made;
}

static PyObject *bind(PyObject *Py_UNUSED(module), PyObject *args) {
    int slot;
    unsigned long long address;
    if (!PyArg_ParseTuple(args, "O&K", to_slot, &slot, &address))
        return NULL;
    atomic_store(&slots[slot], (Symbol)(uintptr_t)address);
    Py_RETURN_NONE;
}

static PyMethodDef functions[] = {
    {"set_resolver", set_resolver, METH_O, NULL},
    {"capsule", capsule, METH_VARARGS, NULL},
    {"bind", bind, METH_VARARGS, NULL},
    {0},
};

static PyModuleDef_Slot module_slots[] = {
#if PY_VERSION_HEX >= 0x030C0000
    {Py_mod_multiple_interpreters, Py_MOD_MULTIPLE_INTERPRETERS_NOT_SUPPORTED},
#endif
#if PY_VERSION_HEX >= 0x030D0000
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "cupola._cython",
    .m_methods = functions,
    .m_slots = module_slots,
};

PyMODINIT_FUNC PyInit__cython(void) {
    return PyModuleDef_Init(&definition);
}
