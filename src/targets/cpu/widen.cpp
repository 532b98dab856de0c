// Control flow becomes masks. A statement that lanes may leave has a register of those that are still in it:
//
//     while x > 1.0 { x = x / 2.0 }
//         =>  while any(live) { live &= x > 1.0; x = select(live, x / 2.0, x) }
//
// A lane whose Check fails notes the error and leaves the whole body. The lanes before it may yet fail,
// so the first lane's error is raised at the end.
#include "targets/cpu/widen.h"

#include <algorithm>
#include <limits>

#include "schedule/lanes.h"
#include "targets/cpu/lane_errors.h"
#include "targets/cpu/wide_values.h"
#include "targets/maps.h"

namespace thalweg::cpu {
namespace {

// How often an inner loop is taken to turn, and the most that nested ones count.
constexpr int usual_turns = 8;
constexpr int heaviest_weight = 64;
// What a branch on data adds to scalar code, by being mispredicted now and then.
constexpr int guess_cost = 3;
// An arm that costs this much is skipped when no lane takes it.
constexpr int costly_arm = 24;
// Each check or exit may nest the rest of its block one level deeper.
constexpr int most_departures = 48;

constexpr size_t nowhere = std::numeric_limits<size_t>::max();

Expr any_lane(Expr mask) {
    return fold_lanes(*combiner_of(Op::Or, Scalar::Bool), {mask})[0];
}

// If so, it does not matter which lane fails first.
bool fails_in_one_way(const Loop& loop) {
    std::optional<Stmt> first;
    return loop.is_map() && !has_statement(loop.body, [&](const Stmt& stmt) {
               const auto* check = stmt.as<Check>();
               if (check == nullptr) return false;
               const Stmt model = first.value_or(stmt);
               first = model;
               return !check->details.empty() || stmt->location != model->location ||
                      check->error != model.as<Check>()->error ||
                      check->message != model.as<Check>()->message;
           });
}

bool only_counts(const Stmt& stmt) {
    const auto* tasklet = stmt.as<Tasklet>();
    const Expr value = tasklet != nullptr && tasklet->values.size() == 1 ? tasklet->values[0] : Expr();
    return value && value.is(Op::Add) && value.operand(0)->size == 1 && as_integer(value.operand(1));
}

bool lanes_differ(Expr place) {
    return std::ranges::any_of(place->operands, [](Expr subscript) {
        return subscript.is(Op::Ramp) && as_integer(subscript.operand(1)) &&
               std::abs(*as_integer(subscript.operand(1))) < max_extent;
    });
}

class Widener {
public:
    // An integer register is taken to be the same in every lane unless it is among `varying`, to which the
    // run adds those that prove not to be. Null stands for all.
    Widener(Builder& b, const WidenRequest& request, std::unordered_set<Name>* varying)
        : b_(b), varying_(varying), request_(request), lanes_(request.lanes), values_(request, report_) {}

    WidenReport run() {
        const Block& body = request_.loop.body;
        if (has<Check>(body) && !fails_in_one_way(request_.loop)) {
            run_checked(body);
        } else {
            block(body, false);
        }
        return report_;
    }

private:
    // Statements that not every lane runs to their end: an arm of a Branch, or one that lanes may leave.
    struct Region {
        Expr live;  // the register of the second kind
        Name label;
        std::unordered_set<Name> spent;  // registers that nothing reads after it
    };

    // Where the statement at hand lies in one of the blocks around it.
    struct Position {
        const Block* block;
        size_t statement;
        bool repeats;
    };

    // How many regions and blocks were around a register's declaration.
    struct Birth {
        size_t regions;
        size_t blocks;
    };

    Expr value(Expr expr) { return values_.value(expr); }
    Expr all_or(Expr mask) const { return mask ? mask : broadcast(boolean(true), lanes_); }

    void block(const Block& body, bool repeats) {
        path_.push_back({&body, 0, repeats});
        statements_from(0);
        path_.pop_back();
    }

    void statements_from(size_t first) {
        const Block& body = *path_.back().block;
        for (size_t i = first; i < body.size(); i++) {
            const Stmt& stmt = body[i];
            path_.back().statement = i;
            for_each_expr(stmt, [&](Expr expr) {
                if (contains(expr, [](Expr part) { return varies(part); }))
                    values_.refuse("it is vector code already");
            });
            if (!report_.obstacle.empty()) return;
            values_.start_statement();
            if (stmt.as<Check>() == nullptr) report_.scalar_cost += own_cost(stmt) * values_.weight;
            const size_t earlier = std::exchange(left_, nowhere);
            const Location around = b_.location;
            if (stmt->location != Location{}) b_.location = stmt->location;
            std::visit([&](const auto& content) { emit(content, stmt); }, stmt->content);
            b_.location = around;
            const bool lanes_left = left_ < regions_.size();
            left_ = std::min(left_, earlier);
            if (stmt.as<Exit>() != nullptr) return;
            if (lanes_left && i + 1 < body.size()) {
                under(remaining(), [&] { statements_from(i + 1); });
                return;
            }
        }
    }

    Expr remaining() const {
        if (regions_.back().live) return regions_.back().live;
        const auto inner = std::find_if(regions_.rbegin(), regions_.rend(),
                                        [](const Region& region) { return static_cast<bool>(region.live); });
        return values_.mask & inner->live;
    }

    // `has_a_lane` says that the mask is known not to be empty.
    void under(Expr mask, const Builder::Body& body, bool has_a_lane = false) {
        const Expr own = b_.let(mask, "mask");
        const Expr outer = std::exchange(values_.mask, own);
        const bool outer_needs = std::exchange(values_.needs_a_lane, false);
        const int before = report_.cost;
        const Block arm = b_.collect(body);
        const bool is_costly = !regions_.back().live && report_.cost - before >= costly_arm * values_.weight;
        if ((values_.needs_a_lane || is_costly) && !has_a_lane) {
            values_.spend(2);
            b_.emit(Branch{any_lane(own), arm});
        } else {
            b_.append(arm);
        }
        values_.mask = outer;
        values_.needs_a_lane = outer_needs;
    }

    // Runs `body` in a region of its own, which starts with the lanes of the present mask.
    void in_region(Region region, bool is_dense, const Builder::Body& body) {
        const bool was_dense = std::exchange(values_.mask_is_dense, values_.mask_is_dense && is_dense);
        regions_.push_back(std::move(region));
        body();
        regions_.pop_back();
        values_.mask_is_dense = was_dense;
    }

    Region leavable(Name label) {
        Region region{b_.declare_register({Scalar::Bool, lanes_}, "live"), label};
        b_.store(region.live, all_or(values_.mask));
        std::unordered_set<Name> later;
        size_t looped = 0;  // registers older than this many blocks may be read by another turn
        for (size_t depth = 0; depth < path_.size(); depth++) {
            const auto& [around, statement, repeats] = path_[depth];
            if (repeats) looped = depth + 1;
            for (size_t i = statement + 1; i < around->size(); i++)
                for_each_mention_within((*around)[i], [&](Name name) { later.insert(name); });
        }
        for (const auto& [name, birth] : births_) {
            if (birth.blocks >= looped && !later.contains(name)) region.spent.insert(name);
        }
        return region;
    }

    // Takes `lanes`, which must not depend on the registers, out of the regions from `outermost` inward.
    void depart(size_t outermost, Expr lanes) {
        if (++departures_ > most_departures) values_.refuse("it has too many checks and exits");
        for (size_t i = outermost; i < regions_.size(); i++) {
            if (const Expr live = regions_[i].live) b_.store(live, live & ~lanes);
        }
        left_ = std::min(left_, outermost);
        values_.spend(1);
    }

    // The lanes that a store to the register must leave alone are outside this mask, which may be null.
    Expr store_mask(Name name) const {
        const bool matters =
            std::any_of(regions_.begin() + static_cast<ptrdiff_t>(births_.at(name).regions), regions_.end(),
                        [&](const Region& region) { return !region.spent.contains(name); });
        return matters ? values_.mask : Expr();
    }

    Expr named(Expr wide, std::string_view hint) {
        if (!wide.is(Op::Ramp)) return b_.let(wide, hint);
        const Expr step = wide.operand(1);
        return values_.ramp(b_.let(wide.operand(0), hint), step->loads ? b_.let(step) : step);
    }

    void emit(const Let& let, const Stmt& /*stmt*/) {
        values_.bound[let.variable] = named(value(let.value), let.variable->name.text());
    }

    void emit(const Declare& declare, const Stmt& /*stmt*/) {
        const Container& container = declare.container;
        if (container.space != Space::Register) {
            values_.declare_array(b_, container);
        } else if (container.type.lanes > 1) {
            values_.refuse("it is vector code already");
        } else {
            const bool is_uniform =
                container.type == Scalar::I64 && varying_ != nullptr && !varying_->contains(container.name);
            const Expr wide =
                b_.declare_register({container.type.scalar, is_uniform ? 1 : lanes_}, container.name.text());
            // Stores under a mask read what was there.
            b_.store(wide, is_uniform ? 0 : values_.vector(integer(container.type, 0)));
            values_.registers[container.name] = wide;
            births_[container.name] = {regions_.size(), path_.size()};
        }
    }

    void emit(const Release& release, const Stmt& /*stmt*/) {
        if (!values_.arrays.contains(release.container) && !values_.registers.contains(release.container))
            values_.refuse("an iteration works on whole arrays");
    }

    static Expr blend(Expr mask, Expr value, Expr old) { return mask ? select(mask, value, old) : value; }

    Exprs combined(const Combiner& combiner, const Exprs& old, const Exprs& values) {
        std::unordered_set<Expr> seen;
        for (const Expr result : combiner.result) {
            visit(result, [&](Expr part) {
                if (!part.is(ExprKind::Apply) || !seen.insert(part).second) return;
                if (old[0].type().lanes == lanes_) values_.vector(part);
                values_.spend(info(part->op).cost);
            });
        }
        return combine(combiner, old, values);
    }

    // The two halves of the narrow operand are converted apart, so that the rest can fill its vectors.
    void accumulate_halves(const Tasklet& tasklet, Expr partial) {
        const Combiner& combiner = *tasklet.combiner;
        const int half = lanes_ / 2;
        const Expr operand = b_.let(values_.vector(value(tasklet.values[0].operand(0))));
        report_.widest_bytes = std::max(report_.widest_bytes, size_of(partial.scalar()) / 2);
        const auto converted = [&](int first) {
            const auto part = [&](Expr whole) {
                return apply(Op::Slice, {whole, first}, {whole.scalar(), half});
            };
            return Exprs{blend(values_.mask ? part(values_.mask) : Expr(),
                               cast(partial.scalar(), part(operand)), broadcast(combiner.identity[0], half))};
        };
        values_.spend(3);
        b_.store(partial,
                 combined(combiner, {partial}, combined(combiner, converted(0), converted(half)))[0]);
        report_.chain_cost++;
    }

    // Returns whether it sets a register that is taken to be uniform.
    bool sets_uniform(const Tasklet& tasklet) {
        bool sets = false;
        for (const Expr target : tasklet.targets) {
            const auto own = values_.registers.find(target->name);
            if (own == values_.registers.end() || varies(own->second)) continue;
            sets = true;
            const bool is_plain = tasklet.targets.size() == 1 && !target->mask && !tasklet.combiner;
            if (is_plain && !store_mask(target->name) && !varies(value(tasklet.values[0]))) {
                b_.store(own->second, value(tasklet.values[0]));
            } else {
                varying_->insert(target->name);
            }
        }
        return sets;
    }

    void emit(const Tasklet& tasklet, const Stmt& stmt) {
        if (sets_uniform(tasklet)) return;
        const auto accumulator = find_update(request_.accumulators, stmt);
        if (accumulator && request_.partials[*accumulator][0].type().lanes < lanes_) {
            accumulate_halves(tasklet, request_.partials[*accumulator][0]);
            return;
        }
        Exprs values = tasklet.values;
        for (Expr& part : values) part = values_.vector(value(part));
        Exprs places;
        Exprs blends;  // for each register, the lanes that change
        size_t colliding = 0;
        for (const Expr target : tasklet.targets) {
            const auto own = values_.registers.find(target->name);
            if (accumulator) {
                places.push_back(request_.partials[*accumulator][places.size()]);
                blends.push_back(values_.mask);
            } else if (own != values_.registers.end() && !target->mask) {
                places.push_back(own->second);
                blends.push_back(store_mask(target->name));
            } else {
                places.push_back(values_.element(target, true));
                blends.emplace_back();
                const Combiner* combiner = tasklet.combiner.get();
                if (combiner && combiner->commutes && combiner->regroups && !lanes_differ(places.back()))
                    colliding++;
            }
        }
        if (colliding != 0 && colliding != places.size())
            values_.refuse("neighbouring iterations may update the same element");
        if (!report_.obstacle.empty()) return;
        if (colliding != 0) {
            // The printer applies such an update one lane at a time.
            values_.spend(lanes_ * static_cast<int>(colliding) * WideValues::lane_cost);
            b_.emit(Tasklet{places, values, tasklet.combiner});
            return;
        }
        const int before = report_.cost;
        if (tasklet.combiner) values = combined(*tasklet.combiner, places, values);
        if (accumulator) report_.chain_cost += report_.cost - before;
        for (size_t i = 0; i < values.size(); i++) values[i] = blend(blends[i], values[i], places[i]);
        b_.emit(Tasklet{places, values});
    }

    void emit(const Branch& branch, const Stmt& /*stmt*/) {
        if (!branch.disjoint.empty()) values_.refuse("it tests whether arrays overlap");
        const Expr condition = b_.let(value(branch.condition), "condition");
        if (!varies(condition)) {
            b_.branch(condition, [&] { block(branch.then, false); }, [&] { block(branch.otherwise, false); });
            return;
        }
        report_.scalar_cost += guess_cost * values_.weight;
        const auto arm = [&](Expr taken, const Block& body) {
            if (body.empty()) return;
            in_region({}, false, [&] { under(both(values_.mask, taken), [&] { block(body, false); }); });
        };
        const int cost = report_.cost;
        const int scalar_cost = report_.scalar_cost;
        arm(condition, branch.then);
        // What mends a NaN, as after a product of complex numbers, hardly ever runs.
        if (branch.condition.is(Op::Ne) && branch.condition.operand(0) == branch.condition.operand(1)) {
            report_.cost = cost + (2 * values_.weight);
            report_.scalar_cost = scalar_cost - (guess_cost * values_.weight);
        }
        arm(~condition, branch.otherwise);
    }

    // Emits one turn of an inner loop, and notes what decides how many vectors should be in flight.
    void turn(const Block& original, const Builder::Body& body) {
        const int weight =
            std::exchange(values_.weight, std::min(values_.weight * usual_turns, heaviest_weight));
        const int before = report_.cost;
        body();
        if (!has_loop(original))
            report_.inner_cost = std::max(report_.inner_cost, (report_.cost - before) / values_.weight);
        values_.weight = weight;

        const Effects effects = effects_of(original);
        std::unordered_set<Name> read;
        std::unordered_set<Name> carried;
        int words = 0;
        bool recurs = false;
        for (const Memlet& memlet : effects.memlets) {
            if (memlet.access != Access::Write) read.insert(memlet.container);
            if (!memlet.writes()) continue;
            recurs = recurs || (read.contains(memlet.container) && !only_counts(memlet.stmt));
            if (memlet.element && memlet.element->operands.empty() && carried.insert(memlet.container).second)
                words += is_complex(memlet.element.scalar()) ? 2 : 1;
        }
        report_.recurs = report_.recurs || recurs;
        if (recurs && !has_loop(original))
            report_.scalar_cost += chain_latency * std::min(weight * usual_turns, heaviest_weight);
        report_.carried_registers = std::max(report_.carried_registers, words);
    }

    // A turn of a loop that lanes leave one by one. It starts with some lane live, and keeps those for
    // which `condition` holds.
    void divergent_turn(const Block& original, const std::function<Expr()>& condition) {
        const Expr live = regions_.back().live;
        const auto body = [&] {
            values_.start_statement();
            const Expr goes_on = condition();
            if (is_true(goes_on)) {
                block(original, true);
                return;
            }
            b_.store(live, live & broadcast(goes_on, lanes_));
            under(live, [&] { block(original, true); });
        };
        turn(original, [&] { under(live, body, true); });
    }

    void emit(const While& loop, const Stmt& stmt) {
        report_.diverges = true;
        in_region(leavable(stmt->label), false, [&] {
            const Expr live = regions_.back().live;
            b_.emit(While{any_lane(live), b_.collect([&] {
                              divergent_turn(loop.body, [&] { return value(loop.condition); });
                          })});
        });
    }

    // Each lane counts from its own start.
    void emit_uneven(const Loop& loop, const Stmt& stmt, Expr begin, Expr end) {
        if (loop.step != 1) values_.refuse("an inner loop has a step and a length that varies");
        if (varies(begin) && !begin.is(Op::Ramp) && request_.loop.level != Level::Vector)
            values_.refuse("each lane would walk its own stretch of memory");
        report_.diverges = true;
        const Expr turns = b_.declare_register(Scalar::I64, "turns");
        b_.store(turns, 0);
        const auto goes_on = [&] {
            const Expr count = b_.let(turns, "turn");
            b_.store(turns, count + 1);
            values_.bound[loop.index] = named(value(loop.begin + count), loop.index->name.text());
            return value(lt(loop.index, loop.end));
        };
        values_.vector(varies(begin) ? begin : end);
        in_region(leavable(stmt->label), false, [&] {
            const Expr live = regions_.back().live;
            b_.emit(While{any_lane(live), b_.collect([&] { divergent_turn(loop.body, goes_on); })});
        });
    }

    void emit(const Loop& loop, const Stmt& stmt) {
        const Expr begin = value(loop.begin);
        const Expr end = value(loop.end);
        if (varies(begin) || varies(end)) {
            emit_uneven(loop, stmt, begin, end);
            return;
        }
        values_.needs_a_lane = true;
        const Expr index = values_.bound[loop.index] = variable(b_.names.fresh(loop.index->name.text()));
        if (!has<Exit>(loop.body) && (!errors_ || !has<Check>(loop.body))) {
            const Block body = b_.collect([&] { turn(loop.body, [&] { block(loop.body, true); }); });
            b_.emit(Loop{index, begin, end, body, Level::Serial, loop.step});
            return;
        }
        const bool exits = !effects_of(loop.body).exits.empty();
        report_.diverges = report_.diverges || exits;
        in_region(leavable(stmt->label), !exits, [&] {
            const Name label = b_.names.fresh("turns");
            const Block body = b_.collect([&] {
                b_.branch(~any_lane(regions_.back().live), [&] { b_.emit(Exit{label}); });
                divergent_turn(loop.body, [] { return boolean(true); });
            });
            b_.emit(Loop{index, begin, end, body, Level::Serial, loop.step}, label);
        });
    }

    void emit(const Sequence& sequence, const Stmt& stmt) {
        if (leaves(sequence.body, stmt->label)) {
            in_region(leavable(stmt->label), false, [&] { block(sequence.body, false); });
        } else {
            block(sequence.body, false);
        }
    }

    void emit(const Exit& exit, const Stmt& /*stmt*/) {
        size_t target = regions_.size();
        while (target > 0 && regions_[target - 1].label != exit.label) target--;
        if (target == 0) {
            values_.refuse("an iteration may end early");
            return;
        }
        depart(target - 1, all_or(values_.mask));
    }

    void emit(const Check& check, const Stmt& stmt) {
        report_.scalar_cost += (own_cost(stmt.with(Branch{check.condition})) + 1) * values_.weight;
        const Expr failing =
            b_.let(both(values_.mask, broadcast(~value(check.condition), lanes_)), "failing");
        if (!errors_) {
            b_.emit(Check{~any_lane(failing), check.error, check.message, {}});
            values_.spend(2);
            return;
        }
        const int cost = report_.cost;
        const bool masks_by_lane = report_.masks_by_lane;
        const int widest_bytes = report_.widest_bytes;
        b_.branch(any_lane(failing), [&] {
            Exprs details = check.details;
            for (Expr& detail : details) detail = values_.vector(value(detail));
            errors_->note(stmt, failing, details);
            depart(0, failing);
        });
        report_.cost = cost + (2 * values_.weight);
        report_.masks_by_lane = masks_by_lane;
        report_.widest_bytes = widest_bytes;
    }

    void run_checked(const Block& body) {
        errors_ = std::make_unique<LaneErrors>(b_, body, lanes_);
        const Region whole = leavable({});
        in_region(whole, true, [&] { block(body, false); });
        const Expr failed = b_.let(both(request_.active, ~whole.live), "failed");
        b_.branch(any_lane(failed), [&] { errors_->raise(failed); });
    }

    // One hint serves all the lanes.
    void emit(const Library& node, const Stmt& stmt) {
        const Expr offset = schedule::is_prefetch(stmt) ? value(node.arguments[0]) : Expr();
        if (!offset || varies(offset) || values_.arrays.contains(node.containers[0])) {
            values_.refuse("an iteration works on whole arrays");
            return;
        }
        Library hint = node;
        hint.arguments[0] = offset;
        b_.emit(hint);
    }

    void emit(const auto& /*other*/, const Stmt& /*stmt*/) {
        values_.refuse("an iteration works on whole arrays");
    }

    Builder& b_;
    std::unordered_set<Name>* varying_;
    const WidenRequest& request_;
    int lanes_;
    WidenReport report_;
    WideValues values_;
    std::vector<Region> regions_;  // outermost first
    std::vector<Position> path_;
    std::unordered_map<Name, Birth> births_;
    size_t left_ = nowhere;  // the outermost region that lanes may have left in the statement at hand
    int departures_ = 0;
    std::unique_ptr<LaneErrors> errors_;
};

}  // namespace

WidenReport widen(Builder& b, const WidenRequest& request) {
    constexpr int most_guesses = 4;
    std::unordered_set<Name> varying;
    for (int guess = 0; guess < most_guesses && has_loop(request.loop.body); guess++) {
        const size_t known = varying.size();
        WidenReport report;
        const Block code = b.collect([&] { report = Widener(b, request, &varying).run(); });
        if (varying.size() > known) continue;
        b.append(code);
        return report;
    }
    return Widener(b, request, nullptr).run();
}

}  // namespace thalweg::cpu
