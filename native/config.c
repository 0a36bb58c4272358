/* LaunchConfig's fields. It is in C because programs often make one for every launch. */
#include "core.h"

/* CUlaunchAttributeID */
enum { COOPERATIVE = 2, CLUSTER = 4, POLICY = 5, PROGRAMMATIC = 6, PRIORITY = 8 };
static const char *const policies[] = {"DEFAULT", "SPREAD", "LOAD_BALANCING"};

static int read_bounded(PyObject *value, const char *field, long long least, long long *number) {
    PyObject *integer = PyNumber_Index(value);
    int overflow = 0;
    *number = integer ? PyLong_AsLongLongAndOverflow(integer, &overflow) : 0;
    Py_XDECREF(integer);
    if (integer && !overflow && *number >= least && *number <= INT_MAX)
        return 0;
    if (integer || PyErr_ExceptionMatches(PyExc_TypeError))
        PyErr_Format(PyExc_ValueError, "LaunchConfig.%s takes integers from %lld to %d, not %R", field, least,
                     INT_MAX, value);
    return -1;
}

static int read_dimensions(PyObject *value, const char *field, unsigned *to) {
    bool several = !PyLong_Check(value) && PySequence_Check(value) && PyObject_Size(value) >= 0;
    PyErr_Clear(); /* a NumPy array of no dimensions is a sequence with no length */
    PyObject *items = several ? PySequence_Tuple(value) : NULL;
    Py_ssize_t count = items ? PyTuple_GET_SIZE(items) : 1;
    long long read[3] = {1, 1, 1};
    int result = several && !items ? -1 : 0;
    if (count < 1 || count > 3) {
        PyErr_Format(PyExc_ValueError, "LaunchConfig.%s takes one to three dimensions, not %zd", field,
                     count);
        result = -1;
    }
    for (Py_ssize_t i = 0; result == 0 && i < count; i++)
        result = read_bounded(items ? PyTuple_GET_ITEM(items, i) : value, field, 1, &read[i]);
    for (int i = 0; result == 0 && i < 3; i++)
        to[i] = (unsigned)read[i];
    Py_XDECREF(items);
    return result;
}

static int read_policy(PyObject *value, int *to) {
    for (int i = 0; PyUnicode_Check(value) && i < (int)Py_ARRAY_LENGTH(policies); i++)
        if (PyUnicode_CompareWithASCIIString(value, policies[i]) == 0) {
            *to = i + 1;
            return 0;
        }
    PyErr_Format(PyExc_ValueError,
                 "LaunchConfig.cluster_scheduling_policy_preference takes 'DEFAULT', 'SPREAD' or "
                 "'LOAD_BALANCING', not %R",
                 value);
    return -1;
}

/* In the order of the constructor's parameters. */
enum {
    F_GRID,
    F_CLUSTER,
    F_BLOCK,
    F_SHARED,
    F_COOPERATIVE,
    F_PROGRAMMATIC,
    F_POLICY,
    F_PRIORITY,
    FIELD_COUNT
};

static int config_set(Config *self, PyObject *value, void *field) {
    value = value ? value : Py_None;
    bool unset = value == Py_None;
    long long number = 0;
    int truth;
    switch ((intptr_t)field) {
    case F_GRID: return read_dimensions(value, "grid", self->grid);
    case F_BLOCK: return read_dimensions(value, "block", self->block);
    case F_CLUSTER:
        if (unset)
            memset(self->cluster, 0, sizeof self->cluster);
        return unset ? 0 : read_dimensions(value, "cluster", self->cluster);
    case F_SHARED:
        if (!unset && read_bounded(value, "shmem_size", 0, &number) < 0)
            return -1;
        self->shared = (unsigned)number;
        return 0;
    case F_PRIORITY:
        if (!unset && read_bounded(value, "priority", INT_MIN, &number) < 0)
            return -1;
        self->priority = (int)number;
        return 0;
    case F_POLICY: return unset ? (self->policy = 0) : read_policy(value, &self->policy);
    default:
        if ((truth = PyObject_IsTrue(value)) < 0)
            return -1;
        *((intptr_t)field == F_COOPERATIVE ? &self->cooperative : &self->programmatic) = (char)truth;
        return 0;
    }
}

static PyObject *dimensions(const unsigned *of) {
    return of[0] ? Py_BuildValue("III", of[0], of[1], of[2]) : Py_NewRef(Py_None);
}

static PyObject *config_get(Config *self, void *field) {
    switch ((intptr_t)field) {
    case F_GRID: return dimensions(self->grid);
    case F_BLOCK: return dimensions(self->block);
    case F_CLUSTER: return dimensions(self->cluster);
    case F_SHARED: return PyLong_FromUnsignedLong(self->shared);
    case F_PRIORITY: return PyLong_FromLong(self->priority);
    case F_POLICY:
        return self->policy ? PyUnicode_FromString(policies[self->policy - 1]) : Py_NewRef(Py_None);
    default:
        return PyBool_FromLong((intptr_t)field == F_COOPERATIVE ? self->cooperative : self->programmatic);
    }
}

#define FIELD(name, number) {name, (getter)config_get, (setter)config_set, NULL, (void *)number}
static PyGetSetDef fields[] = {
    FIELD("grid", F_GRID),
    FIELD("cluster", F_CLUSTER),
    FIELD("block", F_BLOCK),
    FIELD("shmem_size", F_SHARED),
    FIELD("is_cooperative", F_COOPERATIVE),
    FIELD("programmatic_stream_serialization", F_PROGRAMMATIC),
    FIELD("cluster_scheduling_policy_preference", F_POLICY),
    FIELD("priority", F_PRIORITY),
    {0},
};

static int config_init(Config *self, PyObject *args, PyObject *keywords) {
    PyObject *given[FIELD_COUNT];
    if (bind_arguments("LaunchConfig", signatures.config, 0, PySequence_Fast_ITEMS(args),
                       PyTuple_GET_SIZE(args), NULL, given) < 0)
        return -1;
    PyObject *name, *value;
    for (Py_ssize_t at = 0; keywords && PyDict_Next(keywords, &at, &name, &value);)
        if (bind_keyword("LaunchConfig", signatures.config, name, value, given) < 0)
            return -1;
    if (PyTuple_GET_SIZE(args) == 2 && !given[F_BLOCK]) {
        PyErr_SetString(PyExc_ValueError,
                        "LaunchConfig's second argument is the cluster; write block=... instead");
        return -1;
    }
    for (intptr_t field = 0; field < FIELD_COUNT; field++)
        if (config_set(self, given[field], (void *)field) < 0)
            return -1;
    return 0;
}

PyTypeObject ConfigType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Config",
    .tp_basicsize = sizeof(Config),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_init = (initproc)config_init,
    .tp_getset = fields,
};

static inline void add(DriverConfig *to, unsigned id, unsigned x, unsigned y, unsigned z) {
    to->attributes[to->attribute_count++] = (LaunchAttribute){.id = id, .value = {x, y, z}};
}

int fill_config(const Config *config, DriverConfig *to) {
    memcpy(to->grid, config->grid, sizeof to->grid);
    memcpy(to->block, config->block, sizeof to->block);
    to->shared = config->shared;
    to->attribute_count = 0;
    if (UNLIKELY(config->cluster[0])) {
        /* The config counts clusters, and the driver counts blocks. */
        for (int i = 0; i < 3; i++)
            if (__builtin_mul_overflow(config->grid[i], config->cluster[i], &to->grid[i])) {
                PyErr_SetString(PyExc_ValueError,
                                "LaunchConfig.grid times cluster is more blocks than a grid can have");
                return -1;
            }
        add(to, CLUSTER, config->cluster[0], config->cluster[1], config->cluster[2]);
    }
    if (config->cooperative)
        add(to, COOPERATIVE, 1, 0, 0);
    if (config->programmatic)
        add(to, PROGRAMMATIC, 1, 0, 0);
    if (config->policy)
        add(to, POLICY, (unsigned)config->policy - 1, 0, 0);
    if (config->priority)
        add(to, PRIORITY, (unsigned)config->priority, 0, 0);
    return 0;
}
