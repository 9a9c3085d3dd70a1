"""Compiled code and threads: every use of numba's and LLVM's internals, the thread pool and BLAS limits."""
