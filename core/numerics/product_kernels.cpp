#include "core/numerics/product_kernels.h"

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numerics/product_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace ckptview::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// One vector of columns, for all rows. Four rows at a time share each load and hide each other's latency.
template <class Tag>
HWY_INLINE void addColumns(Tag floats, const Product& product, std::size_t column, float* out)
{
    const auto depth = product.depth;
    const auto* right = product.right + column;
    const auto addTo = [&](std::size_t row, auto sum) HWY_ATTR {
        auto* at = out + row * product.columns + column;
        hn::StoreU(hn::MulAdd(sum, hn::Set(floats, product.scale), hn::LoadU(floats, at)), floats, at);
    };
    std::size_t row = 0;
    for (; row + 4 <= product.rows; row += 4) {
        const auto* left = product.left + row * depth;
        auto first = hn::Zero(floats);
        auto second = first;
        auto third = first;
        auto fourth = first;
        for (std::size_t k = 0; k < depth; ++k) {
            const auto values = hn::LoadU(floats, right + k * product.rightPitch);
            first = hn::MulAdd(hn::Set(floats, left[k]), values, first);
            second = hn::MulAdd(hn::Set(floats, left[depth + k]), values, second);
            third = hn::MulAdd(hn::Set(floats, left[2 * depth + k]), values, third);
            fourth = hn::MulAdd(hn::Set(floats, left[3 * depth + k]), values, fourth);
        }
        addTo(row, first);
        addTo(row + 1, second);
        addTo(row + 2, third);
        addTo(row + 3, fourth);
    }
    for (; row < product.rows; ++row) {
        auto sum = hn::Zero(floats);
        for (std::size_t k = 0; k < depth; ++k) {
            sum = hn::MulAdd(hn::Set(floats, product.left[row * depth + k]),
                hn::LoadU(floats, right + k * product.rightPitch), sum);
        }
        addTo(row, sum);
    }
}

void addProductInVectors(const Product& product, float* out)
{
    const hn::ScalableTag<float> whole;
    std::size_t column = 0;
    for (; column + hn::Lanes(whole) <= product.columns; column += hn::Lanes(whole)) {
        addColumns(whole, product, column, out);
    }
    for (; column < product.columns; ++column) {
        addColumns(hn::CappedTag<float, 1>(), product, column, out);
    }
}

double dotInVectors(const double* a, const double* b, std::size_t count)
{
    double total = 0;
    std::size_t i = 0;
#if HWY_HAVE_FLOAT64
    const hn::ScalableTag<double> doubles;
    const auto lanes = hn::Lanes(doubles);
    auto even = hn::Zero(doubles);
    auto odd = even;
    for (; i + 2 * lanes <= count; i += 2 * lanes) {
        even = hn::MulAdd(hn::LoadU(doubles, a + i), hn::LoadU(doubles, b + i), even);
        odd = hn::MulAdd(hn::LoadU(doubles, a + i + lanes), hn::LoadU(doubles, b + i + lanes), odd);
    }
    total = hn::GetLane(hn::SumOfLanes(doubles, hn::Add(even, odd)));
#endif
    for (; i < count; ++i) {
        total += a[i] * b[i];
    }
    return total;
}

} // namespace ckptview::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ckptview::kernels {

HWY_EXPORT(addProductInVectors);
HWY_EXPORT(dotInVectors);

void addProduct(const Product& product, float* out)
{
    HWY_DYNAMIC_DISPATCH(addProductInVectors)(product, out);
}

double dotProduct(const double* a, const double* b, std::size_t count)
{
    return HWY_DYNAMIC_DISPATCH(dotInVectors)(a, b, count);
}

} // namespace ckptview::kernels
#endif
