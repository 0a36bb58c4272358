// NVRTC declares malloc, free and abs by itself.
