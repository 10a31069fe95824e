#include "qualcomm/forecast/pressure.h"

#include <algorithm>

#include "ir/footprints.h"
#include "ir/ops/catalogue.h"
#include "ir/ops/fused.h"
#include "plan/sizes.h"

namespace hexfit {
namespace {

/// Tensors that are never whole: pieces of an input, which are read when they are needed, and the scores of an
/// attention whose queries and keys fill whole blocks.
std::vector<bool> streamed_flags(const Graph& graph, const BlockFormat& block) {
  std::vector<bool> flags(graph.size(), false);
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Tensor& tensor = graph.tensors[i];
    if (tensor.role != Role::kComputed) continue;
    flags[i] = tensor.is(kind::kSlice) && graph[tensor.inputs[0]].role == Role::kInput;
    const int rank = tensor.shape.size();
    if (main_operator(*tensor.op).attributes().text("function", "") != "softmax" || rank < 2) continue;
    if (tensor.shape[rank - 1] % block.channels != 0 || tensor.shape[rank - 2] % block.channels != 0) continue;
    flags[i] = flags[index(tensor.inputs[0])] = true;
  }
  return flags;
}

/// 0 for a tensor that no kernel reads.
std::vector<std::size_t> last_readers(const Graph& graph) {
  std::vector<std::size_t> last(graph.size(), 0);
  std::vector<Read> reads;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Tensor& kernel = graph.tensors[i];
    if (kernel.role != Role::kComputed) continue;
    reads.clear();
    task_reads(graph, kernel, kernel.op->whole(), reads);
    for (const Read& read : reads) last[index(read.tensor)] = i;
  }
  return last;
}

}  // namespace

VtcmPressure vtcm_pressure(const Graph& graph, const Machine& machine, const std::vector<bool>& is_table) {
  const std::vector<std::size_t> last_reader = last_readers(graph);
  const std::vector<bool> is_streamed = streamed_flags(graph, machine.target.chip.block);
  const std::int64_t room = machine.vtcm.times(machine.cores * machine.target.forecast.working_share).count();
  std::vector<std::int64_t> freed(graph.size(), 0);
  std::vector<bool> has_waited(graph.size(), false);
  std::int64_t waiting = 0;
  const auto wait_after = [&](std::size_t kernel, std::size_t tensor, std::int64_t size) {
    if (last_reader[tensor] <= kernel || has_waited[tensor] || is_table[tensor] || is_streamed[tensor]) return false;
    has_waited[tensor] = true;
    waiting += size;
    freed[last_reader[tensor]] += size;
    return true;
  };

  VtcmPressure pressure;
  for (std::size_t i = 0; i < graph.size(); ++i) {
    const Tensor& kernel = graph.tensors[i];
    waiting -= freed[i];
    if (kernel.role != Role::kComputed) continue;
    std::int64_t weights = 0;
    for (const TensorId input : kernel.inputs) {
      if (graph[input].role != Role::kWeight || is_table[index(input)]) continue;
      weights += packed_size(graph[input]);
      wait_after(i, index(input), packed_size(graph[input]));
    }
    if (!wait_after(i, i, padded_size(kernel))) continue;
    pressure.most_waiting = std::max(pressure.most_waiting, waiting);
    pressure.overflow += std::clamp<std::int64_t>(waiting + std::min(weights, room) - room, 0, padded_size(kernel));
  }
  return pressure;
}

}  // namespace hexfit
