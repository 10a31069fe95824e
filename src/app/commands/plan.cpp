#include "app/commands/plan.h"

#include "app/answer/values.h"
#include "app/report/forecast_report.h"
#include "app/report/page.h"
#include "app/report/plan_json.h"
#include "app/report/screens.h"
#include "plan/plan_file.h"

namespace hexfit {
namespace {

struct PlanFile {
  Option option;
  std::string (*contents)(const Answer& answer, const std::string& screen);
};

std::vector<PlanFile> plan_files() {
  return {
      {{"-o,--output", "PLAN.json", "Save the plan, for `check` and `diff`"},
       [](const Answer& a, const std::string&) { return to_json(a.plan); }},
      {{"--html", "FILE", "Write a report for a browser: time by layer, the map of VTCM, and more"}, answer_page},
      {{"--trace", "FILE", "Write the simulated timeline, for ui.perfetto.dev"},
       [](const Answer& a, const std::string&) { return answer_trace(a); }},
  };
}

Gates gates_of(const Call& call) {
  Gates gates{.fit = call.find("--require-fit").has_value(), .npu = call.find("--require-npu").has_value()};
  if (const auto limit = call.find("--max-latency")) gates.latency_ms = parse_number(*limit, "ms");
  return gates;
}

}  // namespace

std::vector<Option> plan_options() {
  std::vector<Option> options{model_argument()};
  for (const PlanFile& file : plan_files()) options.push_back(file.option);
  options.push_back({"--require-fit", "", "Exit 1 if it spills"});
  options.push_back({"--require-npu", "", "Exit 1 unless all of it is expected to run on the NPU"});
  options.push_back({"--max-latency", "MS", "Exit 1 if it is expected to take longer"});
  return options;
}

std::vector<Option> compiler_options() {
  return {
      {"--python", "PATH", "The Python that has the compiler or quantiser (default: $HEXFIT_PYTHON, then the PATH)"},
      {"--timeout", "SECONDS", "Stop either after this long (default 600)"}};
}

CompileOptions compile_options(const Call& call, const Request& request) {
  CompileOptions options{.level = request.vendor_level, .bf16 = request.precision.precision == Precision::kBf16};
  if (const auto python = call.find("--python")) options.python = python->value;
  if (const auto timeout = call.find("--timeout")) options.seconds = parse_number(*timeout, "s");
  return options;
}

void check_plan_options(const Call& call) {
  (void)gates_of(call);
  for (const PlanFile& file : plan_files()) (void)call.output(file.option.first_name());
}

Answer answer_call(const Call& call) {
  check_plan_options(call);
  return answer(call.request());
}

bool is_wanted(const std::optional<std::string>& path, const Answer& answer) {
  constexpr std::size_t kMostTasks = 25'000;
  const std::size_t tasks = answer.plan.steps.size() + (answer.forecast ? answer.forecast->plan.steps.size() : 0);
  return path && (!path->empty() || tasks <= kMostTasks);
}

Reply plan_reply(const Call& call, const Answer& answer) {
  const ScreenOptions screen{call.find("--verbose").has_value(), next_step(answer, call.settings)};
  Reply reply{first_screen(answer, screen), plan_json(answer), answer.complete(), failed_gate(answer, gates_of(call))};
  for (const PlanFile& file : plan_files()) {
    if (const auto path = call.output(file.option.first_name()); is_wanted(path, answer))
      reply.files.emplace_back(*path, file.contents(answer, reply.text));
  }
  return reply;
}

Command plan_command() {
  std::vector<Option> options = plan_options();
  options.push_back({"--verbose", "", "Add hexfit's own plan, which no device runs, and every note"});
  return {.name = "plan",
          .summary = "Will a model run on the NPU, how fast, and where does the time go?",
          .examples = {"plan model.onnx --target \"Snapdragon 8 Gen 3\"",
                       "plan model.onnx --dim height=512 --dim width=512 --vtcm 4",
                       "plan config.json --context 4096 --precision w4a16 --kv-cache append"},
          .options = options,
          .takes = Takes::kAllOptions,
          .run = [](const Call& call) { return plan_reply(call, answer_call(call)); }};
}

}  // namespace hexfit
