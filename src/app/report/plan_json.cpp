#include "app/report/plan_json.h"

#include <algorithm>

#include "app/answer/attribution.h"
#include "app/report/forecast_report.h"
#include "app/report/time_report.h"
#include "qualcomm/deploy/rules.h"
#include "qualcomm/support/rules.h"

namespace hexfit {
namespace {

constexpr std::size_t kListed = 10;

template <typename T>
std::vector<T> first_few(std::vector<T> items) {
  items.resize(std::min(items.size(), kListed));
  return items;
}

Json top_tensors_json(const Plan& plan) {
  return Json::list(first_few(avoidable_traffic(plan)), [&](const TensorTraffic& entry) {
    return Json::object({{"tensor", plan.graph[entry.tensor].name},
                         {"layer", layer_name(plan.graph[entry.tensor])},
                         {"last_reader", layer_name(plan.graph[entry.last_reader])},
                         {"spill", entry.traffic.spill},
                         {"fill", entry.traffic.fill},
                         {"reread", entry.traffic.reread}});
  });
}

Json layers_json(const Plan& plan) {
  return Json::list(first_few(traffic_by_layer(plan)), [](const LayerTraffic& entry) {
    return Json::object({{"layer", entry.layer}, {"bytes", entry.bytes}});
  });
}

Json casts_json(const Plan& plan) {
  return Json::list(plan.casts, [&](const Cast& cast) {
    const Tensor& tensor = plan.graph[cast.tensor];
    return Json::object({{"op", "relaxed_precision_cast"},
                         {"tensor", tensor.name},
                         {"node", tensor.layer},
                         {"from", name(tensor.type)},
                         {"to", name(tensor.stored)},
                         {"bytes_saved", cast.bytes_saved}});
  });
}

Json deployment_json(const Deployment& deployment) {
  const CpuFallback& fallback = deployment.fallback;
  const Allocation& size = deployment.allocation;
  Json cpu_ops = Json::object();
  for (const auto& [type, count] : fallback.cpu_ops) cpu_ops[type] = count;
  const Json heaviest = Json::object({{"from", Json::list(fallback.from)}, {"to", Json::list(fallback.to)}});
  return Json::object({{"rules", support::rules().release + ", " + support::rules().as_of},
                       {"cpu_ops", cpu_ops},
                       {"npu_parts", fallback.npu_parts},
                       {"crossings", fallback.crossings},
                       {"crossing_bytes", fallback.crossing_bytes},
                       {"heaviest_npu_part", fallback.to.empty() ? Json() : heaviest},
                       {"allocation", Json::object({{"weights", size.weights},
                                                    {"inputs", size.inputs},
                                                    {"outputs", size.outputs},
                                                    {"spill_buffer", size.spill_buffer},
                                                    {"total", size.total()}})},
                       {"cap_bytes", provider_rules().cap_bytes},
                       {"min_parts", deployment.min_parts}});
}

}  // namespace

Json target_json(const Machine& machine) {
  return Json::object({{"name", machine.target.name},
                       {"arch", machine.target.chip.version()},
                       {"vtcm_bytes", machine.vtcm},
                       {"cores", machine.cores}});
}

Json traffic_json(const Traffic& traffic) {
  return Json::object({{"weights", traffic.weights},
                       {"inputs", traffic.inputs},
                       {"outputs", traffic.outputs},
                       {"reread", traffic.reread},
                       {"spill", traffic.spill},
                       {"fill", traffic.fill},
                       {"inter_core", traffic.inter_core},
                       {"read_total", traffic.read_total()},
                       {"write_total", traffic.write_total()}});
}

Json latency_json(const Latency& latency) {
  return Json::object({{"low", latency.low}, {"expected", latency.expected}, {"high", latency.high}});
}

Json warnings_json(const Model& model, const std::vector<Warning>& warnings) {
  std::vector<Warning> all = model.missing;
  all.insert(all.end(), warnings.begin(), warnings.end());
  return Json::list(all, [](const Warning& warning) {
    return Json::object(
        {{"code", warning.code}, {"node", warning.node}, {"message", warning.message}, {"fix", warning.fix}});
  });
}

Json plan_json(const Answer& answer) {
  const Plan& plan = answer.plan;
  Json json = Json::object();
  json["model"] = answer.model.name;
  json["target"] = target_json(plan.machine);
  json["precision"] = name(answer.request.precision.precision);
  json["complete"] = answer.complete();
  json["deployable"] = name(answer.deployment.verdict);
  json["verdict"] = verdict(plan);
  json["peak_vtcm_bytes"] = plan.peak_vtcm_bytes;
  json["spill_fill_buffer_bytes"] = plan.spill_buffer_bytes;
  json["tasks"] = plan.steps.size();
  json["traffic"] = traffic_json(plan.traffic);
  json["bounds"] =
      Json::object({{"compulsory_bytes", plan.traffic.compulsory()}, {"this_order_bytes", plan.bound_bytes}});
  json["latency_ms"] = latency_json(answer.estimate.latency);
  if (answer.forecast) {
    json["forecast"] =
        answer.request.outlook ? forecast_json(*answer.forecast, answer.outlook) : forecast_json(*answer.forecast);
  }
  if (answer.model.context > 0) json["llm"] = llm_json(answer);
  json["deployment"] = deployment_json(answer.deployment);
  json["time"] = time_json(answer.estimate);
  json["calibrated"] = plan.machine.target.timings > 0;
  json["schedule"] = Json::object({{"size", schedule_size(plan)},
                                   {"peak_bytes", plan.schedule_peak_bytes},
                                   {"partitioned_by", plan.partitioned_by},
                                   {"ordered_by", plan.ordered_by},
                                   {"placed_by", plan.placed_by},
                                   {"address_bytes", plan.address_bytes}});
  json["top_tensors"] = top_tensors_json(plan);
  json["top_layers"] = layers_json(plan);
  json["casts"] = casts_json(plan);
  json["warnings"] = warnings_json(answer.model, answer.warnings);
  json["notes"] = Json::list(answer.notes);
  return json;
}

}  // namespace hexfit
