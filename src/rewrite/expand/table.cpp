#include "rewrite/expand/table.h"

namespace hexfit::rewrite {

std::vector<Rewrite> expansions() { return {}; }

}  // namespace hexfit::rewrite
