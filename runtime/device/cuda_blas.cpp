#include "runtime/device/cuda_blas.h"

#include <array>

namespace thalweg::device::cuda {
namespace {

// Real factors are the first halves of complex ones.
template <class Real>
const void* factor(bool is_one) {
    alignas(16) static constexpr std::array<Real, 4> values{0, 0, 1, 0};
    return &values[is_one ? 2 : 0];
}

}  // namespace

bool Blas::load() {
    try {
        if (!api_ && lack_.empty()) api_.emplace(family_, family_.blas);
    } catch (const Error& error) {
        lack_ = error.what();
    }
    return api_.has_value();
}

// A new handle keeps to the operands' own precision: it does not use TF32.
bool Blas::start() {
    if (handle_ != nullptr) return true;
    Handle handle = nullptr;
    if (!load() || api_->create(&handle) != 0) return false;
    if (api_->set_stream(handle, stream_) != 0) throw Error(family_.blas.title + " does not take the stream");
    handle_ = handle;
    return true;
}

std::string Blas::describe() {
    const std::scoped_lock lock(mutex_);
    return load() ? family_.blas.title + " in " + api_->library.path() : "products are slower, as " + lack_;
}

bool Blas::multiply(const Product& product) {
    const std::scoped_lock lock(mutex_);
    if (!start()) return false;
    const auto& [kind, rows, columns, depth, batches, c, a, b] = product;
    const size_t row = std::string_view("sdcz").find(kind);
    const auto scale = kind == 's' || kind == 'c' ? factor<float> : factor<double>;
    const int a_order = a.is_transposed ? family_.transposed : family_.as_stored;
    const int b_order = b.is_transposed ? family_.transposed : family_.as_stored;
    int status = 0;
    if (batches == 1) {
        Gemm* const gemm = std::array{api_->sgemm, api_->dgemm, api_->cgemm, api_->zgemm}[row];
        status =
            gemm(handle_, a_order, b_order, rows, columns, depth, scale(true), pointer_to(a.first), a.leading,
                 pointer_to(b.first), b.leading, scale(false), pointer_to(c.first), c.leading);
    } else {
        BatchedGemm* const gemm = std::array{api_->sgemms, api_->dgemms, api_->cgemms, api_->zgemms}[row];
        status = gemm(handle_, a_order, b_order, rows, columns, depth, scale(true), pointer_to(a.first),
                      a.leading, a.batch_stride, pointer_to(b.first), b.leading, b.batch_stride, scale(false),
                      pointer_to(c.first), c.leading, c.batch_stride, batches);
    }
    if (status != 0)
        throw Error(family_.blas.title + " could not multiply matrices (status " + std::to_string(status) +
                    ")");
    return true;
}

}  // namespace thalweg::device::cuda
