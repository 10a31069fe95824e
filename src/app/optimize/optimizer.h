// The search for a quicker form of one model, scored by the forecast for one request.
#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <set>

#include "app/answer/answer.h"
#include "base/progress.h"
#include "rewrite/expand/opening.h"
#include "rewrite/search.h"

namespace hexfit {

struct RewriteChoice {
  std::set<rewrite::IoKind> allow_io;
  std::optional<rewrite::Recipe> only;  ///< Applied whatever the forecast says.
  rewrite::Recipe skip;
  bool calibrates = false;  ///< hexfit will run the quantiser itself.

  /// The rewrites that the search may use.
  [[nodiscard]] rewrite::Recipe allowed() const;
};

/// Reads --allow-io, --only and --skip. Throws BadInput for a name that is none, and for a contradiction.
[[nodiscard]] RewriteChoice parse_rewrite_choice(const Settings& settings);

/// What allowing more kinds of change to the inputs and outputs would give.
struct IoOffer {
  std::set<rewrite::IoKind> kinds;  ///< All that its form uses.
  rewrite::Form form;
};

class Optimizer {
 public:
  /// Throws BadInput unless the request's model is an ONNX file whose tensors may change.
  Optimizer(Request request, RewriteChoice choice);

  /// With the model's document.
  [[nodiscard]] const Request& request() const { return request_; }
  /// The same question about a form of the model.
  [[nodiscard]] Request request_for(file::Document document) const;
  /// A form as it is to be written, with the operations on weights of up to this size folded.
  [[nodiscard]] file::Document folded(const rewrite::Network& network, std::int64_t most_elements) const;

  /// Of a model that was imported for this request, without planning it.
  [[nodiscard]] Deployment deployment_of(const Model& imported) const;

  /// What every form starts from.
  [[nodiscard]] const rewrite::Opened& opened() const { return opened_; }
  [[nodiscard]] rewrite::Search& search() { return search_; }
  [[nodiscard]] rewrite::Form best();
  /// Nothing unless it is worth the caller's trouble.
  [[nodiscard]] std::optional<IoOffer> io_offer(const rewrite::Form& best);

  void show_progress(std::string_view doing) const;

 private:
  [[nodiscard]] rewrite::Scored score(const rewrite::Network& network);
  [[nodiscard]] std::shared_ptr<const rewrite::Rejections> rejections(const rewrite::Network& network);
  [[nodiscard]] rewrite::UnlikeJoins unlike_joins(const rewrite::Network& network) const;

  Request request_;
  RewriteChoice choice_;
  Machine machine_;
  ProgressLine progress_;
  std::atomic<int> forms_scored_ = 0;
  std::shared_ptr<const std::deque<rewrite::Node>> last_asked_;  ///< For its rejections, which follow.
  std::shared_ptr<const rewrite::Rejections> last_rejections_;
  rewrite::Opened opened_;
  rewrite::Search search_;
};

/// "layout,cache".
[[nodiscard]] std::string io_kinds_text(const std::set<rewrite::IoKind>& kinds);

}  // namespace hexfit
