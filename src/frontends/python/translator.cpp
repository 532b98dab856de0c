#include "frontends/python/failures.h"

namespace thalweg::python {

Translator::Translator(Host& objects, bool speculate)
    : Context(speculate), host(objects), world(std::make_unique<World>()) {}

Translator::~Translator() = default;

void Translator::emit_check(const Check& check) {
    if (!divert(*this, check)) Context::emit_check(check);
}

Value make_named_tuple(Translator& translator, const std::string& module, const std::string& name,
                       const Values& items) {
    return Tuple{items, false, translator.host.ask(translator, "named", {module, name}).as<Object>()->id};
}

}  // namespace thalweg::python
