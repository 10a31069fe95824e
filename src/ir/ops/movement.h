// The family of operators that only move data.
#pragma once

#include "ir/ops/primitive.h"

namespace hexfit::ops {

class Movement : public Primitive {
 public:
  bool only_moves_data() const override { return true; }
  Work work(const Slice& slice) const final { return vector_work(VectorClass::kRearrange, slice.out.elements()); }

 protected:
  using Primitive::Primitive;
};

}  // namespace hexfit::ops
