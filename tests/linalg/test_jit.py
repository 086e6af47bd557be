from textweave.linalg.jit import kernel


def test_kernel_compiles_without_cache_directory():
    scope = {}
    exec("def double(x): return 2 * x", scope)  # Without a source file it cannot be cached.
    assert kernel(scope["double"])(4) == 8
