// Runs the tasks of a plan. Any number of threads may share one.
#pragma once

#include <mutex>

#include "blocks/task.h"
#include "driver/driver.h"

namespace thalweg::blocks {

class Worker {
public:
    Worker(Plan made, CompileOptions options) : plan(std::move(made)), options_(std::move(options)) {}

    const Plan plan;

    // `pieces` hold the task's own, in order. `outputs` has, for each product of its phase, a buffer with
    // dense rows for each array. Throws Failure.
    void run(const Task& task, const std::vector<Buffer>& pieces,
             const std::vector<std::vector<Buffer>>& outputs) const;
    // Accumulates one partial result into another. All are row-major.
    void combine(size_t product, const std::vector<Buffer>& totals, const std::vector<Buffer>& terms) const;
    // Compiles the program when `key` is first seen. A program with no loop to speak of is interpreted.
    void call(const void* key, const Program& program, bool is_brief, thalweg_cell* cells) const;

private:
    struct Compiled {
        std::mutex lock;
        std::shared_ptr<const Executable> code;
    };

    CompileOptions options_;
    mutable std::mutex lock_;
    mutable std::map<const void*, Compiled> compiled_;
};

}  // namespace thalweg::blocks
