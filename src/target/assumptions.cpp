#include "target/assumptions.h"

#include <fmt/format.h>

#include "base/text.h"

namespace hexfit {
namespace {

constexpr const char* kTimingCount = "calibration.timings";

}  // namespace

bool vtcm_is_known(const Target& target) {
  return target.chip.vtcm_mb > 0 && target.provenance.at("vtcm_mb").basis != "unknown";
}

std::optional<std::string> vtcm_note(const Target& target) {
  if (vtcm_is_known(target) && target.provenance.at("vtcm_mb").basis != "assumed") return std::nullopt;
  return fmt::format("The VTCM size of {} is not published; {} is assumed, and --vtcm sets another.", full_name(target),
                     format_bytes(target.chip.vtcm()));
}

std::optional<std::string> speeds_note(const Target& target) {
  if (target.timings > 0) return std::nullopt;
  const Provenance& timings = target.provenance.at(kTimingCount);
  return fmt::format("Times for {} are {}: we have no timings of it. `hexfit calibrate` fits yours.", full_name(target),
                     timings.basis == "derived" ? timings.source : "uncalibrated");
}

Target carried_over(Target twin) {
  const std::string name = full_name(twin);
  for (auto& [key, fact] : twin.provenance) {
    const bool of_the_chip = !key.starts_with("layout.") && fact.basis != "assumed";
    if (!of_the_chip) continue;
    fact.source = fmt::format("as its twin {}; {}", twin.name, fact.source);
    if (fact.basis == "published") fact.basis = "derived";
  }
  if (twin.timings > 0) twin.provenance[kTimingCount] = {"derived", "calibrated on its twin, " + name};
  twin.timings = 0;
  return twin;
}

}  // namespace hexfit
