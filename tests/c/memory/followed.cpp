// Vectors, lists and trees of the standard library, read at addresses that come from data.
#include <algorithm>
#include <forward_list>
#include <memory>
#include <memory_resource>
#include <span>
#include <vector>

#include "fences.h"

using Reals = std::vector<double>;
using Numbers = std::vector<int>;

KERNEL void look_up(const Numbers& at, const Reals& table, Reals& out) {
    for (size_t i = 0; i < at.size(); i++) out[i] = table[at[i]] * 3;  // TAKEN
}

KERNEL void look_up_spans(std::span<const int> at, std::span<const double> table, std::span<double> out) {
    for (size_t i = 0; i < at.size(); i++) out[i] = table[at[i]] * 3;  // TAKEN
}

KERNEL void look_up_beside(const Numbers& at, const double* table, Reals& out) {
    for (size_t i = 0; i < at.size(); i++) out[i] = table[at[i]] * 3;  // TAKEN
}

KERNEL void look_up_from_end(const Numbers& at, const Reals& table, Reals& out) {
    for (size_t i = 0; i < at.size(); i++) out[i] = table.end()[-1 - at[i]] * 3;  // TAKEN
}

KERNEL Reals look_up_anew(const Numbers& at, const Reals& table) {
    Reals out(at.size());
    for (size_t i = 0; i < at.size(); i++) out[i] = table[at[i]] * 3;  // TAKEN
    return out;
}

// The vector lies inside another allocation, though not at its start.
KERNEL Reals look_up_in_arena(const Numbers& at, const Reals& first) {
    Reals arena = first;
    std::pmr::monotonic_buffer_resource pool(arena.data() + 8, (arena.size() - 8) * sizeof(double));
    std::pmr::vector<double> out(&pool);
    out.reserve(at.size());
    EACH(i, at.size()) out.push_back(1);
    asm volatile("" : : "r"(&out), "r"(&arena) : "memory");
    for (size_t i = 0; i < at.size(); i++) out[i] = arena[at[i]] * 3;  // TAKEN
    return arena;
}

KERNEL void neighbours(const std::vector<Numbers>& lists, const Reals& x, Reals& out) {
    for (size_t i = 0; i < lists.size(); i++) {  // TAKEN
        double sum = 0;
        for (const int other : lists[i]) sum += x[other];
        out[i] = sum / (lists[i].size() + 1);
    }
}

KERNEL void pick_from_rows(const Numbers& at, const std::vector<Reals>& rows, Reals& out) {
    for (size_t i = 0; i < at.size(); i++) {  // TAKEN
        const Reals& row = rows[at[i] % rows.size()];
        double sum = 0;
        for (size_t k = 0; k < row.size() && k < 9; k++) sum += row[k];
        out[i] = sum;
    }
}

KERNEL void add_lists(const std::vector<std::forward_list<double>>& lists, Reals& out) {
    for (size_t i = 0; i < lists.size(); i++) {  // TAKEN
        double sum = 0;
        for (const double value : lists[i]) sum += value;
        out[i] = sum;
    }
}

struct Tree {
    double value;
    std::unique_ptr<Tree> low, high;
};

KERNEL void descend(const Tree& root, const Reals& x, Reals& out) {
    for (size_t i = 0; i < x.size(); i++) {  // TAKEN
        double last = 0;
        for (const Tree* tree = &root; tree; tree = (x[i] < last ? tree->low : tree->high).get())
            last = tree->value;
        out[i] = last;
    }
}

KERNEL void round_up(const Reals& sorted, const Reals& x, Reals& out) {
    for (size_t i = 0; i < x.size(); i++) {  // TAKEN
        const auto found = std::lower_bound(sorted.begin(), sorted.end(), x[i]);
        out[i] = found == sorted.end() ? 9 : *found;
    }
}

KERNEL const double* largest_of_all(const std::vector<Reals>& rows, Reals& out) {
    const double* best = nullptr;
    for (size_t i = 0; i < rows.size(); i++) {  // TAKEN
        for (const double& value : rows[i]) {
            if (best == nullptr || value > *best) best = &value;
        }
        out[i] = best != nullptr ? *best : 0;
    }
    return best;
}

static Reals random_reals(int count) {
    Reals made(count);
    EACH(i, count) made[i] = noise();
    return made;
}

static std::unique_ptr<Tree> grow(int depth) {
    if (depth == 0 || (depth < 8 && below(5) == 0)) return nullptr;
    return std::unique_ptr<Tree>(new Tree{noise(), grow(depth - 1), grow(depth - 1)});
}

static void show(const char* name, const Reals& values) {
    SHOW(name, values.data(), values.size());
}

int main() {
    const int n = 120011 + zero;
    Numbers at(n);
    EACH(i, n) at[i] = below(n);
    Reals x = random_reals(n), out(n), both = random_reals(2 * n + 8);
    look_up(at, x, out), show("vectors", out);
    look_up(at, x, x), show("one vector as both", x);
    look_up_spans(at, {both.data(), at.size()}, {both.data() + n, at.size()}), show("halves", both);
    look_up_spans(at, {both.data(), at.size()}, {both.data() + 9, at.size()}), show("shifted spans", both);
    look_up_beside(at, both.data() + n, both), show("rest of the output", both);
    look_up_beside(at, both.data() + n - 1 - at[n - 1], both), show("part of the output", both);
    look_up_from_end(at, x, out), show("from the end", out);
    look_up_from_end(at, x, x), show("from its own end", x);
    show("new vector", look_up_anew(at, x));
    show("arena", look_up_in_arena(at, both));

    x = random_reals(n);
    std::vector<Numbers> lists(n);
    std::vector<Reals> rows(n);
    std::vector<std::forward_list<double>> chains(n);
    EACH(i, n) {
        EACH(k, i % 11 * (i % 3)) lists[i].push_back(below(n)), rows[i].push_back(noise());
        EACH(k, i % 7) chains[i].push_front(noise());
    }
    neighbours(lists, x, out), show("ragged", out);
    neighbours(lists, out, out), show("ragged in place", out);
    pick_from_rows(at, rows, out), show("picked rows", out);
    printf("%a ", *largest_of_all(rows, out)), show("largest", out);
    rows[at[n - 1]] = x;
    pick_from_rows(at, rows, rows[at[n - 1]]), show("into a row", rows[at[n - 1]]);
    add_lists(chains, out), show("lists", out);
    descend(*grow(11), x, out), show("tree", out);
    Reals sorted(300);
    EACH(k, 300) sorted[k] = k / 400.0 - 0.3;
    round_up(sorted, x, out), show("bisection", out);
}
