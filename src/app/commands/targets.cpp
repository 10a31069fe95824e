#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/commands/command.h"
#include "app/report/terminal.h"
#include "base/text.h"
#include "target/keys.h"

namespace hexfit {
namespace {

Json target_json(const Target& target) {
  Json facts = Json::object();
  for (const auto& [key, fact] : target.provenance) {
    const TargetKey& rule = target_keys().at(key);
    const double number = rule.get(target);
    const Json value = rule.flag    ? Json(number != 0)
                       : rule.whole ? Json(static_cast<std::int64_t>(number))
                                    : Json(number);
    facts[key] = Json::object({{"value", value}, {"basis", fact.basis}, {"source", fact.source}});
  }
  return Json::object({{"name", target.name},
                       {"title", target.title},
                       {"aliases", Json::list(target.aliases)},
                       {"arch", target.chip.version()},
                       {"vtcm_bytes", target.chip.vtcm_mb > 0 ? Json(target.chip.vtcm()) : Json()},
                       {"cores", target.chip.cores},
                       {"fp16", target.chip.fp16},
                       {"facts", facts}});
}

std::string list_text(const std::vector<Target>& targets) {
  Rows rows{{"name", "arch", "VTCM", "basis", "cores", "fp16", "known as"}};
  for (const Target& target : targets) {
    rows.push_back(
        {target.name, target.chip.version(), target.chip.vtcm_mb > 0 ? format_bytes(target.chip.vtcm()) : "?",
         target.provenance.at("vtcm_mb").basis, std::to_string(target.chip.cores), target.chip.fp16 ? "yes" : "no",
         target.title + (target.aliases.empty() ? "" : ", " + target.aliases[0])});
  }
  return table(rows, "llrlr") +
         "\nVTCM is for each core; where it is not known (?), pass --vtcm.\n"
         "`hexfit targets NAME` gives every value with its source: published, derived, fitted or assumed.\n";
}

std::string detail_text(const Target& target) {
  Rows rows{{"key", "value", "basis", "source"}};
  for (const auto& [key, fact] : target.provenance)
    rows.push_back({key, spell_value(key, target_keys().at(key).get(target)), fact.basis, fact.source});
  const std::string aliases =
      target.aliases.empty() ? "" : fmt::format(", also known as {}", fmt::join(target.aliases, ", "));
  return paragraph(full_name(target) + aliases) + "\n" + table(rows, "lr");
}

Reply targets(const Call& call) {
  std::optional<Setting> name = call.find("NAME");
  if (!name) name = call.find("--target");
  const bool as_toml = call.find("--toml").has_value();
  if (as_toml && !name) throw BadInput("--toml needs a target's name", "for example: hexfit targets sm8650 --toml");
  const std::vector<Target> shown = name ? std::vector{find_target(name->value)} : builtin_targets();
  return {as_toml ? to_toml(shown[0])
          : name  ? detail_text(shown[0])
                  : list_text(shown),
          Json::object({{"targets", Json::list(shown, target_json)}})};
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
