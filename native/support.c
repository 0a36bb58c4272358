/* Keyword arguments and error messages, for every callable of the engine. */
#include "engine.h"

static Py_ssize_t index_of(PyObject *parameters, PyObject *name) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(parameters); i++)
        if (PyTuple_GET_ITEM(parameters, i) == name)
            return i;
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(parameters); i++)
        if (PyUnicode_Compare(PyTuple_GET_ITEM(parameters, i), name) == 0)
            return i;
    return -1;
}

int bind_keyword(const char *function, PyObject *parameters, PyObject *name, PyObject *value,
                 PyObject **bound) {
    Py_ssize_t i = index_of(parameters, name);
    if (i < 0 || bound[i]) {
        PyErr_Format(PyExc_TypeError, "%s() got %s argument %R", function,
                     i < 0 ? "an unexpected keyword" : "multiple values for", name);
        return -1;
    }
    bound[i] = value;
    return 0;
}

int bind_arguments(const char *function, PyObject *parameters, Py_ssize_t required, PyObject *const *args,
                   Py_ssize_t count, PyObject *keywords, PyObject **bound) {
    Py_ssize_t total = PyTuple_GET_SIZE(parameters);
    if (count > total) {
        PyErr_Format(PyExc_TypeError, "%s() takes %zd argument%s %R, but got %zd", function, total,
                     total == 1 ? "" : "s", parameters, count);
        return -1;
    }
    for (Py_ssize_t i = 0; i < total; i++)
        bound[i] = i < count ? args[i] : NULL;
    for (Py_ssize_t k = 0; keywords && k < PyTuple_GET_SIZE(keywords); k++)
        if (bind_keyword(function, parameters, PyTuple_GET_ITEM(keywords, k), args[count + k], bound) < 0)
            return -1;
    for (Py_ssize_t i = 0; i < required; i++)
        if (!bound[i]) {
            PyErr_Format(PyExc_TypeError, "%s() is missing the argument %R", function,
                         PyTuple_GET_ITEM(parameters, i));
            return -1;
        }
    return 0;
}

COLD void prefix_error(const char *format, ...) {
    PyObject *kind = PyErr_Occurred(), *error, *traceback;
    if (kind != PyExc_TypeError && kind != PyExc_ValueError && kind != PyExc_OverflowError)
        return;
    PyErr_Fetch(&kind, &error, &traceback);
    PyErr_NormalizeException(&kind, &error, &traceback);
    va_list values;
    va_start(values, format);
    PyObject *prefix = PyUnicode_FromFormatV(format, values);
    va_end(values);
    if (prefix)
        PyErr_Format(kind, "%U: %S", prefix, error);
    Py_XDECREF(prefix);
    Py_XDECREF(kind);
    Py_XDECREF(error);
    Py_XDECREF(traceback);
}

COLD int explain_error(PyObject *hook, const char *format, ...) {
    PyObject *kind, *error, *traceback;
    PyErr_Fetch(&kind, &error, &traceback);
    PyErr_NormalizeException(&kind, &error, &traceback);
    va_list values;
    va_start(values, format);
    PyObject *facts = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *bound = facts ? PyMethod_New(hook, error) : NULL;
    Py_XDECREF(bound ? PyObject_Call(bound, facts, NULL) : NULL);
    Py_XDECREF(bound);
    Py_XDECREF(facts);
    PyErr_Restore(kind, error, traceback);
    return -1;
}

COLD int raise_returned(PyObject *error) {
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return -1;
}
