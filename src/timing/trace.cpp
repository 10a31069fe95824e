// A plan's simulated timeline, for ui.perfetto.dev.
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <iterator>

#include "base/json.h"
#include "base/text.h"
#include "ir/graph.h"
#include "timing/simulate.h"

namespace hexfit {
namespace {

std::string json_string(const std::string& text) { return Json(printable(text)).dump(); }

std::string label(const Plan& plan, const Activity& activity) {
  constexpr std::array kVerbs{"load", "gather", "fill", "store", "spill", "move"};
  if (activity.demand < 0) return "call";
  if (activity.transfer < 0) return layer_name(plan.graph[plan.steps[activity.step].kernel]);
  const Transfer& transfer = plan.transfers[activity.transfer];
  return fmt::format("{} {}", kVerbs[static_cast<int>(transfer.kind)],
                     plan.graph[plan.stays[transfer.stay].buffer.tensor].name);
}

void append_plan(const TracedPlan& traced, int process, std::string& text) {
  const auto out = std::back_inserter(text);
  fmt::format_to(out, R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})", process,
                 json_string(traced.title));
  // Track ids differ between processes, as those of threads would.
  const auto track = [&](Resource resource) { return process * 100 + static_cast<int>(resource) + 1; };
  for (int i = 0; i < kResources; ++i) {
    const auto resource = static_cast<Resource>(i);
    text += ",\n";
    fmt::format_to(out, R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"{}"}}}})", process,
                   track(resource), name(resource));
  }
  for (const Activity& activity : simulate(*traced.input, prices_of(traced.plan->machine.target)).activities) {
    // Both ends are rounded to the viewer's nanoseconds, so that neighbours never overlap.
    const double start = std::round(activity.start * 1e6);
    const double end = std::round(activity.end * 1e6);
    text += ",\n";
    fmt::format_to(out, R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},"args":{{"step":{}}}}})",
                   json_string(label(*traced.plan, activity)), process, track(activity.resource), start / 1e3,
                   (end - start) / 1e3, activity.step);
  }
}

}  // namespace

std::string trace_json(std::span<const TracedPlan> plans) {
  std::string text = "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n";
  for (std::size_t i = 0; i < plans.size(); ++i) {
    if (i > 0) text += ",\n";
    append_plan(plans[i], static_cast<int>(i) + 1, text);
  }
  return text + "\n]}\n";
}

}  // namespace hexfit
