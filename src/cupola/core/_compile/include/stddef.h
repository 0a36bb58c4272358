// NVRTC declares size_t, ptrdiff_t and NULL by itself.
