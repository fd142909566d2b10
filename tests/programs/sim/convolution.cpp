// MIOpen's forward convolutions against the CPU, by the solver that MIOpen ranks first. The operands
// are small whole numbers, so every sum is exact in any order and the results must be equal.
#include <miopen/miopen.h>

#include <algorithm>
#include <array>

#include "device.h"

struct Problem {
    int batch, inputs, outputs, height, width, filter, padding, stride, dilation;

    int reduced(int size) const { return (size + 2 * padding - dilation * (filter - 1) - 1) / stride + 1; }
};

template <class T> struct Tensor {
    std::array<int, 4> sizes, strides;
    std::vector<T> values;
    miopenTensorDescriptor_t descriptor;

    Tensor(int n, int c, int h, int w, bool nhwc)
        : sizes{n, c, h, w}, strides{c * h * w, nhwc ? 1 : h * w, nhwc ? w * c : w, nhwc ? c : 1},
          values(random_integers<T>(n * c * h * w, 2)) {
        OK(miopenCreateTensorDescriptor(&descriptor));
        auto type = sizeof(T) == 2 ? miopenHalf : miopenFloat;
        OK(miopenSetTensorDescriptor(descriptor, type, 4, sizes.data(), strides.data()));
    }

    T &at(int n, int c, int h, int w) {
        return values[n * strides[0] + c * strides[1] + h * strides[2] + w * strides[3]];
    }
};

template <class T> float convolve(const Problem &p, Tensor<T> &x, Tensor<T> &w, int n, int k, int row, int column) {
    float sum = 0;
    for (int c = 0; c < p.inputs; c++) {
        for (int tap = 0; tap < p.filter * p.filter; tap++) {
            int r = tap / p.filter, s = tap % p.filter;
            int down = row * p.stride + r * p.dilation - p.padding;
            int across = column * p.stride + s * p.dilation - p.padding;
            if (down >= 0 && down < p.height && across >= 0 && across < p.width) {
                sum += float(x.at(n, c, down, across)) * float(w.at(k, c, r, s));
            }
        }
    }
    return sum;
}

template <class T> void check(miopenHandle_t handle, const Problem &p, bool nhwc) {
    int height = p.reduced(p.height), width = p.reduced(p.width);
    Tensor<T> x(p.batch, p.inputs, p.height, p.width, nhwc), w(p.outputs, p.inputs, p.filter, p.filter, nhwc);
    Tensor<T> y(p.batch, p.outputs, height, width, nhwc);
    for (int n = 0; n < p.batch; n++)
        for (int k = 0; k < p.outputs; k++)
            for (int i = 0; i < height * width; i++)
                y.at(n, k, i / width, i % width) = T(convolve(p, x, w, n, k, i / width, i % width));

    miopenConvolutionDescriptor_t convolution;
    OK(miopenCreateConvolutionDescriptor(&convolution));
    OK(miopenInitConvolutionDescriptor(convolution, miopenConvolution, p.padding, p.padding, p.stride, p.stride,
                                       p.dilation, p.dilation));
    miopenConvSolution_t best;
    size_t found;
    OK(miopenConvolutionForwardGetSolution(handle, w.descriptor, x.descriptor, convolution, y.descriptor, 1, &found,
                                           &best));
    EXPECT(found == 1);
    Device<T> device_x(x.values), device_w(w.values), device_y(y.values.size());
    Device<char> workspace(std::max<size_t>(best.workspace_size, 1));
    OK(miopenConvolutionForwardImmediate(handle, w.descriptor, device_w, x.descriptor, device_x, convolution,
                                         y.descriptor, device_y, workspace, best.workspace_size, best.solution_id));
    char what[100];
    snprintf(what, sizeof what, "filter %d, stride %d, solver %d", p.filter, p.stride, (int)best.solution_id);
    expect_equal(device_y.read(), y.values, what);
}

template <class T, bool nhwc> void check_all() {
    miopenHandle_t handle;
    OK(miopenCreate(&handle));
    for (Problem p : {Problem{2, 16, 24, 19, 19, 3, 1, 1, 1}, {1, 6, 17, 9, 13, 5, 2, 1, 1},
                      {3, 32, 20, 9, 9, 1, 0, 1, 1}, {2, 5, 7, 14, 11, 3, 1, 2, 2}}) {
        check<T>(handle, p, nhwc);
    }
    OK(miopenDestroy(handle));
}

int main(int argc, char **argv) {
    return run_case(argc, argv,
                    {{"nchw_f32", check_all<float, false>}, {"nchw_f16", check_all<_Float16, false>},
                     {"nhwc_f32", check_all<float, true>}, {"nhwc_f16", check_all<_Float16, true>}});
}
