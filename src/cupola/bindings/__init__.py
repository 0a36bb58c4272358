"""CUDA's C functions. `driver` and `nvrtc` return `(status, *outputs)`; their twins in `checked` raise."""
