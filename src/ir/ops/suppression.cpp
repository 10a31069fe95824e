// Non-maximum suppression, for a result whose length is given.
#include <algorithm>
#include <array>
#include <bit>
#include <limits>

#include "ir/ops/primitive.h"
#include "ir/ops/registry.h"

namespace hexfit::ops {
namespace {

/// The least and greatest coordinate on each of two axes.
struct Rectangle {
  std::array<double, 2> lo{};
  std::array<double, 2> hi{};
  [[nodiscard]] double area() const { return std::max(hi[0] - lo[0], 0.0) * std::max(hi[1] - lo[1], 0.0); }
};

double overlap(const Rectangle& a, const Rectangle& b) {
  const Rectangle both{{std::max(a.lo[0], b.lo[0]), std::max(a.lo[1], b.lo[1])},
                       {std::min(a.hi[0], b.hi[0]), std::min(a.hi[1], b.hi[1])}};
  return both.area() > 0 ? both.area() / (a.area() + b.area() - both.area()) : 0;
}

class Suppression final : public Primitive {
 public:
  explicit Suppression(Definition definition)
      : Primitive(std::move(definition), 2, 2), per_class_(bounded("per_class", 0, 0)) {
    require(input(1).size() == 3 && input(0) == Dims{input(1)[0], input(1)[2], 4}, "its boxes and scores do not agree");
    set_domain({bounded("count", 0, 0), 3});
    require_countable(input(1).product(), per_class_ + 1);
  }

  Box footprint(int index, const Slice&) const override { return Box::whole(input(index)); }
  bool splittable(int) const override { return false; }
  AxisRoles roles(std::span<const AxisRoles>) const override { return {}; }

  /// The scores are sorted, and each box that is kept is compared with all of its class.
  Work work(const Slice&) const override {
    constexpr int kStepsOfAnOverlap = 12;
    const std::int64_t boxes = input(1)[2];
    Work work =
        vector_work(VectorClass::kReduction, input(1).product() * std::bit_width(static_cast<std::uint64_t>(boxes)));
    work.serial_steps = std::min(shape()[0], input(1).product());
    work[VectorClass::kSimple] =
        std::min(shape()[0], input(1)[0] * input(1)[1] * per_class_) * boxes * kStepsOfAnOverlap;
    return work;
  }

  void compute(std::span<const Patch> inputs, const Slice&, std::span<double>, Patch& out) const override {
    std::vector<double> rows;
    for_each_point(Box::whole(input(1).sub(0, 2)), [&](const Dims& at) {
      for (const std::int64_t box : kept(inputs, at[0], at[1])) {
        for (const std::int64_t value : {at[0], at[1], box}) rows.push_back(static_cast<double>(value));
      }
    });
    rows.resize(shape().product());
    out.values = std::move(rows);
  }

 private:
  [[nodiscard]] Rectangle rectangle(const Patch& boxes, std::int64_t image, std::int64_t box) const {
    Rectangle result;
    for (const int axis : {0, 1}) {
      const double first = boxes.at({image, box, axis});
      const double second = boxes.at({image, box, axis + 2});
      const bool centred = flag("center_point_box");
      result.lo[axis] = centred ? first - second / 2 : std::min(first, second);
      result.hi[axis] = centred ? first + second / 2 : std::max(first, second);
    }
    return result;
  }

  [[nodiscard]] std::vector<std::int64_t> kept(std::span<const Patch> inputs, std::int64_t image,
                                               std::int64_t label) const {
    const auto score = [&](std::int64_t box) { return inputs[1].at({image, label, box}); };
    const double least_score = attributes().real("score_threshold", std::numeric_limits<double>::lowest());
    const double most_overlap = attributes().real("iou_threshold", 0);
    std::vector<std::int64_t> order;
    for (std::int64_t box = 0; box < input(1)[2]; ++box) {
      if (score(box) > least_score) order.push_back(box);
    }
    std::ranges::stable_sort(order, [&](std::int64_t a, std::int64_t b) { return score(a) > score(b); });
    std::vector<std::int64_t> result;
    for (std::size_t i = 0; i < order.size() && std::ssize(result) < per_class_; ++i) {
      const Rectangle next = rectangle(inputs[0], image, order[i]);
      const auto hides = [&](std::int64_t box) {
        return overlap(rectangle(inputs[0], image, box), next) > most_overlap;
      };
      if (std::ranges::none_of(result, hides)) result.push_back(order[i]);
    }
    return result;
  }

  std::int64_t per_class_;
};

}  // namespace

OperatorPtr make_suppression(Operator::Definition definition) { return make<Suppression>(std::move(definition)); }

}  // namespace hexfit::ops
