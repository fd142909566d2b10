// Device memory for the test programs that use HIP.
#pragma once

#include <hip/hip_runtime_api.h>

#include "cases.h"

template <class T> class Device {
public:
    explicit Device(size_t count) : count(count) { OK(hipMalloc((void **)&data, bytes())); }
    explicit Device(const std::vector<T> &values) : Device(values.size()) {
        OK(hipMemcpy(data, values.data(), bytes(), hipMemcpyHostToDevice));
    }
    Device(const Device &) = delete;
    ~Device() { OK(hipFree(data)); }

    operator T *() const { return data; }
    size_t bytes() const { return count * sizeof(T); }

    // Waits for the device, and fails if anything went wrong there.
    std::vector<T> read() const {
        OK(hipGetLastError());
        OK(hipDeviceSynchronize());
        std::vector<T> values(count);
        OK(hipMemcpy(values.data(), data, bytes(), hipMemcpyDeviceToHost));
        return values;
    }

private:
    T *data;
    size_t count;
};
