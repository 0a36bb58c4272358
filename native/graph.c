/* The fast paths of graphs: launching one, and making and updating a kernel node. */
#include "graph.h"

/* ---- executable graphs ---- */

/* The collector is not shown `kept` and `retired`: it would finalize them while a launch still uses them. */
typedef struct {
    Resource base;
    SHARED uint64_t launches;
    char is_exposed;   /* its handle has been read, so it may have launches that were not counted */
    PyObject *kept;    /* a dict: what each node uses now */
    PyObject *retired; /* a list: what updates have replaced, and earlier launches may still be using */
    void *fence;       /* an event after every launch that used the first `fenced` of those */
    Py_ssize_t fenced;
    SHARED bool is_settling;
} Graph;

static bool keeps_the_same(const Kept *one, const Kept *other) {
    bool same = Py_SIZE(one) == Py_SIZE(other);
    for (Py_ssize_t i = 0; same && i < Py_SIZE(one); i++)
        same = one->items[i].object == other->items[i].object;
    return same;
}

static int replace_kept(Graph *self, PyObject *key, Kept *kept) {
    Kept *old;
    int result = 0;
    Py_BEGIN_CRITICAL_SECTION(self);
    old = (Kept *)Py_XNewRef(PyDict_GetItem(self->kept, key));
    if (!old || !keeps_the_same(old, kept)) {
        kept->since = self->launches;
        if (old && (old->since != self->launches || self->is_exposed))
            result = PyList_Append(self->retired, (PyObject *)old);
        if (result == 0)
            result = PyDict_SetItem(self->kept, key, (PyObject *)kept);
    }
    Py_END_CRITICAL_SECTION();
    Py_XDECREF(old);
    return result;
}

/* A graph's launches run in order. So an event after this one is after all that used what is now retired,
 * and a later launch that finds it passed lets go of those. If a call fails, they only stay longer. */
static COLD int launch_and_settle(Graph *self, Stream *stream) {
    Py_ssize_t passed = 0, waiting = PyList_GET_SIZE(self->retired);
    Section section;
    enter(&section, stream->base.context);
    int status = graph_driver.cuGraphLaunch(self->base.handle, stream->base.handle);
    int mode = exchange_capture_mode(RELAXED_CAPTURE);
    if (self->fence && graph_driver.cuEventQuery(self->fence) == 0) {
        driver.cuEventDestroy(EXCHANGE(self->fence, NULL));
        passed = self->fenced;
    }
    if (!status && !self->fence && waiting > passed && driver.cuEventCreate(&self->fence, 2) == 0)
        self->fenced = driver.cuEventRecord(self->fence, stream->base.handle) == 0 ? waiting - passed : 0;
    exchange_capture_mode(mode);
    if (status)
        section.status = status, section.failed = "cuGraphLaunch";
    int result = leave(&section);
    if (result == 0 && passed)
        result = PyList_SetSlice(self->retired, 0, passed, NULL);
    self->is_settling = false;
    return result;
}

static PyObject *launch_parameters;

static PyObject *graph_launch(Graph *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *given = count ? args[0] : NULL;
    if ((UNLIKELY(count != 1 || keywords) &&
         bind_arguments("launch", launch_parameters, 1, args, count, keywords, &given) < 0) ||
        hold(&self->base) < 0)
        return NULL;
    Stream *stream = take_stream(given);
    int result = -1;
    if (stream) {
        self->launches++;
        if (UNLIKELY(PyList_GET_SIZE(self->retired)) && !EXCHANGE(self->is_settling, true)) {
            result = launch_and_settle(self, stream);
        } else {
            PyThreadState *thread = PyEval_SaveThread();
            int status = graph_driver.cuGraphLaunch(self->base.handle, stream->base.handle);
            PyEval_RestoreThread(thread);
            result = UNLIKELY(status) ? raise_driver_error("cuGraphLaunch", status) : 0;
        }
        put_stream(stream);
    }
    drop(&self->base);
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *graph_track(Graph *self, PyObject *args) {
    PyObject *kept, *retired;
    if (!PyArg_ParseTuple(args, "O!O!", &PyDict_Type, &kept, &PyList_Type, &retired) ||
        load_graph_driver() < 0)
        return NULL;
    Py_BEGIN_CRITICAL_SECTION(self);
    Py_XSETREF(self->kept, Py_NewRef(kept));
    if (retired != self->retired) /* which launches read; it is replaced only when there are none */
        Py_XSETREF(self->retired, Py_NewRef(retired));
    Py_END_CRITICAL_SECTION();
    Py_RETURN_NONE;
}

static PyObject *graph_replace(Graph *self, PyObject *args) {
    PyObject *key;
    Kept *kept;
    return PyArg_ParseTuple(args, "OO!", &key, &KeptType, &kept) && replace_kept(self, key, kept) == 0
               ? Py_NewRef(Py_None)
               : NULL;
}

static void graph_dealloc(Graph *self) {
    PyObject_GC_UnTrack(self);
    Py_CLEAR(self->kept);
    Py_CLEAR(self->retired);
    ResourceType.tp_dealloc((PyObject *)self);
}

static PyObject *graph_subscript(Graph *graph, PyObject *source);

static PyTypeObject GraphType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Graph",
    .tp_base = &ResourceType,
    .tp_basicsize = sizeof(Graph),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_dealloc = (destructor)graph_dealloc,
    .tp_as_mapping = &(PyMappingMethods){.mp_subscript = (binaryfunc)graph_subscript},
    .tp_methods = (PyMethodDef[]){{"launch", METHOD(graph_launch), METH_FASTCALL | METH_KEYWORDS,
                                   "launch($self, stream)\n--\n\n"
                                   "Queue the graph on `stream`, after any earlier launch of it."},
                                  {"_track", METHOD(graph_track), METH_VARARGS, NULL},
                                  {"_replace", METHOD(graph_replace), METH_VARARGS, NULL},
                                  {0}},
    .tp_members = (PyMemberDef[]){{"_is_exposed", T_BOOL, offsetof(Graph, is_exposed), 0, NULL},
                                  {"_launches", T_ULONGLONG, offsetof(Graph, launches), READONLY, NULL},
                                  {"_kept", T_OBJECT, offsetof(Graph, kept), READONLY, NULL},
                                  {"_retired", T_OBJECT, offsetof(Graph, retired), READONLY, NULL},
                                  {"_fence", T_ULONGLONG, offsetof(Graph, fence), READONLY, NULL},
                                  {0}},
};

/* ---- kernel nodes ---- */

/* What updating a node needs to know of it. */
typedef struct {
    PyObject_HEAD
    void *handle;    /* NULL once it is destroyed */
    PyObject *key;   /* under which an executable graph keeps what it uses */
    PyObject *place; /* a Stream in its context; set if it is known to have no cluster and not to cooperate */
} Node;

static void node_dealloc(Node *self) {
    Py_CLEAR(self->key);
    Py_CLEAR(self->place);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject NodeType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.Node",
    .tp_basicsize = sizeof(Node),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_new = PyType_GenericNew,
    .tp_dealloc = (destructor)node_dealloc,
    .tp_members = (PyMemberDef[]){{"address", T_ULONGLONG, offsetof(Node, handle), 0, NULL},
                                  {"key", T_OBJECT, offsetof(Node, key), 0, NULL},
                                  {"plain_place", T_OBJECT, offsetof(Node, place), 0, NULL},
                                  {0}},
};

/* A launch on its way into a node. */
typedef struct {
    Destination base;
    PyObject *place, *kernel, *values; /* the last is a tuple */
    Graph *graph;                      /* with `node`, for an update; else the result goes to `params` */
    Node *node;
    KernelParams *params;
    PyObject *result;
    Extras extras;
} NodeLaunch;

static KernelParams kernel_params(NodeLaunch *self, const DriverConfig *config, void *kernel, void **values) {
    KernelParams params = {.shared = config->shared,
                           .pointers = values,
                           .kernel = kernel,
                           .context = ((Resource *)self->place)->context};
    memcpy(params.grid, config->grid, sizeof params.grid);
    memcpy(params.block, config->block, sizeof params.block);
    return params;
}

static Kept *keep_launch(NodeLaunch *self) {
    PyObject *extras = self->extras.objects;
    PyObject *all = extras ? PySequence_InPlaceConcat(extras, self->values) : Py_NewRef(self->values);
    Kept *kept =
        all ? make_kept(self->kernel, PySequence_Fast_ITEMS(all), PySequence_Fast_GET_SIZE(all)) : NULL;
    Py_XDECREF(all);
    return kept;
}

static int send(NodeLaunch *self, PyObject *config, PyObject *args) {
    /* An array is a sequence too, but here it is surely one argument that lacks its comma. */
    if (UNLIKELY(!PyTuple_Check(args) && !PyList_Check(args))) {
        PyErr_Format(PyExc_TypeError, "args is a tuple or a list of the kernel's arguments, not %s",
                     Py_TYPE(args)->tp_name);
        return -1;
    }
    if (!(self->values = PySequence_Tuple(args)))
        return -1;
    Extras *outer = node_extras;
    self->extras.stream = self->place;
    node_extras = &self->extras;
    int result = check_launch(self->place, config, self->kernel, PySequence_Fast_ITEMS(self->values),
                              PyTuple_GET_SIZE(self->values), &self->base);
    node_extras = outer;
    Py_XDECREF(self->extras.objects);
    Py_DECREF(self->values);
    return result;
}

static int take_for_python(Destination *base, const DriverConfig *config, void *kernel, void **pointers,
                           size_t bytes) {
    NodeLaunch *self = (NodeLaunch *)base;
    size_t count = (size_t)PyTuple_GET_SIZE(self->values);
    PyObject *storage = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)(count * sizeof(void *) + bytes));
    if (!storage)
        return -1;
    void **copies = (void **)PyBytes_AS_STRING(storage);
    for (size_t i = 0; i < count; i++)
        copies[i] = (char *)(copies + count) + ((char *)pointers[i] - (char *)pointers[0]);
    if (count)
        memcpy(copies + count, pointers[0], bytes);
    *self->params = kernel_params(self, config, kernel, count ? copies : NULL);
    self->result = Py_BuildValue("NN", storage, keep_launch(self));
    return self->result ? 0 : -1;
}

static PyObject *fill_kernel_node(PyObject *Py_UNUSED(module), PyObject *args) {
    NodeLaunch self = {.base.take = take_for_python};
    unsigned long long address;
    PyObject *config, *values;
    if (!PyArg_ParseTuple(args, "KO!OOO", &address, &StreamType, &self.place, &config, &self.kernel, &values))
        return NULL;
    self.params = (KernelParams *)(uintptr_t)address;
    return send(&self, config, values) < 0 ? NULL : self.result;
}

static int take_as_update(Destination *base, const DriverConfig *config, void *kernel, void **pointers,
                          size_t Py_UNUSED(bytes)) {
    NodeLaunch *self = (NodeLaunch *)base;
    KernelParams params = kernel_params(self, config, kernel, pointers);
    Kept *kept = keep_launch(self);
    if (!kept)
        return -1;
    void *node = self->node->handle;
    PyThreadState *thread = PyEval_SaveThread();
    int status = graph_driver.cuGraphExecKernelNodeSetParams(self->graph->base.handle, node, &params);
    PyEval_RestoreThread(thread);
    int result = UNLIKELY(status) ? raise_driver_error("cuGraphExecKernelNodeSetParams", status)
                                  : replace_kept(self->graph, self->node->key, kept);
    Py_DECREF(kept);
    return result;
}

/* A node of an executable graph. */
typedef struct {
    PyObject_HEAD
    Graph *graph;
    Node *node;
    PyObject *source; /* keeps the node's definition alive */
} NodeView;

static PyTypeObject NodeViewType;
static PyObject *update_parameters;

static PyObject *view_update(NodeView *self, PyObject *const *args, Py_ssize_t count, PyObject *keywords) {
    PyObject *bound[3];
    if (UNLIKELY(count || !self->graph))
        return PyErr_Format(PyExc_TypeError, "update() takes config, kernel and args by keyword");
    if (bind_arguments("update", update_parameters, 3, args, 0, keywords, bound) < 0 ||
        hold(&self->graph->base) < 0)
        return NULL;
    Config *config = (Config *)bound[0];
    bool is_plain = self->node->handle && self->node->place && self->node->place != Py_None &&
                    is_instance(bound[0], &ConfigType) && !config->cluster[0] && !config->cooperative;
    NodeLaunch launch = {
        .base.take = take_as_update, .kernel = bound[1], .graph = self->graph, .node = self->node};
    launch.place = is_plain ? Py_NewRef(self->node->place)
                            : PyObject_CallMethod((PyObject *)self, "_place_for", "OO", config, bound[1]);
    int result = launch.place ? send(&launch, bound[0], bound[2]) : -1;
    Py_XDECREF(launch.place);
    drop(&self->graph->base);
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *record_name, *view_name;

/* graph[node]. A node's `_view` is the class of its view, or None. The Python class words every refusal. */
static PyObject *graph_subscript(Graph *graph, PyObject *source) {
    PyObject *node = PyObject_GetAttr(source, record_name);
    PyObject *cls = node && is_instance(node, &NodeType) ? PyObject_GetAttr(source, view_name) : NULL;
    bool is_right = cls && PyType_Check(cls) && PyType_IsSubtype((PyTypeObject *)cls, &NodeViewType) &&
                    graph->base.open && ((Node *)node)->handle;
    NodeView *view = is_right ? (NodeView *)((PyTypeObject *)cls)->tp_alloc((PyTypeObject *)cls, 0) : NULL;
    if (view) {
        view->graph = (Graph *)Py_NewRef(graph);
        view->node = (Node *)Py_NewRef(node);
        view->source = Py_NewRef(source);
    } else if (!is_right) {
        PyErr_Clear();
        raise_returned(PyObject_CallMethod((PyObject *)graph, "_why_no_view", "(O)", source));
    }
    Py_XDECREF(node);
    Py_XDECREF(cls);
    return (PyObject *)view;
}

static int view_traverse(NodeView *self, visitproc visit, void *arg) {
    Py_VISIT(self->graph);
    Py_VISIT(self->node);
    Py_VISIT(self->source);
    return 0;
}

static void view_dealloc(NodeView *self) {
    PyObject_GC_UnTrack(self);
    Py_CLEAR(self->graph);
    Py_CLEAR(self->node);
    Py_CLEAR(self->source);
    Py_TYPE(self)->tp_free(self);
}

static PyTypeObject NodeViewType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.NodeView",
    .tp_basicsize = sizeof(NodeView),
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC,
    .tp_new = PyType_GenericNew,
    .tp_traverse = (traverseproc)view_traverse,
    .tp_dealloc = (destructor)view_dealloc,
    .tp_members = (PyMemberDef[]){{"_graph", T_OBJECT, offsetof(NodeView, graph), READONLY, NULL},
                                  {"_record", T_OBJECT, offsetof(NodeView, node), READONLY, NULL},
                                  {"_node", T_OBJECT, offsetof(NodeView, source), READONLY, NULL},
                                  {0}},
};

static PyTypeObject KernelViewType = {
    TYPE_HEAD,
    .tp_name = "cupola._engine.KernelNodeView",
    .tp_base = &NodeViewType,
    .tp_flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
    .tp_methods =
        (PyMethodDef[]){{"update", METHOD(view_update), METH_FASTCALL | METH_KEYWORDS,
                         "update($self, *, config, kernel, args)\n--\n\n"
                         "Replace the launch, from the graph's next launch on. `args` is checked as by\n"
                         "`launch`. The cluster and is_cooperative must be the node's; its priority stays."},
                        {0}},
};

static PyMethodDef functions[] = {
    {"fill_kernel_node", fill_kernel_node, METH_VARARGS, NULL},
    {0},
};

int init_graphs(PyObject *module) {
    PyTypeObject *types[] = {&GraphType, &NodeType, &NodeViewType, &KernelViewType};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(types); i++)
        if (PyModule_AddType(module, types[i]) < 0)
            return -1;
#define NAME(text) PyUnicode_InternFromString(text)
    if (init_captures(module) < 0 || !(record_name = NAME("_record")) || !(view_name = NAME("_view")) ||
        !(launch_parameters = Py_BuildValue("(N)", NAME("stream"))) ||
        !(update_parameters = Py_BuildValue("NNN", NAME("config"), NAME("kernel"), NAME("args"))))
        return -1;
    return PyModule_AddFunctions(module, functions);
}
