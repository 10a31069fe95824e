// Our search looks for the least traffic, on our own graph. Now and then that ends in a plan which is slower than the
// forecast's, or moves more. Then the model is planned again under other policies, until the forecast is outdone.
#pragma once

#include "app/answer/answer.h"

namespace hexfit {

/// May replace the answer's plan and its estimate. It has its deployment.
void outdo_forecast(Answer& answer, const Model& imported);

}  // namespace hexfit
