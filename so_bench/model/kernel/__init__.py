"""The loops that run for every step and tick, as Python that is compiled to a plain C library.

Numba compiles `servo` and the modules here once, at install or else at first use, and no process
that runs them imports it. They allocate nothing and raise nothing, and they import only NumPy, the
standard library and each other. `calling`, `library` and `build` are the machinery.
"""
