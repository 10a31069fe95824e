#include "app/study/variants.h"

#include <fmt/format.h>

#include <atomic>
#include <map>
#include <mutex>

#include "app/answer/options.h"
#include "base/error.h"
#include "base/parallel.h"
#include "base/progress.h"

namespace hexfit {
namespace {

/// The words of the settings that `load_for_answers` depends on.
std::vector<std::string> import_words(Settings settings) {
  std::erase_if(settings, [](const Setting& setting) {
    for (const RequestOption& option : request_options()) {
      if (setting.name == option.name && std::string_view(option.group) == kModelGroup) return false;
    }
    return setting.name != "--kv-cache" && setting.name != "--disable";
  });
  return words(settings);
}

/// A model that is loaded by the first variant to need it, and dropped by the last.
class SharedImport {
 public:
  void expect_user() { ++users_; }
  LoadedModel take(const Request& request) {
    const std::scoped_lock lock(mutex_);
    if (!model_) model_ = load_for_answers(request);
    return --users_ > 0 ? *model_ : *std::exchange(model_, std::nullopt);
  }

 private:
  std::mutex mutex_;
  std::optional<LoadedModel> model_;
  int users_ = 0;
};

}  // namespace

std::vector<VariantFailure> answer_variants(const ModelSource& model, const std::vector<Settings>& variants,
                                            const std::function<void(std::size_t, const Answer&)>& take) {
  std::vector<Request> requests;
  std::map<std::vector<std::string>, SharedImport> imports;
  for (const Settings& settings : variants) {
    requests.push_back(parse_request(model, settings));
    requests.back().outlook = false;
    std::string& dumps = requests.back().policy.dump_mps;
    if (!dumps.empty()) dumps += fmt::format("/variant_{}", requests.size());
    imports[import_words(settings)].expect_user();
  }
  std::vector<VariantFailure> failures(variants.size());
  const ProgressLine progress;
  std::atomic<std::size_t> done = 0;
  const auto show_progress = [&] { progress.show(fmt::format("Planned {} of {}", done++, variants.size())); };
  show_progress();
  parallel_for(variants.size(), requests.empty() ? 1 : requests[0].policy.threads, [&](std::size_t i) {
    try {
      take(i, answer(requests[i], imports.at(import_words(variants[i])).take(requests[i])));
    } catch (const Error& error) {
      failures[i] = {error.what(), std::current_exception()};
    }
    show_progress();
  });
  return failures;
}

Judged judged(const Plan& plan, const Estimate& estimate) {
  const Traffic& traffic = plan.traffic;
  return {estimate.latency.expected, traffic.read_total() + traffic.write_total(), traffic.spill + traffic.fill};
}

Judged judged(const Answer& answer) {
  const Forecast* forecast = answer.judged_forecast();
  if (forecast == nullptr) return judged(answer.plan, answer.estimate);
  return {forecast->estimate.latency.expected, forecast->traffic.total(), forecast->traffic.spilled()};
}

}  // namespace hexfit
