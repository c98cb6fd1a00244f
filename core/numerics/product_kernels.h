#pragma once

#include <cstddef>

namespace ckptview::kernels {

/// The vector loops that multiply an adapter's factors.

struct Product {
    /// `rows` by `depth`, without gaps.
    const float* left = nullptr;
    /// `depth` by `columns`, with its rows `rightPitch` apart.
    const float* right = nullptr;
    std::size_t rows = 0;
    std::size_t depth = 0;
    std::size_t columns = 0;
    std::size_t rightPitch = 0;
    float scale = 1;
};

/// out += scale * left * right. A value does not depend on where in the matrix it is computed.
void addProduct(const Product& product, float* out);

double dotProduct(const double* a, const double* b, std::size_t count);

} // namespace ckptview::kernels
