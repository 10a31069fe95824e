#include "plan/plan_file.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <random>

#include "base/error.h"
#include "ir/ops/catalogue.h"
#include "ir/ops/program.h"
#include "plan/check/check.h"
#include "plan/plans.h"

namespace hexfit {
namespace {

TEST(PlanFile, ASavedPlanOpensValidAndSavesToTheSameText) {
  for (const int cores : {1, 4}) {
    const std::string text = to_json(planned(48 * kKiB, cores));
    const Plan opened = parse_plan(text, "plan.json");
    EXPECT_NO_THROW(check_plan(opened));
    EXPECT_TRUE(to_json(opened) == text);
  }
}

TEST(PlanFile, NamesThatAreNotUtf8Survive) {
  HandPlan plan;
  plan.graph.tensors[1].name = std::string("\xff\"\n\0\xc3", 5);
  plan.graph.tensors[1].layer = "größe";
  const Plan opened = parse_plan(to_json(plan), "plan.json");
  EXPECT_EQ(opened.graph.tensors[1].name, plan.graph.tensors[1].name);
  EXPECT_EQ(opened.graph.tensors[1].layer, "größe");
}

TEST(PlanFile, NumbersThatJsonLacksSurvive) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  for (const double value : {kInfinity, -kInfinity, std::nan(""), -0.0, 0.1, 5e-324}) {
    HandPlan plan;
    Program program;
    const int constant = program.constant(value);
    program.call("Add", {program.input(0), constant});
    Tensor& tensor = plan.graph.tensors[1];
    tensor.op = make_operator(kind::kElementwise, program.to_attributes(), {tensor.shape});
    const Plan opened = parse_plan(to_json(plan), "plan.json");
    const double read = program_of(*opened.graph.tensors[1].op)->instructions()[constant].constant;
    EXPECT_TRUE(std::isnan(value) ? std::isnan(read) : read == value && std::signbit(read) == std::signbit(value));
  }
}

TEST(PlanFile, AnyNumberChangedToAnExtremeGivesAnErrorOrAValidPlan) {
  const std::vector<std::string> extremes{
      "0",    "-1",   "1", "7", "2147483647", "1099511627776", "9223372036854775807", "-9223372036854775808",
      "1e99", "null", "[]"};
  const std::string valid = to_json(planned(96 * kKiB, 2));
  const std::size_t target = valid.find("\n\"target\"");
  const std::size_t tensors = valid.find("\n\"tensors\"");
  std::mt19937 random(1);
  int refused = 0;
  constexpr int kTrials = 400;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::size_t from = random() % (valid.size() - (tensors - target) - 8);
    if (from >= target) from += tensors - target;
    const std::size_t start = valid.find_first_of("0123456789", from);
    std::string text = valid;
    text.replace(start, valid.find_first_not_of("0123456789", start) - start, extremes[random() % extremes.size()]);
    try {
      check_plan(parse_plan(text, "plan.json"));
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, kTrials / 2);
}

}  // namespace
}  // namespace hexfit
