#include "plan/check/check.h"

#include <fmt/format.h>

#include "app/commands/command.h"
#include "app/report/plan_json.h"
#include "app/report/terminal.h"
#include "base/files.h"
#include "base/text.h"
#include "plan/plan_file.h"

namespace hexfit {
namespace {

Reply check(const Call& call) {
  const std::string path = call.value("PLAN");
  try {
    const Plan plan = parse_plan(read_text(path), path);
    check_saved_plan(plan);
    const bool complete = plan.missing.empty();
    return {paragraph(fmt::format("{} is valid{}: {} tasks in {} of VTCM on {}. {} {}, reads {} and writes {}.", path,
                                  complete ? "" : ", but incomplete", format_count(std::ssize(plan.steps)),
                                  format_bytes(plan.machine.vtcm), full_name(plan.machine.target),
                                  complete ? "It" : "What could be sized", verdict(plan),
                                  format_bytes(plan.traffic.read_total()), format_bytes(plan.traffic.write_total()))) +
                warning_lines("Incomplete", plan.missing),
            Json::object({{"valid", true},
                          {"complete", complete},
                          {"verdict", verdict(plan)},
                          {"tasks", plan.steps.size()},
                          {"traffic", traffic_json(plan.traffic)},
                          {"warnings", warnings_json({}, plan.missing)}}),
            complete};
  } catch (const Unmet& fault) {
    return {.json = Json::object({{"valid", false}, {"error", fault.what()}}), .unmet = fault};
  }
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .summary = "Is a saved plan valid? Replays it step by step",
          .examples = {"check plan.json"},
          .options = {{"PLAN", "", "A file that `hexfit plan -o` wrote", true}},
          .run = check};
}

}  // namespace hexfit
