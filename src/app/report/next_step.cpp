#include "app/report/next_step.h"

#include <algorithm>
#include <filesystem>

#include "app/answer/options.h"
#include "app/study/advice.h"
#include "base/ranges.h"
#include "qualcomm/quantize/risks.h"

namespace hexfit {
namespace {

/// The options that describe the model and the chip. Those of the search concern only hexfit's own plan.
Settings question_of(const Settings& settings) {
  const auto group_of = [](std::string_view name) -> std::string_view {
    const auto options = request_options();
    const RequestOption* option = find_by(options, name, &RequestOption::name);
    return option == nullptr ? "" : option->group;
  };
  return filtered(settings, [&](const Setting& setting) {
    return !group_of(setting.name).empty() && group_of(setting.name) != group_of("--effort");
  });
}

bool has_warning(const Answer& answer, std::string_view code) {
  return find_by(answer.warnings, code, &Warning::code) != nullptr;
}

bool can_be_repaired(const Answer& answer) {
  return std::ranges::any_of(answer.deployment.warnings, [](const Warning& warning) {
    return warning.fix.starts_with("`hexfit optimize` repairs");
  });
}

/// `compare --compile` takes only a whole file, as it is.
bool can_be_compiled(const Answer& answer) {
  const Request& request = answer.request;
  return can_be_rewritten(request, answer) && request.precision.precision == Precision::kNative &&
         request.precision.exceptions.empty() && !request.precision.kv_bits && request.import.from.empty() &&
         request.import.to.empty() && request.cores == 1 && answer.plan.machine.vtcm.count() % kMiB == 0;
}

NextStep choose(const Answer& answer, const std::string& model, Settings question) {
  const auto step = [&](const char* purpose, const char* command, const Settings& more = {}) {
    Settings all{{"MODEL", model}};
    all.insert(all.end(), question.begin(), question.end());
    all.insert(all.end(), more.begin(), more.end());
    return NextStep{purpose, typed_command(command, all)};
  };
  const auto drop = [&](std::string_view name) {
    std::erase_if(question, [&](const Setting& setting) { return setting.name == name; });
  };
  std::string stem = std::filesystem::path(model).stem();
  if (stem.starts_with('-')) stem = "./" + stem;
  const Settings to_fast{{"-o", stem + ".fast.onnx"}};

  if (has_warning(answer, "vtcm_above_chip") || has_warning(answer, "cores_above_chip")) {
    if (has_warning(answer, "vtcm_above_chip")) drop("--vtcm");
    if (has_warning(answer, "cores_above_chip")) drop("--cores");
    return step("To ask for no more than the chip has", "plan");
  }
  if (is_refused(answer) && !is_what_if(answer.request.precision.precision)) {
    drop("--precision");
    return step("To see what it would take once quantised", "plan", {{"--precision", "w8a8"}});
  }
  if (can_be_repaired(answer)) return step("To keep more of it on the NPU", "optimize", to_fast);
  if (!answer.complete()) return step("To list its inputs and operators", "inspect");
  if (has_warning(answer, "graph_size_cap") && answer.deployment.min_parts && !answer.model.from_config)
    return step("To cut it into parts that load", "split", {{"--parts", "auto"}, {"-o", stem + ".parts"}});
  if (answer.deployment.verdict == Deployable::kNo && can_be_compiled(answer))
    return step("To ask Qualcomm's compiler itself (needs onnxruntime-qnn)", "compare", {{"--compile", ""}});
  if (answer.deployment.verdict == Deployable::kNo || std::ranges::any_of(answer.warnings, shows_broken_scales))
    return step("Follow the fix above first. To see where its time goes", "explain");
  if (!can_be_rewritten(answer.request, answer) || stem.ends_with(".fast"))
    return step("To see what would make it faster", "advise");
  return step("To look for a faster form of it", "optimize", to_fast);
}

}  // namespace

NextStep next_step(const Answer& answer, const Settings& settings) {
  const ModelSource& source = answer.request.model;
  std::error_code ignored;
  if (!source.bytes && std::filesystem::is_regular_file(source.path, ignored))
    return choose(answer, source.path, question_of(settings));
  // It came through a pipe or from memory, where a command cannot find it again.
  const std::string name = answer.model.from_config ? "config.json" : "model.onnx";
  NextStep step = choose(answer, name, question_of(settings));
  step.purpose += ", once it is saved as " + name;
  return step;
}

}  // namespace hexfit
