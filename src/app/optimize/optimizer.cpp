#include "app/optimize/optimizer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "app/answer/values.h"
#include "base/ranges.h"
#include "onnx/write/fold_constants.h"
#include "qualcomm/quantize/ranges.h"

namespace hexfit {
namespace {

using rewrite::IoKind;

constexpr std::array kIoKinds{IoKind::kLayout, IoKind::kCache, IoKind::kLogits, IoKind::kTypes};

void add_rewrites(const Setting& setting, rewrite::Recipe& recipe) {
  const auto names = mapped(rewrite::rewrites(), [](const rewrite::Rewrite& one) { return std::string(one.name); });
  for (const Setting& item : split_list(setting)) recipe.push_back(&rewrite::rewrites()[parse_choice(item, names)]);
  sort_unique(recipe);
}

void add_io_kinds(const Setting& setting, std::set<IoKind>& kinds) {
  std::vector<std::string> names = mapped(kIoKinds, [](IoKind kind) { return std::string(name(kind)); });
  names.emplace_back("all");
  for (const Setting& item : split_list(setting)) {
    const std::size_t chosen = parse_choice(item, names);
    kinds.insert(chosen < kIoKinds.size() ? &kIoKinds[chosen] : kIoKinds.begin(),
                 chosen < kIoKinds.size() ? &kIoKinds[chosen] + 1 : kIoKinds.end());
  }
}

Request with_rewritable_model(Request request) {
  if (!request.import.encodings.empty()) {
    throw BadInput("a model cannot be rewritten under --encodings, which would not cover its new tensors",
                   "pass --precision w8a8 or w8a16 in its place, and quantise the result; or pass a QDQ file");
  }
  if (request.simplify.append_kv_cache)
    throw BadInput("--kv-cache append is a what-if, which optimize can make real",
                   "pass --allow-io cache in its place");
  request.model = with_document(request.model);
  return request;
}

rewrite::Standing standing_of(const Deployment& deployment) {
  return {static_cast<int>(deployment.verdict),
          static_cast<int>(std::ranges::count_if(deployment.rejected, &RejectedNode::stops_compile)),
          static_cast<int>(deployment.rejected.size()), deployment.fallback.npu_parts, deployment.fallback.cpu_ops};
}

}  // namespace

rewrite::Recipe RewriteChoice::allowed() const {
  rewrite::Recipe recipe;
  for (const rewrite::Rewrite& one : rewrite::rewrites()) {
    if ((one.io == IoKind::kNone || allow_io.contains(one.io)) && !contains(skip, &one)) recipe.push_back(&one);
  }
  return recipe;
}

RewriteChoice parse_rewrite_choice(const Settings& settings) {
  RewriteChoice choice;
  for (const Setting& setting : settings) {
    if (setting.name == "--allow-io") add_io_kinds(setting, choice.allow_io);
    if (setting.name == "--calibration") choice.calibrates = true;
    if (setting.name == "--skip") add_rewrites(setting, choice.skip);
    if (setting.name == "--only") add_rewrites(setting, choice.only ? *choice.only : choice.only.emplace());
  }
  for (const rewrite::Rewrite* one : choice.only.value_or(rewrite::Recipe{})) {
    if (contains(choice.skip, one))
      throw BadInput(fmt::format("{} is in both --only and --skip", one->name), "take it out of one");
    if (one->io != IoKind::kNone && !choice.allow_io.contains(one->io))
      throw BadInput(fmt::format("{} changes the model's inputs or outputs", one->name),
                     fmt::format("add --allow-io {}", name(one->io)));
  }
  return choice;
}

std::string io_kinds_text(const std::set<IoKind>& kinds) {
  return fmt::format("{}", fmt::join(mapped(kinds, [](IoKind kind) { return name(kind); }), ","));
}

Optimizer::Optimizer(Request request, RewriteChoice choice)
    : request_(with_rewritable_model(std::move(request))),
      choice_(std::move(choice)),
      machine_(machine_for(request_)),
      opened_([&] {
        show_progress("Reading the model");
        const auto has_rejections = [&](const ModelSource& source) {
          ImportOptions options = request_.import;
          options.spare_assumptions = true;
          return !deployment_of(import_source(source, options)).rejected.empty();
        };
        return rewrite::open_model(request_.model, request_.import, choice_.only.value_or(choice_.allowed()),
                                   has_rejections);
      }()),
      search_([&] {
        const rewrite::Network& network = opened_.network;
        const rewrite::Context context{
            .is_quantized = network.has_roundings(),
            .will_be_quantized = is_what_if(request_.precision.precision) && !network.has_roundings(),
            .will_have_8_bits = request_.precision.precision == Precision::kW8A8,
            .quantizer_takes_hints = choice_.calibrates,
            .chip_has_float = machine_.target.chip.fp16,
            .forced = choice_.only.has_value(),
            .rejections = [this](const auto& form) { return rejections(form); },
            .unlike_joins = [this](const auto& form) { return unlike_joins(form); }};
        return rewrite::Search(
            network, context, [this](const auto& form) { return score(form); }, request_.policy.threads);
      }()) {}

void Optimizer::show_progress(std::string_view doing) const { progress_.show(fmt::format("{}\x1b[K", doing)); }

Request Optimizer::request_for(file::Document document) const {
  Request request = request_;
  request.model = {.path = request_.model.path, .document = std::make_shared<file::Document>(std::move(document))};
  request.import = {.assumed = request_.import.assumed, .spare_assumptions = true};
  return request;
}

file::Document Optimizer::folded(const rewrite::Network& network, std::int64_t most_elements) const {
  const Request request = request_for(write_network(network));
  const StaticModel model = fold_constants(make_static(request.model, request.import), most_elements);
  file::Document document = model.document;
  document.set_nodes(mapped(model.whole.nodes, [](const file::Node* node) {
    return file::NewNode{.inputs = node->inputs, .outputs = node->outputs, .copy_of = node->position};
  }));
  return document;
}

Deployment Optimizer::deployment_of(const Model& imported) const {
  return deployment_for(request_, choose_precision(imported, request_.precision), machine_);
}

rewrite::Scored Optimizer::score(const rewrite::Network& network) {
  show_progress(fmt::format("Forecasting form {}", ++forms_scored_));
  const Request request = request_for(write_network(network));
  const Model model = import_source(request.model, request.import);
  const Planned<Forecasts> result =
      forecast(model, machine_, {request.simplify, request.precision, request.policy, request.vendor_level});
  return {result ? result->at_budget.estimate.latency.expected : HUGE_VAL, standing_of(deployment_of(model))};
}

std::shared_ptr<const rewrite::Rejections> Optimizer::rejections(const rewrite::Network& network) {
  if (network.nodes == last_asked_) return last_rejections_;
  show_progress("Repairing what would leave the NPU");
  rewrite::WrittenNodes nodes;
  const Request request = request_for(write_network(network, &nodes));
  const Deployment deployment = deployment_of(import_source(request.model, request.import));
  rewrite::Rejections found{standing_of(deployment)};
  for (const RejectedNode& node : deployment.rejected) {
    if (nodes.contains(node.result)) found.nodes[nodes.at(node.result)] = {node.stops_compile, node.overflow};
  }
  last_asked_ = network.nodes;
  return last_rejections_ = std::make_shared<const rewrite::Rejections>(std::move(found));
}

rewrite::UnlikeJoins Optimizer::unlike_joins(const rewrite::Network& network) const {
  rewrite::WrittenNodes nodes;
  const Request request = request_for(write_network(network, &nodes));
  rewrite::UnlikeJoins joins;
  for (const quantize::UnlikeJoin& join : quantize::unlike_joins(import_source(request.model, request.import))) {
    if (nodes.contains(join.result)) joins[nodes.at(join.result)] = join.probabilities;
  }
  return joins;
}

rewrite::Form Optimizer::best() { return choice_.only ? search_.form(*choice_.only) : search_.best(choice_.allowed()); }

std::optional<IoOffer> Optimizer::io_offer(const rewrite::Form& best) {
  constexpr double kWorthAChange = 0.95;
  const RewriteChoice any{.allow_io = {kIoKinds.begin(), kIoKinds.end()}, .skip = choice_.skip};
  const auto is_withheld = [&](const rewrite::Rewrite* one) {
    return one->io != IoKind::kNone && !choice_.allow_io.contains(one->io);
  };
  IoOffer offer{.form = search_.best(filtered(any.allowed(), is_withheld), best.recipe)};
  for (const rewrite::Rewrite* one : offer.form.recipe) offer.kinds.insert(one->io);
  offer.kinds.erase(IoKind::kNone);
  return offer.form.ms < kWorthAChange * best.ms ? std::optional(offer) : std::nullopt;
}

}  // namespace hexfit
