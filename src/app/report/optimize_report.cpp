#include "app/report/optimize_report.h"
#include "app/answer/kv_cache.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/report/plan_json.h"
#include "app/report/screens.h"
#include "app/report/terminal.h"
#include "app/report/terms.h"
#include "base/ranges.h"
#include "base/text.h"

namespace hexfit {
namespace {

std::string check_phrase(const rewrite::Comparison& comparison) {
  const std::string equal =
      comparison.max_error == 0 ? "identical" : fmt::format("equal to {:.1g} of their range", comparison.max_error);
  if (comparison.whole) return "results " + equal;
  if (comparison.subgraphs == 0 && comparison.partial) return "results not compared";
  return comparison.subgraphs == 0
             ? "no computation changed"
             : fmt::format("results {}, on each kind of piece that was replaced ({})", equal, comparison.subgraphs);
}

/// The original's time leaves out what the CPU does, so that of a repaired model is not set against it.
std::string change_of_time(const Optimized& result) {
  if (!result.before || result.is_repaired()) return "";
  const double before = result.before->device_estimate().latency.expected;
  const double after = result.after.device_estimate().latency.expected;
  if (format_figure(after) == format_figure(before)) return ", as before";
  return fmt::format(", {} from {}", after < before ? "down" : "up", format_figure(before));
}

std::string verdict_phrase(const Deployment& deployment) {
  if (deployment.verdict == Deployable::kYes) return "to run all on the NPU";
  if (deployment.verdict == Deployable::kNo) return "not to run on the NPU";
  return fmt::format("to leave {} to the CPU", count_of(std::ssize(deployment.rejected), "node"));
}

std::string repair_lines(const Optimized& result) {
  if (!result.comparison.failure.empty()) return "";
  const std::string after = verdict_phrase(result.after.deployment);
  if (result.is_repaired() && result.after.deployment.verdict == Deployable::kNo)
    return paragraph(fmt::format("Partly repaired: the result is still expected {}. The warnings say why.", after));
  if (result.is_repaired()) {
    return paragraph(fmt::format("{}: the original is expected {}, and the result {}.",
                                 result.after.deployment.verdict == Deployable::kYes ? "Repaired" : "Partly repaired",
                                 verdict_phrase(result.deployment_before), after));
  }
  if (result.after.deployment.rejected.empty()) return "";
  return paragraph(fmt::format("Not repaired: the result is expected {}. The warnings say what to do.", after));
}

std::string outcome_of(const Optimized& result, const std::optional<std::string>& file) {
  if (!result.comparison.failure.empty()) return fmt::format("Wrote nothing: {}.", result.comparison.failure);
  const std::string wrote = file ? "Wrote " + *file : "Would write it";
  const double after = result.after.device_estimate().latency.expected;
  if (result.applied.empty() && !result.quantization) {
    return fmt::format("No rewrite {}. {} with fixed shapes and its constants worked out: about {} ms (estimated).",
                       result.skipped.empty() ? "applies" : "helps", wrote, format_figure(after));
  }
  return fmt::format("{}: about {} ms{} (estimated). {}; {}{}.", wrote, format_figure(after), change_of_time(result),
                     result.io_changes.empty() ? "Same inputs and outputs" : "Inputs or outputs changed",
                     check_phrase(result.comparison), result.quantization ? " before quantising" : "");
}

std::string rate_lines(const Optimized& result, const Model& original) {
  if (original.context == 0 || !gives_logits(original) || !result.comparison.failure.empty()) return "";
  const auto rate = [&](const Answer& answer) {
    return llm_figures(original, answer.device_estimate().latency.expected, false).tokens_per_s;
  };
  const double after = rate(result.after);
  const double before = result.before && !result.is_repaired() ? rate(*result.before) : after;
  const std::string change = format_figure(after) == format_figure(before)
                                 ? ""
                                 : fmt::format(", {} from {}", after > before ? "up" : "down", format_figure(before));
  return paragraph(fmt::format("It {} about {} tokens/s{}.", original.chunk == 1 ? "generates" : "reads prompts at",
                               format_figure(after), change));
}

std::string applied_lines(const Optimized& result) {
  Rows rows;
  for (const auto& [rewrite, count, saved_ms] : result.applied) {
    constexpr double kLeastShown = 0.002;
    const bool shown = saved_ms && std::abs(*saved_ms) >= kLeastShown * result.after.device_estimate().latency.expected;
    rows.push_back({fmt::format("{} x", count), std::string(rewrite->name), std::string(rewrite->summary),
                    shown ? fmt::format("{}{} ms", *saved_ms > 0 ? "-" : "+", format_figure(std::abs(*saved_ms)))
                    : is_repair(rewrite) ? "repair"
                                         : ""});
  }
  const auto reasons = mapped(result.skipped, [](const rewrite::Skipped& one) {
    return fmt::format("{} ({})", one.rewrite->name, one.reason);
  });
  return (rows.empty() ? "" : table(rows, "rllr") + "\n") +
         (reasons.empty() ? "" : paragraph(fmt::format("Left out: {}.", fmt::join(reasons, "; ")), 2));
}

std::string change_phrase(const rewrite::IoChange& change, const Model& original) {
  std::vector<std::string> steps;
  if (change.slice)
    steps.push_back(
        fmt::format("only {} to {} of axis {}", change.slice->start, change.slice->stop, change.slice->axis));
  if (change.perm) steps.push_back(fmt::format("transposed by {}", fmt::join(*change.perm, ",")));
  const Port* port = find_by(original.inputs, change.name, &Port::name);
  if (port == nullptr) port = find_by(original.outputs, change.name, &Port::name);
  if (steps.empty() || port == nullptr || port->type != change.type)
    steps.push_back(fmt::format("as {}", name(change.type)));
  return fmt::format("{}", fmt::join(steps, ", "));
}

/// Tensors that change alike share a line.
std::string io_lines(const std::vector<rewrite::IoChange>& changes, const Model& original) {
  std::map<std::string, std::vector<std::string>> names;
  for (const rewrite::IoChange& change : changes) names[change_phrase(change, original)].push_back(change.name);
  Rows rows;
  for (const auto& [phrase, all] : names)
    rows.push_back({all.size() == 1 ? all[0] : fmt::format("{} and {} more", all[0], all.size() - 1), phrase});
  return rows.empty() ? "" : "Your program must change for these; --json lists each one:\n" + table(rows);
}

std::string offer_lines(const IoOffer& offer, const Model& original) {
  const std::vector<rewrite::IoChange>& changes = offer.form.network.io_changes;
  return paragraph(fmt::format(
      "With --allow-io {} it would take about {} ms, but {} of its inputs and outputs would change{}.",
      io_kinds_text(offer.kinds), format_figure(offer.form.ms), changes.size(),
      changes.empty() ? "" : fmt::format(" ({}: {})", changes[0].name, change_phrase(changes[0], original))));
}

std::string vendor_phrase(const Compiled& compiled) {
  if (compiled.failed()) return fmt::format("does not compile ({})", compiled.failure);
  const std::string where = compiled.status == CompileStatus::kWhole ? "all on the NPU" : "partly on the CPU";
  return compiled.estimate ? fmt::format("takes {} ms, {}", format_figure(compiled.estimate->expected_ms), where)
                           : "compiles, " + where;
}

std::string vendor_lines(const Confirmation& vendor) {
  const std::optional<VendorEstimate>& estimate = vendor.after.estimate;
  return paragraph(fmt::format("Qualcomm's compiler was given the original and {}. {}he result {}; the original {}.",
                               count_of(vendor.forms, "other form"),
                               estimate ? fmt::format("By its estimate for {}, t", full_name(estimate->chip)) : "T",
                               vendor_phrase(vendor.after), vendor_phrase(vendor.before)));
}

/// The worst few outputs. A decoder's many caches come last, or they would hide its logits.
std::string quantization_lines(const Calibrated& quantization, const Model& model) {
  constexpr std::size_t kMostShown = 6;
  const Accuracy& accuracy = quantization.accuracy;
  const auto is_cache = [&](const OutputAccuracy& one) {
    return find_by(model.caches, one.name, &KvCache::present) != nullptr;
  };
  std::vector<OutputAccuracy> outputs = accuracy.outputs;
  std::ranges::stable_sort(outputs, {},
                           [&](const OutputAccuracy& one) { return std::pair(is_cache(one), one.sqnr_db); });
  outputs.resize(std::min(outputs.size(), kMostShown));
  const auto caches = std::ranges::count_if(accuracy.outputs, is_cache);
  const std::string which = outputs.size() == accuracy.outputs.size() ? ""
                            : is_cache(outputs.back())
                                ? fmt::format(", with only the worst of its {} caches", caches)
                                : fmt::format(", the worst of {} outputs", std::ssize(accuracy.outputs) - caches);
  const Rows rows = mapped(outputs, [](const OutputAccuracy& one) {
    return std::vector{printable(one.name), fmt::format("cosine {:.4f}", one.cosine),
                       fmt::format("SQNR {:.1f} dB", one.sqnr_db),
                       one.agreement ? fmt::format("{:.1f}% equal", 100 * *one.agreement) : ""};
  });
  return paragraph(
             fmt::format("Quantised to {} by ONNX Runtime, with scales from {}. Against the original, on {} more{}:",
                         name(quantization.precision), count_of(accuracy.samples - accuracy.held_back, "sample"),
                         accuracy.held_back, which)) +
         table(rows) + "\n" + warning_lines("Warning", quantization.warnings());
}

Json quantization_json(const Calibrated& quantization, const Model& model) {
  const auto output = [](const OutputAccuracy& one) {
    return Json::object(
        {{"name", one.name}, {"cosine", one.cosine}, {"sqnr_db", one.sqnr_db}, {"agreement", one.agreement}});
  };
  const auto layer = [](const LossyLayer& one) {
    return Json::object(
        {{"node", one.node}, {"op_type", one.op_type}, {"input_sqnr_db", one.input_sqnr_db}, {"sqnr_db", one.sqnr_db}});
  };
  const Accuracy& accuracy = quantization.accuracy;
  return Json::object({{"precision", name(quantization.precision)},
                       {"samples", accuracy.samples},
                       {"held_back", accuracy.held_back},
                       {"outputs", Json::list(accuracy.outputs, output)},
                       {"threshold_db", kLeastSqnrDb},
                       {"layers", Json::list(accuracy.layers, layer)},
                       {"warnings", warnings_json(model, quantization.warnings())}});
}

}  // namespace

std::string optimized_text(const Optimized& result, const std::optional<std::string>& file,
                           const std::string& command) {
  const Model& original = (result.before ? *result.before : result.after).model;
  std::string text = headline(result.before ? *result.before : result.after) + "\n" + repair_lines(result) +
                     paragraph(outcome_of(result, file)) + rate_lines(result, original) + "\n" + applied_lines(result) +
                     io_lines(result.io_changes, original);
  if (result.io_offer) text += offer_lines(*result.io_offer, original);
  if (result.quantization) text += quantization_lines(*result.quantization, original);
  if (result.vendor) text += vendor_lines(*result.vendor);
  text += warning_lines("Incomplete", result.after.model.missing) + warning_lines("Warning", result.after.warnings) +
          note_lines(result.notes);
  if (text.ends_with("\n\n")) text.pop_back();
  text += term_lines(text, result.after.model);
  const bool can_confirm = !result.vendor && (!result.applied.empty() || result.quantization) &&
                           !is_what_if(result.after.request.precision.precision);
  return can_confirm ? text + fmt::format("\nConfirm with Qualcomm's compiler:  {} --compile\n", printable(command))
                     : text;
}

Json optimized_json(const Optimized& result, const std::optional<std::string>& file) {
  const auto applied = [](const rewrite::Applied& one) {
    return Json::object({{"name", one.rewrite->name},
                         {"count", one.count},
                         {"exactness", name(one.rewrite->exactness)},
                         {"repair", is_repair(one.rewrite)},
                         {"saved_ms", one.saved_ms}});
  };
  const auto skipped = [](const rewrite::Skipped& one) {
    return Json::object({{"name", one.rewrite->name}, {"reason", one.reason}});
  };
  const rewrite::Comparison& check = result.comparison;
  Json vendor;
  if (result.vendor)
    vendor =
        Json::object({{"before", vendor_json(result.before ? *result.before : result.after, result.vendor->before)},
                      {"after", vendor_json(result.after, result.vendor->after)}});
  return Json::object(
      {{"file", file},
       {"applied", Json::list(result.applied, applied)},
       {"skipped", Json::list(result.skipped, skipped)},
       {"io_changes", Json::list(result.io_changes, io_change_json)},
       {"checked", Json::object({{"max_error", check.max_error},
                                 {"method", check.whole ? "whole" : "subgraphs"},
                                 {"subgraphs", check.subgraphs}})},
       {"before", result.before ? plan_json(*result.before) : Json()},
       {"after", plan_json(result.after)},
       {"vendor", vendor},
       {"quantised", result.quantization ? quantization_json(*result.quantization, result.after.model) : Json()},
       {"notes", Json::list(result.notes)}});
}

std::string rewrites_text() {
  std::string text;
  for (const rewrite::Rewrite& one : rewrite::rewrites()) {
    const std::string needs = is_repair(&one)                    ? "; a repair"
                              : one.io == rewrite::IoKind::kNone ? ""
                                                                 : fmt::format("; needs --allow-io {}", name(one.io));
    text +=
        paragraph(fmt::format("{} ({}{}): {}. {}", one.name, name(one.exactness), needs, one.summary, one.evidence), 4);
  }
  return text + "\n" +
         paragraph(
             "Exact means the same bits, and equal the same in real arithmetic. A repair keeps on the NPU what would "
             "leave it. Times are the estimates of Qualcomm's "
             "compiler for SA8775P, not a device's.");
}

Json rewrites_json() {
  const auto entry = [](const rewrite::Rewrite& one) {
    return Json::object({{"name", one.name},
                         {"summary", one.summary},
                         {"exactness", name(one.exactness)},
                         {"repair", is_repair(&one)},
                         {"allow_io", one.io == rewrite::IoKind::kNone ? Json() : Json(name(one.io))},
                         {"evidence", one.evidence}});
  };
  return Json::object({{"rewrites", Json::list(rewrite::rewrites(), entry)}});
}

}  // namespace hexfit
