#include "rewrite/repairs/table.h"

namespace hexfit::rewrite {

std::vector<Rewrite> repairs() { return {}; }

}  // namespace hexfit::rewrite
