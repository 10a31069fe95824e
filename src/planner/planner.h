// From a simplified model to a checked plan. planner.cpp is the pipeline.
#pragma once

#include "ir/model.h"
#include "passes/precision.h"
#include "plan/plan.h"
#include "planner/search.h"

namespace hexfit {

/// `model` has been through `simplify` and `choose_precision`.
[[nodiscard]] Planned<Plan> make_plan(const Model& model, const Machine& machine, const PrecisionOptions& precision,
                                      const Policy& policy);

/// The stages up to a simulated eviction: a quick test of whether a plan would spill.
[[nodiscard]] Planned<Candidate> best_candidate(const Kernels& kernels, const Machine& machine, const Policy& policy);

/// The rest of the stages. `kernels` are the model's.
[[nodiscard]] Plan finish_plan(const Model& model, const Kernels& kernels, Candidate candidate, const Machine& machine,
                               const Policy& policy);

}  // namespace hexfit
