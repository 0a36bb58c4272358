/* The extension module itself: its types, its functions and its hooks. */
#include "call.h"
#include "view.h"

struct Hooks hooks;
struct Names names;
struct Signatures signatures;

static PyObject *interned_words(const char *text) {
    PyObject *joined = PyUnicode_FromString(text);
    PyObject *words = joined ? PyUnicode_Split(joined, NULL, -1) : NULL;
    for (Py_ssize_t i = 0; words && i < PyList_GET_SIZE(words); i++)
        PyUnicode_InternInPlace(&PySequence_Fast_ITEMS(words)[i]);
    PyObject *tuple = words ? PyList_AsTuple(words) : NULL;
    Py_XDECREF(joined);
    Py_XDECREF(words);
    return tuple;
}

static PyObject *set_hooks(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(args), PyObject *given) {
#define TAKE(name)                                                                                           \
    if (given && PyDict_GetItemString(given, #name))                                                         \
        hooks.name = Py_NewRef(PyDict_GetItemString(given, #name));
    HOOKS(TAKE)
    Py_RETURN_NONE;
}

/* A module with __getattr__ loses the interpreter's shortcut to its attributes. This wins part of that back.
 */
static PyObject *lazy_module_get(PyObject *self, PyObject *name) {
#ifndef Py_GIL_DISABLED
    PyObject *found =
        PyDict_GetItemWithError(*(PyObject **)((char *)self + PyModule_Type.tp_dictoffset), name);
    if (found || PyErr_Occurred())
        return Py_XNewRef(found);
#endif
    return PyModule_Type.tp_getattro(self, name);
}

static PyTypeObject LazyModuleType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.LazyModule",
    .tp_base = &PyModule_Type,
    .tp_flags = Py_TPFLAGS_DEFAULT,
    .tp_getattro = lazy_module_get,
};

static PyMethodDef functions[] = {
    {"set_hooks", METHOD(set_hooks), METH_VARARGS | METH_KEYWORDS, NULL},
    {"handle_class", handle_class, METH_O, NULL},
    {"last_errno", last_errno, METH_NOARGS, NULL},
    {"stop_finalizers", stop_finalizers, METH_NOARGS, NULL},
    {"using", using_resources, METH_VARARGS, NULL},
    {"entered", entered_context, METH_O, NULL},
    {"describe_array", describe_array, METH_O, NULL},
    {"file_stamps", file_stamps, METH_O, NULL},
    {"launch", METHOD(launch), METH_FASTCALL | METH_KEYWORDS, launch_doc},
    {0},
};

static int execute(PyObject *module) {
    PyTypeObject *types[] = {&TypeType,  &HandleType,   &StructType, &FieldType,  &FunctionType,
                             &GuardType, &ResourceType, &StreamType, &EventType,  &BufferType,
                             &PoolType,  &DeviceType,   &KernelType, &ConfigType, &LazyModuleType,
                             &ViewType,  &UsingType};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(types); i++)
        if (PyModule_AddType(module, types[i]) < 0)
            return -1;
#define INTERN(name)                                                                                         \
    if (!(names.name = PyUnicode_InternFromString(#name)))                                                   \
        return -1;
    NAMES(INTERN)
#define SPLIT(name, text)                                                                                    \
    if (!(signatures.name = interned_words(text)))                                                           \
        return -1;
    SIGNATURES(SPLIT)
    /* Until its owner is imported a hook is None, so that calling it early raises rather than crashes. */
#define DEFAULT(name) hooks.name = hooks.name ? hooks.name : Py_NewRef(Py_None);
    HOOKS(DEFAULT)
    if (PyModule_AddIntConstant(module, "NOT_INITIALIZED", (long)(uintptr_t)not_initialized) < 0)
        return -1;
    return init_arrays() < 0 || init_resources() < 0 || init_host_functions(module) < 0 ||
                   init_graphs(module) < 0
               ? -1
               : 0;
}

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, execute},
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
    .m_name = "cupola._engine",
    .m_methods = functions,
    .m_slots = slots,
};

PyMODINIT_FUNC PyInit__engine(void) {
    return PyModuleDef_Init(&definition);
}
