// load FILE KERNEL...: loads a module with log buffers and from its file, asks for each kernel, and runs `plain`.
#include <cuda.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <sstream>

int main(int count, char **arguments) {
    CUcontext context;
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 1;

    static char error[1 << 14], info[1 << 14];
    CUjit_option names[] = {CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                            CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES};
    void *values[] = {error, (void *)sizeof error, info, (void *)sizeof info};
    std::stringstream image;
    image << std::ifstream(arguments[1]).rdbuf();
    CUmodule module;
    printf("with logs: %d\n", cuModuleLoadDataEx(&module, image.str().c_str(), 4, names, values));
    printf("error log: %s\ninfo log: %s\n", error, info);

    CUresult status = cuModuleLoad(&module, arguments[1]);
    printf("from the file: %d\n", status);
    for (int index = 2; index < count && status == CUDA_SUCCESS; index++) {
        CUfunction function;
        printf("%s: %d\n", arguments[index], cuModuleGetFunction(&function, module, arguments[index]));
        if (strcmp(arguments[index], "plain") != 0) continue;
        CUdeviceptr out;
        void *parameters[] = {&out};
        unsigned last = 0;
        if (cuMemAlloc(&out, 32 * 4) || cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, nullptr, parameters, nullptr) ||
            cuMemcpyDtoH(&last, out + 31 * 4, 4))
            return 1;
        printf("thread 31 wrote %u\n", last);
    }
}
