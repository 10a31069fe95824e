// A pixel shuffle that is written as a transpose of rank 6 becomes DepthToSpace.
#include "rewrite/match/shuffle.h"
#include "rewrite/rules/rule.h"

namespace hexfit::rewrite {
namespace {

constexpr int kDepthToSpaceModesOpset = 11;

Value as_depth_to_space(Editor& edit, Value value) {
  if (value->rank() != 4 || edit.network().opset < kDepthToSpaceModesOpset) return nullptr;
  if (!is_float(value->type) && value->type != DType::kUInt8) return nullptr;  // The CPU has no kernel for others.
  for (const Moves& moves : moves_to(value)) {
    const Dims& from = moves.source->shape;
    const std::int64_t block = from.size() == 4 ? value->shape[2] / from[2] : 0;
    const std::int64_t channels = value->shape[1];
    if (block < 2 || value->shape != Dims{from[0], channels, from[2] * block, from[3] * block}) continue;
    const bool channels_first =
        moves.shuffle == shuffle_of({from[0], channels, block, block, from[2], from[3]}, {0, 1, 4, 2, 5, 3});
    if (!channels_first &&
        moves.shuffle != shuffle_of({from[0], block, block, channels, from[2], from[3]}, {0, 3, 4, 1, 5, 2}))
      continue;
    return edit.move("DepthToSpace", moves.source, value->shape,
                     {{"blocksize", block}, {"mode", channels_first ? "CRD" : "DCR"}});
  }
  return nullptr;
}

}  // namespace

Rewrite pixel_shuffle() {
  return {.name = "pixel-shuffle",
          .summary = "write a pixel shuffle as DepthToSpace, not as a transpose of rank 6",
          .exactness = Exactness::kExact,
          .evidence = "An upscaler: 83.6 to 4.24 ms.",
          .apply = one_pass<as_depth_to_space>};
}

}  // namespace hexfit::rewrite
