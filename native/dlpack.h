/* The layouts of the DLPack 1.x standard (https://dmlc.github.io/dlpack/) that the engine uses. */
#pragma once

#include <stdint.h>

enum { DL_CPU = 1, DL_CUDA = 2 };
enum { DL_COMPLEX = 5, DL_BOOL = 6 };
enum { DL_READ_ONLY = 1 };

typedef struct {
    void *data;
    int32_t device_type, device_id;
    int32_t dimensions;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} Tensor;

typedef struct LegacyTensor {
    Tensor tensor;
    void *manager;
    void (*deleter)(struct LegacyTensor *);
} LegacyTensor;

typedef struct VersionedTensor {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct VersionedTensor *);
    uint64_t flags;
    Tensor tensor;
} VersionedTensor;

/* What a type's __dlpack_c_exchange_api__ capsule points to. */
typedef struct {
    uint32_t major, minor;
    void *older;
    int (*allocate)(Tensor *like, VersionedTensor **made, void *context,
                    void (*fail)(void *context, const char *kind, const char *message));
    int (*export_managed)(void *object, VersionedTensor **made);
    int (*import_managed)(VersionedTensor *tensor, void **made);
    int (*view)(void *object, Tensor *to);
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} ExchangeTable;
