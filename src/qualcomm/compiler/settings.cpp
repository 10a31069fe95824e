#include "qualcomm/compiler/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "qualcomm/deploy/rules.h"

namespace hexfit {
namespace {

/// The power mode of the timings that the estimates are fitted to.
constexpr const char* kPowerMode = "burst";

std::int64_t whole_number(const Target& target, std::string_view key) {
  return static_cast<std::int64_t>(target.number(key));
}

}  // namespace

std::int64_t vendor_vtcm_mb(const Machine& machine) {
  if (machine.vtcm_bytes % kMiB != 0) {
    throw BadInput(
        fmt::format("Qualcomm's compiler takes only whole MiB of VTCM, not {}", format_bytes(machine.vtcm_bytes)),
        fmt::format("pass --vtcm {}", std::max<std::int64_t>(1, machine.vtcm_bytes / kMiB)));
  }
  return machine.vtcm_bytes / kMiB;
}

Json backend_config(const Machine& machine, int level) {
  const Target& target = machine.target;
  Json graph =
      Json::object({{"graph_names", Json::List{kGraphName}}, {"vtcm_mb", vendor_vtcm_mb(machine)}, {"O", level}});
  const std::string& basis = target.facts.at("hvx_units").basis;
  if (basis == "published" || basis == "derived") graph["hvx_threads"] = whole_number(target, "hvx_units");
  graph["num_cores"] = machine.cores;
  Json device = Json::object();
  if (const std::int64_t id = whole_number(target, "soc_model")) device["soc_model"] = id;
  device["dsp_arch"] = target.arch;
  Json::List cores;
  for (int core = 0; core < machine.cores; ++core)
    cores.push_back(Json::object({{"core_id", core}, {"perf_profile", kPowerMode}}));
  device["cores"] = cores;
  return Json::object({{"graphs", Json::List{graph}}, {"devices", Json::List{device}}});
}

Json provider_options(const Machine& machine, int level) {
  const Target& target = machine.target;
  Json options = Json::object({{"backend_type", "htp"}});
  if (const std::int64_t id = whole_number(target, "soc_model")) options["soc_model"] = std::to_string(id);
  if (provider_rules().named_archs.contains(target.arch)) options["htp_arch"] = target.arch.substr(1);
  options["vtcm_mb"] = std::to_string(vendor_vtcm_mb(machine));
  options["htp_graph_finalization_optimization_mode"] = std::to_string(level);
  options["htp_performance_mode"] = kPowerMode;
  return options;
}

}  // namespace hexfit
