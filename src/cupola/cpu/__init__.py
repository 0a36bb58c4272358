"""The CPU device, for tests and debugging. It has no API: set CUPOLA_DRIVER=cpu, and use Cupola as usual."""
