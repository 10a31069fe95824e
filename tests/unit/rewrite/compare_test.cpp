// The comparisons find a rewrite that is wrong, and pass the one beside it that is right.
#include "rewrite/compare/compare.h"

#include <gtest/gtest.h>

#include "onnx/write/fold_constants.h"
#include "rewrite/network/editor.h"
#include "rewrite/network/operators.h"

namespace hexfit::rewrite {
namespace {

ModelSource encoder_source() { return with_document({HEXFIT_TEST_MODELS "/encoder_attention.onnx"}); }

/// Computes each softmax of `factor` times its scores plus 1. Only a factor of 1 leaves it equal.
Network with_shifted_scores(double factor) {
  Network network = read_network(std::make_shared<StaticModel>(fold_constants(make_static(encoder_source(), {}))));
  network.history = std::make_shared<std::vector<std::shared_ptr<const Edits>>>();
  return apply_rule(network, [&](Editor& edit, Value value) -> Value {
    if (!value->is("Softmax")) return nullptr;
    const Value scaled = edit.binary("Mul", value->input(0), edit.scalar(factor, value->type));
    return edit.like(value, {edit.binary("Add", scaled, edit.scalar(1, value->type))}, value->shape);
  });
}

Comparison whole_comparison(const Network& network) {
  const ModelSource result{.document = std::make_shared<file::Document>(write_network(network))};
  return compare_models(import_source(encoder_source(), {}), import_source(result, {}), network, {}, {}).value();
}

TEST(Compare, AnEqualRewritePassesBothComparisons) {
  const Network network = with_shifted_scores(1);
  ASSERT_GT(network.sites, 0);

  EXPECT_EQ(whole_comparison(network).failure, "");
  EXPECT_EQ(compare_subgraphs(network).failure, "");
  EXPECT_EQ(compare_subgraphs(network).subgraphs, 1);
}

TEST(Compare, AWrongRewriteFailsBoth) {
  const Network network = with_shifted_scores(1.5);

  EXPECT_NE(whole_comparison(network).failure.find("the output"), std::string::npos);
  EXPECT_NE(compare_subgraphs(network).failure.find("Softmax"), std::string::npos);
}

}  // namespace
}  // namespace hexfit::rewrite
