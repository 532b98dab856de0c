#include "frontends/llvm/scan.h"

#include "frontends/llvm/kernels.h"

namespace thalweg::c {

Extremes scan(llvm::IRBuilder<>& b, llvm::Value* first, llvm::Value* last, int64_t step, int bytes,
              llvm::BasicBlock* declined) {
    using llvm::BasicBlock;
    using llvm::Value;
    constexpr int page_bits = 12;
    const auto block = [&] { return BasicBlock::Create(b.getContext(), "", declined->getParent()); };
    const auto number = [&](Value* pointer) { return b.CreatePtrToInt(pointer, b.getInt64Ty()); };
    BasicBlock* const before = b.GetInsertBlock();
    BasicBlock* const head = block();
    BasicBlock* const probe = block();
    BasicBlock* const read = block();
    BasicBlock* const done = block();
    b.CreateCondBr(b.CreateIsNull(b.CreateAnd(b.CreateOr(number(first), step), bytes - 1)), head, declined);

    b.SetInsertPoint(head);
    const auto carried = [&](Value* start) {
        llvm::PHINode* const phi = b.CreatePHI(start->getType(), 2);
        phi->addIncoming(start, before);
        return phi;
    };
    llvm::PHINode* const place = carried(first);
    llvm::PHINode* const known_page = carried(b.getInt64(-1));
    llvm::PHINode* const least = carried(b.getInt64(INT64_MAX));
    llvm::PHINode* const greatest = carried(b.getInt64(INT64_MIN));
    Value* const page = b.CreateLShr(number(place), page_bits);
    b.CreateCondBr(b.CreateICmpEQ(page, known_page), read, probe);

    b.SetInsertPoint(probe);
    b.CreateCondBr(call_runtime(b, "thalweg_guest_can_read", b.getInt32Ty(), place), read, declined);

    b.SetInsertPoint(read);
    Value* const value =
        b.CreateSExt(b.CreateFreeze(b.CreateLoad(b.getIntNTy(8 * bytes), place)), b.getInt64Ty());
    const Extremes found{b.CreateBinaryIntrinsic(llvm::Intrinsic::smin, least, value),
                         b.CreateBinaryIntrinsic(llvm::Intrinsic::smax, greatest, value)};
    place->addIncoming(b.CreatePtrAdd(place, b.getInt64(step)), read);
    known_page->addIncoming(page, read);
    least->addIncoming(found.least, read);
    greatest->addIncoming(found.greatest, read);
    b.CreateCondBr(b.CreateICmpULT(place, last), head, done);
    b.SetInsertPoint(done);
    return found;
}

}  // namespace thalweg::c
