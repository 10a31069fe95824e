// The masks in the scores of a softmax, in a form that a quantiser can find scales for.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include "rewrite/network/editor.h"

namespace hexfit::rewrite {

/// For one pass. Layers share a mask, so each is rebuilt once.
class MaskLimiter {
 public:
  /// With `float_input`, a mask that is an input is limited by a step that a quantiser leaves in float.
  explicit MaskLimiter(bool float_input) : float_input_(float_input) {}

  /// `scores`, in which each mask adds `fill` to what it hides. They themselves, if they hold no other mask.
  [[nodiscard]] Value limited(Editor& edit, Value scores, double fill) { return walk(edit, scores, fill).value; }

  /// The float inputs that were taken to hold only zeros and ones.
  [[nodiscard]] const std::set<std::string>& flag_inputs() const { return flag_inputs_; }

 private:
  struct Step {
    Value value = nullptr;
    int masks = 0;  ///< How many fills may add up in it.
    bool has_scores = false;
  };

  Step walk(Editor& edit, Value value, double fill);
  Step rebuild(Editor& edit, Value value, double fill);
  Step from_where(Editor& edit, Value where, int hidden, double fill);
  Step from_flags(Editor& edit, Value product, Value flags, double fill);
  Step beside_scores(Editor& edit, const Step& mask, double fill);
  Value from_input(Editor& edit, Value mask, double fill);

  bool float_input_;
  std::map<std::pair<Value, double>, Step> steps_;
  std::map<std::pair<Value, double>, Step> addends_;
  std::set<std::string> flag_inputs_;
};

}  // namespace hexfit::rewrite
