#include "plan/run/run.h"

#include <fmt/format.h>

#include "app/commands/plan.h"
#include "app/report/terminal.h"
#include "base/text.h"
#include "plan/run/npz.h"

namespace hexfit {
namespace {

std::string outputs_text(const RunResult& result, const std::string& path) {
  Rows rows;
  for (const Array& array : result.outputs)
    rows.push_back({array.name, std::string(name(array.type)), to_string(array.shape)});
  return "\n" +
         paragraph(fmt::format("Ran the plan on the CPU: it read {} and wrote {}. The outputs are in {}",
                               format_bytes(result.read_total), format_bytes(result.write_total), path)) +
         table(rows);
}

Reply run(const Call& call) {
  const std::string path = call.output("--outputs").value();
  const std::vector<Array> inputs = read_npz(call.value("--inputs"));
  const Answer answer = answer_call(call);
  Reply reply = plan_reply(call, answer);
  if (!answer.complete()) {
    reply.text += "\nNothing was run: an incomplete plan has no outputs to give.\n";
    reply.json = Json::object({{"plan", reply.json}, {"counted", Json()}});
    return reply;
  }
  const RunResult result = run_plan(answer.plan, inputs);
  reply.files.emplace_back(path, to_npz(result.outputs));
  reply.text += outputs_text(result, path);
  const Json counted = Json::object(
      {{"read_total", result.read_total}, {"write_total", result.write_total}, {"inter_core", result.inter_core}});
  reply.json = Json::object({{"plan", reply.json}, {"counted", counted}});
  return reply;
}

}  // namespace

Command run_command() {
  std::vector<Option> options = plan_options();
  options.insert(options.begin() + 1, {{"--inputs", "IN.npz", "The inputs, by the graph's tensor names", true},
                                       {"--outputs", "OUT.npz", "Where to write the outputs", true}});
  return {.name = "run",
          .summary = "Execute a model's plan on the CPU, inside an arena of the VTCM's size",
          .examples = {"run model.onnx --inputs in.npz --outputs out.npz --precision keep"},
          .options = options,
          .takes = Takes::kAllOptions,
          .run = run};
}

}  // namespace hexfit
