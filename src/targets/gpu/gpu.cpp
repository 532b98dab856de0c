#include "targets/gpu/gpu.h"

#include "targets/gpu/dialects.h"
#include "targets/gpu/dispatchers.h"
#include "targets/gpu/nodes.h"
#include "targets/gpu/passes.h"
#include "targets/gpu/products/products.h"
#include "targets/gpu/strategies/strategies.h"

namespace thalweg::gpu {
namespace {

std::vector<Pass> lowering_passes(const Target& target, const Machine& machine, const Plan& plan) {
    std::vector<Pass> passes;
    const auto add = [&](const char* name, auto change) {
        passes.push_back(on_functions(name, machine, [plan, change](Lowering& lowering, const Block& body) {
            return change(lowering, plan, body);
        }));
    };
    // It makes products.
    add("expand-factorisations", expand_factorisations);
    passes.push_back({"note-work", [target](const Program& program, PassContext& context) {
                          return note_work(program, target, context);
                      }});
    if (!target.dispatchers.contains(Name("matmul"))) passes.push_back(form_products(plan));
    add("form-transposes", form_transposes);
    add("form-scatters", form_scatters);
    passes.push_back(form_scans(machine, plan));
    add("form-sorts", form_sorts);
    passes.push_back(expand_library_nodes(target));
    passes.push_back(on_functions("collapse-maps", machine, collapse_maps));
    passes.push_back({"prepare-placement", [](const Program& program, PassContext& /*context*/) {
                          return prepare_placement(program);
                      }});
    passes.push_back(on_functions("form-kernels", machine, [plan](Lowering& lowering, const Block& body) {
        return form_kernels(lowering, plan, body);
    }));
    passes.push_back({"place-data", [plan](const Program& program, PassContext& context) {
                          return place_data(program, plan, context);
                      }});
    return passes;
}

}  // namespace

Target make_target(const std::string& name, const Plan& plan) {
    register_nodes();
    Target target{.name = name, .vendor = plan.vendor};
    target.lowering = [plan](const Target& self, const Machine& machine) {
        return lowering_passes(self, machine, plan);
    };
    target.dialect = [plan](const Machine& machine) { return dialect(plan, machine); };
    target.dispatchers = dispatchers(plan);
    target.scheduler = [plan](const Program& program, const Target& self, const Machine& machine,
                              PassContext& context) {
        return apply_strategies(program, self, machine, strategies(machine, plan), context);
    };
    return target;
}

std::vector<Target> targets() {
    std::vector<Target> all;
    for (const char* vendor : {"cuda", "rocm", "opencl"})
        all.push_back(make_target(vendor, plan_for(vendor)));
    return all;
}

}  // namespace thalweg::gpu
