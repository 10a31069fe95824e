// The settings with which Qualcomm's tools compile for a machine.
#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/ranges.h"
#include "base/text.h"
#include "qualcomm/compiler/compile.h"
#include "qualcomm/deploy/rules.h"

namespace hexfit {
namespace {

/// The power mode of the timings that the estimates are fitted to.
constexpr const char* kPowerMode = "burst";

}  // namespace

std::int64_t vendor_vtcm_mb(const Machine& machine) {
  if (machine.vtcm.count() % kMiB != 0) {
    throw BadInput(fmt::format("Qualcomm's compiler takes only whole MiB of VTCM, not {}", format_bytes(machine.vtcm)),
                   fmt::format("pass --vtcm {}", std::max<std::int64_t>(1, machine.vtcm.count() / kMiB)));
  }
  return machine.vtcm.count() / kMiB;
}

Json backend_config(const Machine& machine, int level, std::string_view graph_name) {
  const Target& target = machine.target;
  Json graph =
      Json::object({{"graph_names", Json::List{graph_name}}, {"vtcm_mb", vendor_vtcm_mb(machine)}, {"O", level}});
  const std::string& basis = target.provenance.at("hvx_units").basis;
  if (basis == "published" || basis == "derived") graph["hvx_threads"] = target.chip.hvx_units;
  graph["num_cores"] = machine.cores;
  Json device = Json::object();
  if (const std::int64_t id = target.chip.soc_model) device["soc_model"] = id;
  device["dsp_arch"] = target.chip.version();
  Json::List cores;
  for (int core = 0; core < machine.cores; ++core)
    cores.push_back(Json::object({{"core_id", core}, {"perf_profile", kPowerMode}}));
  device["cores"] = cores;
  return Json::object({{"graphs", Json::List{graph}}, {"devices", Json::List{device}}});
}

Json provider_options(const Machine& machine, int level, bool bf16) {
  const Target& target = machine.target;
  Json options = Json::object({{"backend_type", "htp"}});
  if (const std::int64_t id = target.chip.soc_model) options["soc_model"] = std::to_string(id);
  if (provider_rules().named_archs.contains(target.chip.version()))
    options["htp_arch"] = std::to_string(target.chip.arch);
  options["vtcm_mb"] = std::to_string(vendor_vtcm_mb(machine));
  options["htp_graph_finalization_optimization_mode"] = std::to_string(level);
  options["htp_performance_mode"] = kPowerMode;
  if (bf16) options[kBf16Option] = "1";
  return options;
}

bool are_own_settings(std::string_view text, const std::string& graph_name) {
  constexpr auto kKeys = std::to_array<std::string_view>(
      {"graphs", "graph_names", "vtcm_mb", "O", "hvx_threads", "num_cores", "devices", "soc_model", "dsp_arch", "cores",
       "core_id", "perf_profile", "backend_type", "htp_arch", "htp_graph_finalization_optimization_mode",
       "htp_performance_mode", kBf16Option});
  using Parsed = nlohmann::ordered_json;
  bool known = true;
  const auto check_key = [&](int /*depth*/, Parsed::parse_event_t event, const Parsed& value) {
    known = known && (event != Parsed::parse_event_t::key || contains(kKeys, value.get<std::string>()));
    return true;
  };
  const Parsed settings = Parsed::parse(text, check_key, false);
  const Parsed::json_pointer name("/graphs/0/graph_names/0");
  const bool has_all = settings.contains(name) ? settings[name] == graph_name && settings.contains("devices")
                                               : settings.contains("backend_type") &&
                                                     settings.contains("htp_graph_finalization_optimization_mode");
  return known && has_all && text == settings.dump(2) + "\n";
}

}  // namespace hexfit
