"""From source text to object code, with the signature of each kernel."""
