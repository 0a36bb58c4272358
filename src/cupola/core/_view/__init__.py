"""Views of arrays, with their shape and strides."""
