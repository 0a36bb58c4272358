/* PyTorch's stable C functions (torch/csrc/inductor/aoti_torch/c/shim.h), which read a tensor at a fraction
 * of the cost of its DLPack table. cupola.core._interop.torch fills this in. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { TORCH_DTYPES = 64 };

typedef struct {
    int32_t (*device_type)(void *tensor, int32_t *);
    int32_t (*device_index)(void *tensor, int32_t *);
    int32_t (*dtype)(void *tensor, int32_t *);
    int32_t (*is_contiguous)(void *tensor, bool *);
    int32_t (*data)(void *tensor, uint64_t *);
    int32_t (*current_stream)(int32_t device, void **);
    int32_t (*dimensions)(void *tensor, int64_t *);
    int32_t (*shape)(void *tensor, int64_t **);
    int32_t (*strides)(void *tensor, int64_t **);
    int64_t cuda;
    uint64_t element_bits[TORCH_DTYPES];
} TorchTable;
