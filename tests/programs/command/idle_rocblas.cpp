// A rocBLAS that reports success and does nothing.
#define IDLE(name) extern "C" int name() { return 0; }

IDLE(rocblas_create_handle)
IDLE(rocblas_destroy_handle)
IDLE(rocblas_set_stream)
IDLE(rocblas_set_workspace)
IDLE(rocblas_set_pointer_mode)
IDLE(rocblas_set_atomics_mode)
IDLE(rocblas_gemm_ex)
IDLE(rocblas_gemm_strided_batched_ex)
