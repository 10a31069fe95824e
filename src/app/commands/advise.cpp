#include <fmt/format.h>

#include "app/answer/values.h"
#include "app/commands/command.h"
#include "app/report/plan_json.h"
#include "app/report/screens.h"

namespace hexfit {
namespace {

Reply advise(const Call& call) {
  const std::optional<Setting> limit = call.find("--max-latency");
  Advice advice{.most_ms = limit ? std::optional(parse_number(*limit, "ms")) : std::nullopt};
  const Settings settings =
      filtered(call.settings, [](const Setting& setting) { return setting.name != "--max-latency"; });
  const Answer now = answer(call.request());
  advice.trials = try_changes(settings, now, plan_json);
  advice.rewrites = advise_rewrites(settings, now);
  if (advice.most_ms) advice.least = least_change(settings, now, advice.trials, advice.rewrites, *advice.most_ms);
  Reply reply{advice_text(now, advice), advice_json(now, advice), now.complete()};
  if (advice.most_ms && !now.complete()) {
    reply.unmet = failed_gate(now, {.latency_ms = advice.most_ms});
  } else if (advice.most_ms && !advice.least) {
    reply.unmet = Unmet(fmt::format("none of the changes tried brings it within {} ms", *advice.most_ms),
                        "try a smaller model or input, or a newer chip");
  }
  return reply;
}

}  // namespace

Command advise_command() {
  return {.name = "advise",
          .summary = "What should change? Plans each real option and ranks them by time",
          .examples = {"advise model.onnx --target sm8550 --vtcm 4", "advise config.json --context 4096 --chunk 128"},
          .options = {model_argument(),
                      {"--max-latency", "MS", "Name the least change that meets this time; exit 1 if none does"}},
          .takes = Takes::kAllOptions,
          .run = advise};
}

}  // namespace hexfit
