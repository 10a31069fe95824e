#include "qualcomm/quantize/risks.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "ir/constants.h"
#include "ir/file_graph.h"
#include "qualcomm/quantize/ranges.h"
#include "qualcomm/support/runtime_graph.h"

namespace hexfit {
namespace {

/// One code then changes a softmax's weight by a factor of more than e.
constexpr double kMostScoreScale = 1;
/// Probabilities then have fewer than 20 codes.
constexpr double kMostProbabilityScale = 0.05;
/// No trained score comes near it.
constexpr double kLeastMaskSize = 1000;

constexpr std::string_view kBroken = "the quantised model is broken";

/// Keeps the first warning of each code, and counts the rest.
class Findings {
 public:
  void add(Warning warning) {
    const auto same = std::ranges::find(found_, warning.code, [](const auto& one) { return one.first.code; });
    if (same == found_.end()) {
      found_.emplace_back(std::move(warning), 1);
    } else {
      ++same->second;
    }
  }

  [[nodiscard]] std::vector<Warning> warnings() const {
    std::vector<Warning> all;
    for (const auto& [warning, count] : found_) {
      all.push_back(warning);
      if (count > 1) all.back().message += fmt::format("; this is the first of {} such nodes", count);
    }
    return all;
  }

 private:
  std::vector<std::pair<Warning, int>> found_;
};

bool is_softmax(const support::Node& node) { return node.type == "Softmax" || node.type == "LogSoftmax"; }

/// The scales with which a tensor is stored: by its encoding, or by the Q that reads it.
std::vector<double> scales_of(const support::Edge& edge) {
  if (edge.file->encoded_scale) {
    const auto patch = cheap_values(*edge.file->encoded_scale, 1);
    return patch ? patch->values : std::vector<double>{};
  }
  for (const support::Node* reader : edge.readers) {
    if (reader->is_coding() && reader->input(0) == &edge) return support::values_of(reader->input(1));
  }
  return {};
}

/// The finest, as each channel with a scale of its own is safe from the others. 0 if there is none.
double scale_of(const support::Edge* edge) {
  const std::vector<double> scales = edge != nullptr ? scales_of(*edge) : std::vector<double>{};
  return scales.empty() ? 0 : std::ranges::min(scales);
}

/// The coarsest scale that the scores of a softmax have passed since they were computed.
double scale_of_scores(const support::Node& softmax) {
  double coarsest = 0;
  for (const support::Edge* edge = softmax.input(0); edge != nullptr;) {
    coarsest = std::max(coarsest, scale_of(edge));
    const support::Node* step = edge->producer;
    const bool keeps_size =
        step != nullptr && (quantize::passes_values_on(*step) || step->type == "Clip" || step->type == "Cast");
    edge = keeps_size ? step->input(0) : nullptr;
  }
  return coarsest;
}

/// The node whose result a Q rounds, as that is the one that the user knows.
const std::string& rounded_node(const support::Node& coding) {
  const support::Node* before = coding.input(0)->producer;
  return (before != nullptr ? before : &coding)->file->name;
}

bool makes_angles(const support::Node& node) {
  if (node.type != "Sin" && node.type != "Cos") return false;
  const support::Node* step = &node;
  for (int products = 0; step != nullptr; step = step->input(step->input(0)->constant ? 1 : 0)->producer) {
    const bool is_product =
        (step->type == "MatMul" || step->type == "Mul") && step->input(0)->constant != step->input(1)->constant;
    products += is_product ? 1 : 0;
    if (step->type == "Cast" && !step->input(0)->is_real()) return products > 0;
    const bool passes = step == &node || step->type == "Cast" || quantize::passes_values_on(*step);
    if (!is_product && (!passes || step->input(0)->constant)) break;
  }
  return false;
}

}  // namespace

bool has_scales(const Model& model) {
  if (!model.file_graph) return false;
  const auto quantizes = [](const FileNode& node) {
    return node.op_type == "QuantizeLinear" || node.op_type.ends_with(".QuantizeLinear");
  };
  return std::ranges::any_of(model.file_graph->nodes, quantizes) ||
         std::ranges::any_of(model.file_graph->tensors, [](const FileTensor& one) { return one.encoded.has_value(); });
}

std::vector<Warning> broken_scales(const Model& model) {
  if (!has_scales(model)) return {};
  const support::RuntimeGraph graph(*model.file_graph, true);
  const quantize::Ranges ranges(graph);
  Findings findings;
  const auto add = [&](const char* code, const std::string& node, std::string_view what, std::string_view fix) {
    findings.add({code, node, fmt::format("{}: {}", kBroken, what),
                  fmt::format("{}, and quantise again; `hexfit optimize FLOAT.onnx --precision P --calibration "
                              "DATA.npz` does both",
                              fix)});
  };
  for (const support::Node& node : graph.nodes()) {
    if (node.is_coding() && node.input(0) != nullptr && (node.type == "QuantizeLinear" || node.input(0)->constant) &&
        !std::ranges::all_of(support::values_of(node.input(1)), [](double scale) { return std::isfinite(scale); })) {
      add("scale_not_finite", rounded_node(node), "a scale is not finite, so the values under it are lost",
          "give the float model's mask or constant a finite value such as -100");
    }
    if (const double scale = is_softmax(node) ? scale_of_scores(node) : 0;
        scale > kMostScoreScale && std::isfinite(scale)) {
      add("softmax_scale", node.file->name,
          fmt::format("the scores of a softmax have a scale of {:.3g}, which rounds their differences away", scale),
          "give the float model's mask a small value such as -100");
    }
    const quantize::Range range = ranges.of(node.output());
    const bool is_mixed =
        !node.is_coding() && range.has_probabilities && range.has_others && quantize::passes_values_on(node);
    if (const double scale = is_mixed ? scale_of(node.output()) : 0;
        scale > kMostProbabilityScale && std::isfinite(scale)) {
      add("joined_probabilities", node.file->name,
          fmt::format("probabilities are joined with large values under one scale of {:.3g}, so {}", scale,
                      scale >= 2 ? "each rounds to 0" : "they keep few codes"),
          "keep them apart, or hold the join at 16 bits");
    }
  }
  return findings.warnings();
}

bool shows_broken_scales(const Warning& warning) { return warning.message.starts_with(kBroken); }

std::vector<Warning> quantizing_risks(const Model& model, int bits, std::string_view fix) {
  if (!model.file_graph || has_scales(model)) return {};
  const support::RuntimeGraph graph(*model.file_graph, true);
  const quantize::Ranges ranges(graph);
  Findings findings;
  const auto add = [&](const char* code, const support::Node& node, std::string_view what) {
    findings.add({code, node.file->name, fmt::format("quantised as it is, {}", what), std::string(fix)});
  };
  for (const support::Node& node : graph.nodes()) {
    if (is_softmax(node) && ranges.of(node.input(0)).size >= kLeastMaskSize)
      add("unsafe_mask", node, "the scores of a softmax would share a scale with a huge mask, and be rounded away");
    if (bits <= 8 && ranges.joins_unlike(node))
      add("unsafe_join", node,
          "probabilities would share 8 bits with values that may be large, and may all round to 0");
    if (makes_angles(node))
      add("unsafe_angles", node,
          "the angles of positions would be rounded coarsely, and their product may leave the NPU");
  }
  return findings.warnings();
}

}  // namespace hexfit
