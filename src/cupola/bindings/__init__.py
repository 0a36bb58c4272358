"""CUDA's C functions. `driver`, `runtime` and `nvrtc` return `(status, *outputs)`; `checked` raises."""
