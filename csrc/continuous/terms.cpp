#include "continuous/terms.h"

namespace mpgcn {
namespace {

using Position = TermReader::Position;

// As in mpgcn_fast/model/terms.py.
constexpr float kFurthestPlace = 1.5f, kAccelerationSeconds = 0.25f, kNearestSoftening = 0.01f;
constexpr float kTiny = 1e-12f, kPi = 3.14159265f;

Position position_of(const float* point, int axes) {
  return {{point[0], point[1], axes > 2 ? point[2] : 0}, is_visible(point, axes)};
}

Position operator-(const Position& a, const Position& b) {
  return {{a.at[0] - b.at[0], a.at[1] - b.at[1], a.at[2] - b.at[2]}, a.seen && b.seen};
}

Position operator*(const Position& a, float factor) {
  return {{a.at[0] * factor, a.at[1] * factor, a.at[2] * factor}, a.seen};
}

float squared(const Position& a) {
  return a.at[0] * a.at[0] + a.at[1] * a.at[1] + a.at[2] * a.at[2];
}
float length_of(const Position& a) { return std::sqrt(squared(a) + kTiny); }

class Mean {
 public:
  void add(const Position& point, float weight) {
    for (int axis = 0; axis < kMaxChannels; ++axis) sum_.at[axis] += weight * point.at[axis];
    total_ += weight;
  }
  Position value() const {
    if (!(total_ > kTiny * kTiny)) return {};
    return {{sum_.at[0] / total_, sum_.at[1] / total_, sum_.at[2] / total_}, true};
  }

 private:
  Position sum_{};
  float total_ = 0;
};

void write_compressed(const Position& vector, int axes, float* out) {
  if (!vector.seen) return;
  const float length = length_of(vector), size = std::log(1 + length);
  for (int axis = 0; axis < axes; ++axis) out[axis] = vector.at[axis] * (size / length);
  out[axes] = size;
  out[axes + 1] = 1 / (1 + length);
}

void write_place(const Position& point, const Court& court, int axes, float* out) {
  if (!point.seen) return;
  for (int axis = 0; axis < axes; ++axis) {
    const float share = (point.at[axis] - court.centre[axis]) / court.reach[axis];
    float* next = out + axis;
    *next = std::clamp(share, -kFurthestPlace, kFurthestPlace);
    for (int waves : kPlaceWaves) *(next += axes) = std::cos(kPi * waves * out[axis]);
  }
}

}  // namespace

struct TermReader::Person {
  const SlotFrame (&frames)[3];
  const Scratch& scratch;
  int slot;
  float unit;
  Position neighbour, rival;
};

TermReader::TermReader(const Plan& plan, const CausalNetwork& network)
    : clip_(plan.shape.clip),
      facts_(plan.shape.facts),
      width_(network.term_width),
      rate_(plan.continuous->rate),
      court_(plan.continuous->court) {
  for (int joint = 0; joint < clip_.joints; ++joint) {
    if (plan.parents[joint] >= clip_.joints) damaged("a joint's parent is an object");
    parents_.push_back(plan.parents[joint]);
  }
  for (const CausalBranch& branch : network.branches) {
    int channel = branch.first_channel;
    for (const Term& term : branch.input.terms) {
      terms_.push_back({term, channel});
      channel += term.width;
    }
    const Affine& norm = branch.input.norm;
    scale_.insert(scale_.end(), norm.scale.begin(), norm.scale.end());
    shift_.insert(shift_.end(), norm.shift.begin(), norm.shift.end());
  }
}

Position TermReader::joint_of(const SlotFrame& frame, int slot, int joint) const {
  if (slot >= frame.slots) return {};
  return position_of(frame.poses + (slot * clip_.joints + joint) * clip_.channels, clip_.axes);
}

bool TermReader::is_present(const SlotFrame& frame, int slot) const {
  for (int joint = 0; joint < clip_.joints; ++joint) {
    if (joint_of(frame, slot, joint).seen) return true;
  }
  return false;
}

void TermReader::find_middles(const SlotFrame& frame, Position* middles, Position& crowd) const {
  Mean of_all;
  for (int slot = 0; slot < frame.slots; ++slot) {
    Mean own;
    for (int joint = 0; joint < clip_.joints; ++joint) {
      const Position point = joint_of(frame, slot, joint);
      own.add(point, point.seen);
    }
    middles[slot] = own.value();
    of_all.add(middles[slot], middles[slot].seen);
  }
  crowd = of_all.value();
}

float TermReader::unit_of(const SlotFrame& frame, const Position* middles, int64_t step,
                          BodySizes& sizes) const {
  if (court_) return court_->unit;
  float length = 0, count = 0;
  for (int slot = 0; slot < frame.slots; ++slot) {
    const float least = float(kLeastSpread) * length_of(middles[slot]);
    for (int joint = 0; joint < clip_.joints; ++joint) {
      const Position offset = joint_of(frame, slot, joint) - middles[slot];
      if (offset.seen) length += larger(length_of(offset), least), ++count;
    }
  }
  sizes.lengths[step % BodySizes::kSteps] = length;
  sizes.counts[step % BodySizes::kSteps] = count;
  length = count = 0;
  for (int ago = 1; ago <= BodySizes::kSteps; ++ago) {  // oldest first, wherever the ring stands
    length += sizes.lengths[(step + ago) % BodySizes::kSteps];
    count += sizes.counts[(step + ago) % BodySizes::kSteps];
  }
  return length > 0 ? length / count : 1;
}

void TermReader::find_nearest(Person& person) const {
  const SlotFrame& frame = person.frames[0];
  const Position* const middles = person.scratch.middles[0];
  Mean neighbour, rival;
  for (int other = 0; other < frame.slots; ++other) {
    if (other == person.slot || !middles[other].seen) continue;
    const Position apart = (middles[other] - middles[person.slot]) * (1 / person.unit);
    const float nearness = 1 / (kNearestSoftening + squared(apart));
    const float weight = nearness * nearness * nearness;
    neighbour.add(middles[other], weight);
    if (facts_ && frame.facts[other * facts_] != frame.facts[person.slot * facts_]) {
      rival.add(middles[other], weight);
    }
  }
  person.neighbour = neighbour.value();
  person.rival = rival.value();
}

Position TermReader::point_of(const Person& person, int point, int joint, int ago) const {
  const SlotFrame& frame = person.frames[ago];
  switch (point) {
    case Term::kJoint:
      return joint_of(frame, person.slot, joint);
    case Term::kParent:
      return joint_of(frame, person.slot, parents_[joint]);
    case Term::kMiddle:
      return person.slot < frame.slots ? person.scratch.middles[ago][person.slot] : Position{};
    case Term::kCrowd:
      return person.scratch.crowds[ago];
    case Term::kNeighbour:
      return person.neighbour;
    case Term::kRival:
      return person.rival;
    case Term::kOrigin:
      return {{}, true};
    default:
      return position_of(frame.objects + (point - Term::kFirstObject) * clip_.channels, clip_.axes);
  }
}

// `out` holds zeros, which is what a term is if it touches a missing point.
void TermReader::write(const Person& person, const Term& term, int joint, float* out) const {
  const auto vector = [&](int ago) {
    return point_of(person, term.point, joint, ago) - point_of(person, term.anchor, joint, ago);
  };
  const SlotFrame& frame = person.frames[0];
  const int axes = clip_.axes;
  const float per_unit = 1 / person.unit;
  switch (term.form) {
    case Term::kOffset:
      return write_compressed(vector(0) * per_unit, axes, out);
    case Term::kVelocity:
      return write_compressed((vector(0) - vector(2)) * (rate_ / 2 * per_unit), axes, out);
    case Term::kAcceleration: {
      const Position last = vector(1), change = (vector(0) - last) - (last - vector(2));
      return write_compressed(change * (rate_ * rate_ * kAccelerationSeconds * per_unit), axes,
                              out);
    }
    case Term::kPlace:
      return write_place(point_of(person, term.point, joint, 0), *court_, axes, out);
    case Term::kConfidence: {
      const float* point = frame.poses + (person.slot * clip_.joints + joint) * clip_.channels;
      *out = is_visible(point, axes) ? point[clip_.channels - 1] : 0;
      return;
    }
    default: {
      const int value = frame.facts[person.slot * facts_ + term.point];
      if (value >= 0 && value < term.width) out[value] = 1;
    }
  }
}

void TermReader::read(const SlotFrame (&frames)[3], int64_t step, BodySizes& sizes,
                      float* const* out, Scratch& scratch) const {
  for (int ago = 0; ago < 3; ++ago)
    find_middles(frames[ago], scratch.middles[ago], scratch.crowds[ago]);
  const float unit = unit_of(frames[0], scratch.middles[0], step, sizes);
  for (int slot = 0; slot < frames[0].slots; ++slot) {
    if (!scratch.middles[0][slot].seen) continue;
    Person person{frames, scratch, slot, unit, {}, {}};
    find_nearest(person);
    for (int joint = 0; joint < clip_.joints; ++joint) {
      float* const row = out[slot] + size_t(joint) * width_;
      std::fill_n(row, width_, 0.f);
      for (const PlacedTerm& term : terms_) write(person, term, joint, row + term.channel);
      for (int c = 0; c < width_; ++c) row[c] = row[c] * scale_[c] + shift_[c];
    }
  }
}

}  // namespace mpgcn
