#include "clips/familiarity.h"

#include "clips/fit.h"

namespace mpgcn {
namespace {

// Traits are compared by their ratios, and differences smaller than these mean nothing.
constexpr Traits kNegligible = {0.005f, 0.01f, 0.25f, 0.01f};
// The margin, as a ratio. The ranges of a few clips are too narrow, so it is generous.
constexpr Traits kMargins = {2, 1.5f, 1.5f, 1.15f};

}  // namespace

Traits traits_of(const float* poses, const ClipShape& clip) {
  const size_t pose = size_t(clip.joints) * clip.channels, frame = clip.people * pose;
  const double spread = 1 / spread_sums(poses, clip).inverse_spread();
  double people = 0, sizes = 0, joints = 0, confidences = 0, steps = 0, distance = 0;
  for (size_t at = 0; at < clip.pose_values(); at += pose) {
    const Extent extent = extent_of(poses + at, clip);
    if (extent.seen == 0) continue;
    ++people, sizes += extent.size, joints += extent.seen, confidences += extent.confidence;
    if (at < frame) continue;
    for (const float* now = poses + at; now != poses + at + pose; now += clip.channels) {
      const float* const before = now - frame;
      if (!is_visible(now, clip.axes) || !is_visible(before, clip.axes)) continue;
      ++steps, distance += std::hypot(now[0] - before[0], now[1] - before[1]);
    }
  }
  if (people == 0) return {};
  const double size = clip.joints > 1 ? sizes / people : spread;  // a point has none
  return {float(distance / larger(steps, 1.) / size), float(size / spread),
          float(people / clip.frames), float(confidences / joints)};
}

Traits Familiar::trusts(const Traits& traits) const {
  Traits each;
  for (int trait = 0; trait < kTraits; ++trait) {
    const float small = kNegligible[trait], value = traits[trait] + small;
    const float beyond = larger((low[trait] + small) / value, value / (high[trait] + small));
    each[trait] = std::clamp(2 - std::log(beyond) / std::log(kMargins[trait]), 0.f, 1.f);
  }
  return each;
}

float Familiar::trust(const float* poses, const ClipShape& clip) const {
  const Traits each = trusts(traits_of(poses, clip));
  return *std::min_element(each.begin(), each.end());
}

}  // namespace mpgcn
