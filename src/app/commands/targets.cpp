#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "app/commands/command.h"
#include "app/report/terminal.h"
#include "base/ranges.h"
#include "base/text.h"
#include "target/assumptions.h"
#include "target/builtin.h"
#include "target/keys.h"

namespace hexfit {
namespace {

/// A size that plans only assume is not shown as the chip's.
double shown_value(const Target& target, const std::string& key) {
  return key == "vtcm_mb" && !vtcm_is_known(target) ? 0 : target_keys().at(key).get(target);
}

Json target_json(const Target& target) {
  Json facts = Json::object();
  for (const auto& [key, fact] : target.provenance) {
    const TargetKey& rule = target_keys().at(key);
    const double number = shown_value(target, key);
    const Json value = rule.flag    ? Json(number != 0)
                       : rule.whole ? Json(static_cast<std::int64_t>(number))
                                    : Json(number);
    facts[key] = Json::object({{"value", value}, {"basis", fact.basis}, {"source", fact.source}});
  }
  const Chip& chip = target.chip;
  return Json::object({{"name", target.name},
                       {"title", target.title},
                       {"aliases", Json::list(target.aliases)},
                       {"arch", chip.arch > 0 ? Json(chip.version()) : Json()},
                       {"npu", has_npu(target)},
                       {"vtcm_bytes", vtcm_is_known(target) ? Json(chip.vtcm()) : Json()},
                       {"assumed_vtcm_bytes", !vtcm_is_known(target) && chip.vtcm_mb > 0 ? Json(chip.vtcm()) : Json()},
                       {"cores", chip.cores},
                       {"fp16", chip.fp16},
                       {"facts", facts}});
}

Reply list_chips() {
  std::vector<Target> targets;
  std::vector<Target> others;
  for (std::size_t i = 0; i < builtin_names().size(); ++i) {
    Target chip = builtin_chip(i);
    (has_npu(chip) ? targets : others).push_back(std::move(chip));
  }
  std::ranges::sort(targets, {}, &Target::name);
  Rows rows{{"name", "arch", "VTCM", "basis", "cores", "fp16", "known as"}};
  for (const Target& target : targets) {
    rows.push_back({target.name, target.chip.version(), vtcm_is_known(target) ? format_bytes(target.chip.vtcm()) : "?",
                    target.provenance.at("vtcm_mb").basis, std::to_string(target.chip.cores),
                    target.chip.fp16 ? "yes" : "no",
                    target.title + (target.aliases.empty() ? "" : ", " + target.aliases[0])});
  }
  return {
      table(rows, "llrlr") + "\n" +
          paragraph(fmt::format("Without an NPU to plan for: {}.", fmt::join(mapped(others, &Target::name), ", "))) +
          "\nVTCM is for each core; where it is not known (?), a plan assumes a size unless you pass --vtcm.\n"
          "`hexfit targets NAME` gives every value with its source: published, derived, fitted or assumed.\n",
      Json::object({{"targets", Json::list(targets, target_json)}, {"without_npu", Json::list(others, target_json)}})};
}

std::string detail_text(const Target& target) {
  Rows rows{{"key", "value", "basis", "source"}};
  for (const auto& [key, fact] : target.provenance) {
    const double value = shown_value(target, key);
    rows.push_back(
        {key, fact.basis == "unknown" && value == 0 ? "?" : spell_value(key, value), fact.basis, fact.source});
  }
  const std::string aliases =
      target.aliases.empty() ? "" : fmt::format(", also known as {}", fmt::join(target.aliases, ", "));
  return paragraph(full_name(target) + aliases) + "\n" + table(rows, "lr") +
         (has_npu(target) ? "" : "\n" + paragraph(lack_of_npu(target) + "."));
}

Reply targets(const Call& call) {
  std::optional<Setting> name = call.find("NAME");
  if (!name) name = call.find("--target");
  const bool as_toml = call.find("--toml").has_value();
  if (as_toml && !name) throw BadInput("--toml needs a target's name", "for example: hexfit targets sm8650 --toml");
  if (!name) return list_chips();
  const Target target = as_toml ? find_target(name->value) : find_any_chip(name->value);
  return {as_toml ? to_toml(target) : detail_text(target),
          Json::object({{"targets", Json::List{target_json(target)}}})};
}

}  // namespace

Command targets_command() {
  return {.name = "targets",
          .summary = "Which chips are known, and where does each value come from?",
          .examples = {"targets", "targets \"Galaxy S24\"", "targets sm8650 --toml > mine.toml"},
          .options = {{"NAME", "", "One chip or target file, to see all its values"},
                      {"--target", "NAME", "The same"},
                      {"--toml", "", "Print it as a target file"}},
          .run = targets};
}

}  // namespace hexfit
