// What a user should know about a plan beside its figures.
#include "app/answer/notes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/answer/kv_cache.h"
#include "base/ranges.h"
#include "base/text.h"
#include "qualcomm/quantize/risks.h"
#include "target/assumptions.h"

namespace hexfit {
namespace {

constexpr double kNotableUntimedShare = 0.2;

std::vector<std::string> chip_notes(const Request& request, const Target& target) {
  std::vector<std::string> notes;
  if (const auto note = vtcm_note(target); note && !request.vtcm) notes.push_back(*note);
  if (const auto note = speeds_note(target)) notes.push_back(*note);
  return notes;
}

std::vector<std::string> question_notes(const Answer& answer) {
  std::vector<std::string> notes = answer.model.notes;
  notes.insert(notes.end(), answer.deployment.notes.begin(), answer.deployment.notes.end());
  for (std::string& note : target_notes(answer.request)) notes.push_back(std::move(note));
  if (!answer.request.policy.dump_mps.empty() && answer.plan.problems.empty()) {
    notes.emplace_back("No problem was solved for this plan, so --dump-mps wrote none; --placer milp always has some.");
  }
  return notes;
}

}  // namespace

std::vector<Warning> warnings_for(const Model& model, const Deployment& deployment) {
  std::vector<Warning> warnings = deployment.warnings;
  warnings.insert(warnings.end(), model.warnings.begin(), model.warnings.end());
  if (!computes_in_fp16(model))
    std::erase_if(warnings, [](const Warning& warning) { return warning.code == kFp16Overflow; });
  return warnings;
}

std::vector<Warning> risks_at(const Model& model, Precision precision) {
  const bool is_narrow = precision == Precision::kW8A8;
  return quantizing_risks(
      model, is_narrow ? 8 : 16,
      fmt::format("`hexfit optimize --precision {}` makes it safe, and with --calibration DATA.npz quantises it",
                  name(is_narrow ? precision : Precision::kW8A16)));
}

std::vector<std::string> target_notes(const Request& request) {
  if (request.target) return {};
  return {fmt::format("The target is the default, {}; --target chooses another.", kDefaultTarget)};
}

std::vector<std::string> time_notes(const Request& request, const Machine& machine, const Estimate& estimate) {
  std::vector<std::string> notes = chip_notes(request, machine.target);
  const double share = estimate.untimed_share();
  if (share < kNotableUntimedShare) return notes;
  const auto named = mapped(
      estimate.untimed, [](const UntimedWork& work) { return fmt::format("{} (first at {})", work.what, work.layer); });
  notes.push_back(fmt::format("The time is less sure: {:.0f}% of it is in work that no device timing covers: {}.",
                              100 * share,
                              fmt::join(std::span(named).first(std::min<std::size_t>(named.size(), 3)), "; ")));
  return notes;
}

std::vector<std::string> assumptions_of(const Answer& answer) {
  std::vector<std::string> notes = question_notes(answer);
  for (std::string& note : chip_notes(answer.request, answer.plan.machine.target)) notes.push_back(std::move(note));
  return notes;
}

bool is_less_sure(const Answer& answer) {
  return answer.device_estimate().untimed_share() >= kNotableUntimedShare ||
         (answer.forecast && !answer.forecast->notes.empty());
}

std::vector<std::string> notes_for(const Answer& answer) {
  std::vector<std::string> notes = question_notes(answer);
  const Request& request = answer.request;
  const std::int64_t rewritten = rewritten_cache_bytes(answer);
  if (rewritten > 0) {
    notes.push_back(
        fmt::format("As exported, each call rewrites the whole KV cache; --kv-cache append would save {} of writes.",
                    format_bytes(rewritten)));
  }
  for (std::string& note : time_notes(request, answer.plan.machine, answer.device_estimate()))
    notes.push_back(std::move(note));
  if (answer.forecast) notes.insert(notes.end(), answer.forecast->notes.begin(), answer.forecast->notes.end());
  return notes;
}

}  // namespace hexfit
