#include "engine/assimilation/interpolator.h"

#include <algorithm>

#include "engine/assimilation/observation_kernels.h"
#include "engine/tiles/kernel_task.h"

namespace spillway::assimilation {
namespace {

int32_t tap_count(const Field& field) { return 1 << field.interpolated_axes.size(); }

/// Sets `index` to one of the grid points round an observation, and returns its weight.
double find_tap(const Field& field, const Observation& observation, int32_t tap, Shape& index) {
  double weight = 1;
  for (size_t own = 0; own < field.interpolated_axes.size(); ++own) {
    const size_t axis = field.interpolated_axes[own];
    const double below = std::floor(observation.position[own]);
    const int above = tap >> own & 1;
    index[axis] = (static_cast<int64_t>(below) + above) % field.shape[axis];
    weight *= above == 1 ? observation.position[own] - below : 1 - (observation.position[own] - below);
  }
  return weight;
}

/// One row of `Interpolate::taps`, after its first number. Grid points outside the box have no weight.
void write_taps(const Field& field, const Observation& observation, const Box& box, Shape& index, double* out) {
  for (int32_t tap = 0; tap < tap_count(field); ++tap, out += 2) {
    const double weight = find_tap(field, observation, tap, index);
    int64_t place = 0;
    bool is_inside = true;
    for (size_t axis = 1; axis < box.size(); ++axis) {
      is_inside = is_inside && index[axis] >= box[axis].first && index[axis] < box[axis].end();
      place = place * box[axis].count + index[axis] - box[axis].first;
    }
    out[0] = is_inside ? static_cast<double>(place) : 0;
    out[1] = is_inside ? weight : 0;
  }
}

}  // namespace

Interpolator::Interpolator(const Network& network, tiles::Tiling blocks, const Field& field, size_t number, Shape cell)
    : network_(network),
      blocks_(blocks),
      field_(field),
      cell_(std::move(cell)),
      cells_(cells_under(whole_box(field.shape), cell_)),
      contacts_(std::make_shared<std::vector<Contact>>()) {
  Shape index(field.shape.size());
  for (int64_t one = 0; one < network.size(); ++one) {
    const int64_t earlier = std::ssize(*contacts_);
    for (int32_t tap = 0; network[one].field == number && tap < tap_count(field); ++tap) {
      if (find_tap(field, network[one], tap, index) <= 0) continue;
      const Contact contact{number_of(index), one};
      if (std::find(contacts_->begin() + earlier, contacts_->end(), contact) == contacts_->end())
        contacts_->push_back(contact);
    }
  }
  std::ranges::sort(*contacts_);
}

int64_t Interpolator::number_of(const Shape& index) const {
  int64_t number = 0;
  for (size_t axis = 1; axis < index.size(); ++axis) number = number * cells_[axis].count + index[axis] / cell_[axis];
  return number;
}

void Interpolator::for_each_observed_box(schedule::TaskQueue& queue,
                                         const std::function<void(const Box&)>& body) const {
  std::vector<int64_t> boxes;
  for (const Contact& contact : *contacts_) {
    if (boxes.empty() || boxes.back() != contact.box) boxes.push_back(contact.box);
  }
  queue.repeat(std::ssize(boxes), [&](int64_t turn) {
    queue.on_rank(turn, [&] { body(overlap_of(whole_box(field_.shape), cell_number(cells_, cell_, boxes[turn]))); });
  });
}

void Interpolator::add(const expression::Piece& piece, const Sums& sums) const {
  const Box& box = piece.box();
  Shape corner;
  for (const Range range : box) corner.push_back(range.first);
  const int64_t number = number_of(corner);
  const int64_t width = 1 + 2 * tap_count(field_);
  auto first = std::ranges::lower_bound(*contacts_, Contact{number, 0});
  while (first != contacts_->end() && first->box == number) {
    const int64_t block = first->observation / blocks_.edge;
    const std::span own(first, std::lower_bound(first, contacts_->end(), Contact{number, blocks_[block].end()}));
    const auto fill = [&network = network_, &field = field_, kept = contacts_, own, box, width,
                       first_row = blocks_[block].first](Bytes out) {
      auto* row = reinterpret_cast<double*>(out.data());
      Shape index(box.size());
      for (const Contact& contact : own) {
        row[0] = static_cast<double>(contact.observation - first_row);
        write_taps(field, network[contact.observation], box, index, row + 1);
        row += width;
      }
    };
    const schedule::Tile taps(piece.queue(), own.size() * width * sizeof(double), fill);
    const auto submit = [&]<class Real>(Real) {
      tiles::submit_kernel<Interpolate<Real>>(piece.queue(), {std::ssize(own), box[0].count}, tap_count(field_),
                                              taps.read<double>(width),
                                              piece.read<Real>(piece.elements() / box[0].count), sums(block));
    };
    piece.type() == ElementType::f32 ? submit(float{}) : submit(double{});
    first += std::ssize(own);
  }
}

}  // namespace spillway::assimilation
