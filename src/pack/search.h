// The exact search: which item to stack next, and when to start again. `Stacker` does the reasoning.
#pragma once

#include <memory>

#include "pack/contacts.h"
#include "pack/method.h"

namespace hexfit::pack {

/// Complete unless the problem has overhangs: it fills those in, and then never reports "impossible".
/// If `guided`, it prefers to put items where the best layout has them.
[[nodiscard]] std::unique_ptr<Method> make_search(const Problem& problem, const Contacts& contacts, int seed,
                                                  bool guided);

}  // namespace hexfit::pack
