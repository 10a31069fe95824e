#include "app/commands/command.h"
#include "app/report/plan_json.h"
#include "app/report/screens.h"

namespace hexfit {
namespace {

Reply advise(const Call& call) {
  const Answer now = answer(call.request());
  const std::vector<Trial> trials = try_changes(call.settings, now, plan_json);
  return {advice_text(now, trials), advice_json(now, trials), now.complete()};
}

}  // namespace

Command advise_command() {
  return {.name = "advise",
          .summary = "What should change? Plans each real option and ranks them by time",
          .examples = {"advise model.onnx --target sm8550 --vtcm 4", "advise config.json --context 4096 --chunk 128"},
          .options = {model_argument()},
          .takes = Takes::kAllOptions,
          .run = advise};
}

}  // namespace hexfit
