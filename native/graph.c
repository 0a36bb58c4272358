/* The fast paths of graphs. */
#include "core.h"

int init_graphs(PyObject *Py_UNUSED(module)) {
    return 0;
}
