// The NPU computes a float model in float16. Inputs and outputs of that type are half as large, and need no conversion.
#include "rewrite/match/images.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

Value as_float16(Editor& edit, Value value, const Context& context) {
  if (value->type != DType::kFloat32 || (value->is(kInput) && value->is_output)) return nullptr;
  if (!value->is(kInput) && !value->is_output) return nullptr;
  // An image gains nothing by it, and the compiler's estimate leaves its turning out.
  if (!context.forced && is_image_in_any_layout(value)) return nullptr;
  if (value->is(kInput)) return edit.cast(edit.change_input(value, {.type = DType::kFloat16}), value->type);
  edit.change_output(value, {.type = DType::kFloat16});
  return nullptr;
}

}  // namespace

Rewrite float16_io() {
  return {.name = "float16-io",
          .summary = "take and give float16 in place of float32",
          .choice = Choice::kUnlessSlower,
          .io = IoKind::kTypes,
          .evidence = "Whisper-tiny's decoder: 2.00 to 1.71 ms.",
          .apply = [](const Network& network, const Context& context) {
            return context.will_be_quantized || context.is_quantized ? network : one_pass<as_float16>(network, context);
          }};
}

}  // namespace hexfit::rewrite
