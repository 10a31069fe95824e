// Local response normalisation: each element is divided by a power of the energy of its neighbouring channels.
#include <cmath>

#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"

namespace hexfit::ops {
namespace {

class LocalResponse final : public Primitive {
 public:
  explicit LocalResponse(Definition definition)
      : Primitive(std::move(definition), 1, 1),
        size_(bounded("size", 1, 1)),
        alpha_(attributes().real("alpha", 1) / static_cast<double>(size_)),
        beta_(attributes().real("beta", 1)),
        bias_(attributes().real("bias", 1)) {
    require(input(0).size() >= 2, "its input has no channels");
    set_domain(input(0));
    require_countable(shape().product(), size_);
  }

  Box footprint(int, const Slice& slice) const override {
    return with_range(slice.out, 1, first_neighbour(slice.out.lo[1]), end_of_neighbours(slice.out.hi[1] - 1));
  }

  Work work(const Slice& slice) const override {
    Work work = vector_work(VectorClass::kReduction, slice.out.elements() * size_);
    work[VectorClass::kSimple] = 3 * slice.out.elements();
    work[VectorClass::kTranscendental] = slice.out.elements();
    return work;
  }

  void compute(std::span<const Patch> inputs, const Slice& slice, std::span<double>, Patch& out) const override {
    double* to = out.values.data();
    for_each_point(slice.out, [&](const Dims& at) {
      double energy = 0;
      Dims other = at;
      for (other[1] = first_neighbour(at[1]); other[1] < end_of_neighbours(at[1]); ++other[1]) {
        const double x = inputs[0].at(other);
        energy += x * x;
      }
      *to++ = inputs[0].at(at) / std::pow(bias_ + alpha_ * energy, beta_);
    });
  }

 private:
  [[nodiscard]] std::int64_t first_neighbour(std::int64_t channel) const {
    return std::max<std::int64_t>(0, channel - (size_ - 1) / 2);
  }
  [[nodiscard]] std::int64_t end_of_neighbours(std::int64_t channel) const {
    return std::min(shape()[1], channel + size_ / 2 + 1);
  }

  std::int64_t size_;
  double alpha_;
  double beta_;
  double bias_;
};

}  // namespace

OperatorPtr make_local_response(Operator::Definition definition) { return make<LocalResponse>(std::move(definition)); }

}  // namespace hexfit::ops
