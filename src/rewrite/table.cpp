#include "rewrite/table.h"

#include "rewrite/expand/table.h"
#include "rewrite/match/shuffle.h"
#include "rewrite/repairs/table.h"
#include "rewrite/repairs/tidy.h"

namespace hexfit::rewrite {

Rewrite remove_no_ops();
Rewrite finite_mask();
Rewrite position_tables();
Rewrite separate_joins();
Rewrite shared_kv_heads();
Rewrite compute_before_broadcast();
Rewrite fuse_norms();
Rewrite fuse_activations();
Rewrite pixel_shuffle();
Rewrite depth_to_space_order();
Rewrite split_qkv();
Rewrite lower_rank();
Rewrite channel_shuffle();
Rewrite cancel_layouts();
Rewrite fold_scales();
Rewrite fold_input_normalization();
Rewrite select_early();
Rewrite last_logits();
Rewrite keys_first();
Rewrite transposed_keys();
Rewrite new_cache_rows();
Rewrite channel_last();
Rewrite space_to_depth();
Rewrite conv1d_as_matmul();
Rewrite dilated_depthwise();
Rewrite pad_tokens();
Rewrite split_heads();
Rewrite linear_as_conv();
Rewrite int32_io();
Rewrite float16_io();

namespace {

std::vector<Rewrite> speedups() {
  // What uncovers patterns comes first. What makes the graph larger, or hides its inputs behind casts, comes last.
  return {
      remove_no_ops(),     finite_mask(),
      position_tables(),   separate_joins(),
      shared_kv_heads(),   compute_before_broadcast(),
      fuse_norms(),        fuse_activations(),
      pixel_shuffle(),     depth_to_space_order(),
      split_qkv(),         lower_rank(),
      channel_shuffle(),   cancel_layouts(),
      fold_scales(),       fold_input_normalization(),
      select_early(),      last_logits(),
      keys_first(),        transposed_keys(),
      new_cache_rows(),    channel_last(),
      space_to_depth(),    conv1d_as_matmul(),
      dilated_depthwise(), pad_tokens(),
      split_heads(),       linear_as_conv(),
      int32_io(),          float16_io(),
  };
}

}  // namespace

const std::vector<Rewrite>& rewrites() {
  static const std::vector<Rewrite> kRewrites = [] {
    std::vector<Rewrite> all;
    for (const auto& list : {expansions(), repairs(), speedups()}) all.insert(all.end(), list.begin(), list.end());
    return all;
  }();
  return kRewrites;
}

Network apply_rewrite(const Rewrite& rewrite, const Network& network, const Context& context) {
  // A subgraph reads inputs and outputs by name, and would get the changed ones.
  const auto has_subgraphs = [](const Node& node) {
    return node.op->origin != nullptr && !node.op->origin->graphs.empty();
  };
  if (rewrite.io != IoKind::kNone && std::ranges::any_of(*network.nodes, has_subgraphs)) return network;
  const Network rewritten = rewrite.apply(network, context);
  if (rewritten.sites <= network.sites) return network;
  return with_sites(is_repair(&rewrite) ? tidied_after_repair(rewritten) : merge_moves(rewritten, true),
                    rewritten.sites);
}

std::string_view name(Exactness exactness) {
  constexpr std::array<std::string_view, 3> kNames{"exact", "equal", "approximate"};
  return kNames[static_cast<int>(exactness)];
}

std::string_view name(IoKind kind) {
  constexpr std::array<std::string_view, 5> kNames{"", "layout", "cache", "logits", "types"};
  return kNames[static_cast<int>(kind)];
}

}  // namespace hexfit::rewrite
