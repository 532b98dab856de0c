// A matrix of any strides, and how BLAS is told of it.
#pragma once

#include <limits>

#include "runtime/abi.h"

namespace thalweg::runtime {

constexpr long long largest_int = std::numeric_limits<int>::max();

// CBLAS's enumerators.
constexpr int row_major = 101;
constexpr int as_stored = 111;
constexpr int transposed = 112;
constexpr int lower = 122;

template <class T>
struct Matrix {
    T* data;
    long long rows;
    long long columns;
    long long row_stride;
    long long column_stride;

    static Matrix of(const thalweg_array& array) {
        return {static_cast<T*>(array.data), array.shape[0], array.shape[1], array.strides[0],
                array.strides[1]};
    }
    T& at(long long row, long long column) const {
        return data[(row * row_stride) + (column * column_stride)];
    }
    Matrix transpose() const { return {data, columns, rows, column_stride, row_stride}; }
    Matrix some_rows(long long begin, long long end) const {
        return {&at(begin, 0), end - begin, columns, row_stride, column_stride};
    }
    Matrix some_columns(long long begin, long long end) const {
        return transpose().some_rows(begin, end).transpose();
    }
    bool operator==(const Matrix&) const = default;

    bool by_rows() const {
        return (columns == 1 || column_stride == 1) &&
               (rows == 1 || (row_stride >= columns && row_stride <= largest_int));
    }
    bool suits_blas() const { return by_rows() || transpose().by_rows(); }
    int order() const { return by_rows() ? as_stored : transposed; }
    int leading() const {
        const Matrix stored = by_rows() ? *this : transpose();
        return static_cast<int>(stored.rows == 1 ? stored.columns : stored.row_stride);
    }
};

}  // namespace thalweg::runtime
