// Prices a plan on its target. docs/timing.md describes the model.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/model.h"
#include "timing/input.h"

namespace hexfit {

struct Latency {
  double low = 0;  ///< In milliseconds, as are all times here.
  double expected = 0;
  double high = 0;
};

/// Where expected time goes. Waiting for any transfer counts as `ddr`, and for another core as `link`.
struct TimeShares {
  double matrix = 0;
  double vector = 0;
  double ddr = 0;
  double link = 0;
  double overhead = 0;

  [[nodiscard]] double total() const { return matrix + vector + ddr + link + overhead; }
  TimeShares& operator+=(const TimeShares& other);
  /// The name of the largest.
  [[nodiscard]] std::string_view bound() const;
};

struct LayerTime {
  std::string layer;
  std::string op;  ///< Its operator type.
  TimeShares time;
};

struct OperatorTime {
  std::string op;
  int layers = 0;
  TimeShares time;
};

/// Time in work of which no device's timing is known.
struct UntimedWork {
  std::string what;
  std::string layer;  ///< The first that has some.
  double ms = 0;
};

struct Estimate {
  Latency latency;
  TimeShares time;                   ///< Sums to `latency.expected`, and so do the layers' with the cost of the call.
  std::vector<LayerTime> layers;     ///< In the order in which they start.
  std::vector<UntimedWork> untimed;  ///< The longest first.
  double spill_ms = 0;               ///< What would be saved if spills and fills took no time.
  double compute_path_ms = 0;        ///< The critical path if no transfer took time.

  [[nodiscard]] double untimed_share() const;
};

/// `model` names the operator types, and the tensors that travel at the speed of KV caches.
[[nodiscard]] Estimate estimate(const Plan& plan, const Model& model = {});

/// For a timing input of `plan` that the caller has adjusted.
[[nodiscard]] Estimate estimate(const Plan& plan, const Model& model, const TimingInput& input);

/// Each of these has the longest first.
[[nodiscard]] std::vector<LayerTime> slowest_layers(const Estimate& estimate, std::size_t most);
[[nodiscard]] std::vector<OperatorTime> time_by_operator(const Estimate& estimate);

struct LlmFigures {
  double tokens_per_s = 0;    ///< Generated, with a chunk of 1; otherwise prompt tokens read.
  double ttft_ms = 0;         ///< The time to the first token, for a prompt of up to one chunk.
  double ttft_full_ms = 0;    ///< The same for a prompt that fills the context.
  std::int64_t kv_bytes = 0;  ///< The caches, holding the whole context.
};

/// `model` is a decoder with its precision chosen, and one call of it takes `call_ms`. If it `appends`, its
/// caches' outputs hold only the new rows.
[[nodiscard]] LlmFigures llm_figures(const Model& model, double call_ms, bool appends);

}  // namespace hexfit
