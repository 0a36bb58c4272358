"""Turns CUDA's headers into the model, and the model into what the engine runs."""
