// NVRTC declares assert by itself.
