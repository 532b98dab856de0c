// Hands a product to the vendor's BLAS.
#pragma once

#include "targets/gpu/products/product.h"

namespace thalweg::gpu {

class BlasCall {
public:
    // Nothing if the product has no form that BLAS takes.
    static std::optional<BlasCall> of(const Product& product, const Surroundings& around);

    // Whether BLAS stores the result itself. Otherwise maps finish it from a temporary.
    bool is_direct() const { return result_.has_value(); }
    // Whether the copies that it needs cost little beside the product.
    Expr pays() const;
    // Sets the bool register `done` to whether BLAS took the product.
    void emit(Builder& b, Expr done) const;

private:
    // A stack of matrices where it lies.
    struct Strided {
        Name root;
        Expr offset;
        Exprs strides;  // of the members, the rows and the columns
    };

    explicit BlasCall(const Product& product) : product_(&product) {}

    std::optional<Strided> strided(Expr element, const Joined& down, const Joined& across,
                                   const Surroundings& around) const;
    bool may_copy(Expr factor, const Joined& points) const;
    Strided copy(Builder& b, Expr factor, const Joined& down, const Joined& across) const;
    Name view(Builder& b, const Strided& stack, const Joined& down, const Joined& across) const;

    const Product* product_;
    // Those that are missing go through temporaries.
    std::optional<Strided> result_;
    std::optional<Strided> left_;
    std::optional<Strided> right_;
};

}  // namespace thalweg::gpu
