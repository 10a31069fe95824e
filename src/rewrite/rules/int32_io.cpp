// The NPU has no 64-bit integers, so it converts each one at its border.
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

Value as_int32(Editor& edit, Value value) {
  if (value->type != DType::kInt64 || (value->is(kInput) && value->is_output)) return nullptr;
  if (value->is(kInput)) return edit.cast(edit.change_input(value, {.type = DType::kInt32}), value->type);
  if (value->is_output) edit.change_output(value, {.type = DType::kInt32});
  return nullptr;
}

}  // namespace

Rewrite int32_io() {
  return {.name = "int32-io",
          .summary = "take and give int32 in place of int64",
          .exactness = Exactness::kExact,
          .choice = Choice::kUnlessSlower,
          .io = IoKind::kTypes,
          .evidence = "LR-ASPP's labels at 720p: 20.5 to 17.5 ms.",
          .apply = one_pass<as_int32>};
}

}  // namespace hexfit::rewrite
