// The NPU keeps an image with its channels innermost. An input or an output that already lies so needs no turning.
#include "rewrite/match/images.h"
#include "rewrite/network/operators.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

Value with_channels_last(Editor& edit, Value value, const Context& context) {
  if (value->is(kRequantize) && same_rounding(edit.current(value->input(0))->rounding, value->rounding))
    return edit.current(value->input(0));
  if (value->rank() < 3 || value->rank() > 5 || value->shape[1] == 1 || value->shape.sub(2).product() == 1)
    return nullptr;
  const IoChange change{.type = value->type, .perm = joined(joined({0}, axis_range(2, value->rank())), {1})};
  if (!value->is(kInput)) {
    if (value->is_output && is_image(value)) edit.change_output(value, change);
    return nullptr;
  }
  if (value->is_output || !is_image(value)) return nullptr;
  const Value reader = value->readers[0]->outputs.data();
  // Arithmetic on a few channels is slower once they are innermost, by more than the turn saves.
  if (!context.forced && is_elementwise(reader) && reader->node->inputs.size() > 1) return nullptr;
  // An input that is quantised at once is quantised before it is turned.
  const RoundingPtr rounding = value->read_once() && reader->is(kRequantize) ? reader->rounding : nullptr;
  return edit.transpose(edit.rounded(edit.change_input(value, change), rounding), inverse(*change.perm));
}

}  // namespace

Rewrite channel_last() {
  return {.name = "channel-last",
          .summary = "take and give images with their channels last",
          .exactness = Exactness::kExact,
          .io = IoKind::kLayout,
          .evidence = "A detector's backbone: 3.31 to 1.60 ms.",
          .apply = one_pass<with_channels_last>};
}

}  // namespace hexfit::rewrite
