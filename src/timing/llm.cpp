// A decoder's time for one call, as the figures that people quote.
#include <algorithm>
#include <map>
#include <string_view>

#include "timing/estimate.h"

namespace hexfit {
namespace {

std::int64_t cache_bytes(const Model& model, bool appends) {
  std::map<std::string_view, DType> stored;
  for (const Output& output : model.graph.outputs) stored[output.name] = model.graph[output.tensor].stored;
  for (const Tensor& tensor : model.graph.tensors) {
    if (tensor.role == Role::kInput) stored[tensor.name] = tensor.stored;
  }
  std::int64_t bytes = 0;
  for (const KvCache& cache : model.caches) {
    auto type = stored.find(cache.present);
    if (type == stored.end()) type = stored.find(cache.past);
    const std::int64_t elements = cache.present_elements + (appends ? cache.past_elements : 0);
    if (type != stored.end()) bytes += packed_bytes(type->second, elements);
  }
  return bytes;
}

}  // namespace

LlmFigures llm_figures(const Model& model, double call_ms, bool appends) {
  const std::int64_t chunk = std::max<std::int64_t>(model.chunk, 1);
  return {.tokens_per_s = call_ms > 0 ? 1000 * static_cast<double>(chunk) / call_ms : 0,
          .ttft_ms = call_ms,
          .ttft_full_ms = call_ms * static_cast<double>(ceil_div(model.context, chunk)),
          .kv_bytes = cache_bytes(model, appends)};
}

}  // namespace hexfit
