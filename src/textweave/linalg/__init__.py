"""CSR matrices, SIMD, the JIT decorator and eigenvectors."""
