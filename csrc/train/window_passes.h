// The temporal branches between their projections and their norm. The grid is a quarter wide.
// `x` holds the four projections side by side, the first three before their norm and ReLU, and
// `windows` is [rows, branch, tap, quarter].
#pragma once

#include "core/blocks.h"
#include "train/pass_call.h"

namespace mpgcn::train {

template <class M>
struct Track {
  using V = typename M::V;
  using Value = typename M::Value;
  static constexpr int kPool = 2, kPlain = 3;  // the last two branches

  const PassCall& p;
  const Row& row;
  const int c;
  const int clip = p.places ? p.places[row.frame] / p.in_frames : row.clip;
  const int now = p.places ? p.places[row.frame] % p.in_frames : row.time;

  // Where this node's row is, at a time of a tensor with that many frames.
  MPGCN_PASS size_t row_at(int time, int frames) const {
    const size_t place = size_t(clip) * frames + time;
    return (p.places ? p.packed_frames[place] : place) * p.grid.nodes + row.node;
  }
  MPGCN_PASS size_t in_quarter(size_t index, int branch) const {
    return (index * 4 + branch) * p.grid.width + c;
  }
  MPGCN_PASS size_t in_window(size_t index, int branch, int tap) const {
    return ((index * kTapBranches + branch) * kTaps + tap) * p.grid.width + c;
  }

  MPGCN_PASS V projected(int branch, int time) const {
    return M::stream(static_cast<const Value*>(p.x) +
                     in_quarter(row_at(time, p.in_frames), branch));
  }

  // From an output's frame to the frame that a tap reads. The max-pool's are those of branch 0.
  MPGCN_PASS int offset(int branch, int tap) const {
    return (tap - (p.present ? 2 : 1)) * (branch + 1) * p.dilation;
  }

  MPGCN_PASS bool is_present(int time) const {
    return time >= 0 && time < p.in_frames &&
           (!p.present || p.present[size_t(clip) * p.in_frames + time] != 0);
  }

  // After the norm and ReLU, and zero outside the clip or while the person is away.
  MPGCN_PASS V hidden(int branch, int time) const {
    if (!is_present(time)) return V{};
    const int normed = 3 * p.grid.width;
    const float* const statistics = p.statistics + branch * p.grid.width + c;
    return M::relu(projected(branch, time) * M::load(statistics + kScale * normed) +
                   M::load(statistics + kShift * normed));
  }
};

// Over the output's frames: fills `windows`, and the last two quarters of `out`.
struct Unfold {
  static constexpr char kName[] = "unfold";
  static constexpr Sums kSums = Sums::kNone;
  static constexpr int kCount = 0;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    using Value = typename M::Value;
    const Track<M> track{p, row, c};
    const int centre = track.now * p.stride;
    MPGCN_UNROLL
    for (int index = 0; index < kTapBranches * kTaps; ++index) {
      const int branch = index / kTaps, tap = index % kTaps;
      M::store(static_cast<Value*>(p.windows) + track.in_window(row.index, branch, tap),
               track.hidden(branch, centre + track.offset(branch, tap)));
    }
    auto peak = track.hidden(track.kPool, centre + track.offset(0, 0));
    MPGCN_UNROLL
    for (int tap = 1; tap < kTaps; ++tap) {
      const auto other = track.hidden(track.kPool, centre + track.offset(0, tap));
      peak = M::where_greater(other, peak, other, peak);
    }
    Value* const out = static_cast<Value*>(p.out);
    M::store(out + track.in_quarter(row.index, track.kPool), peak);
    M::store(out + track.in_quarter(row.index, track.kPlain),
             track.projected(track.kPlain, centre));
  }
};

// Its gradient, over the input's frames: from `windows` and the last two quarters of `grad` to all
// four quarters of `out`. Among equal peaks the earliest gets the gradient, as in torch.
struct Fold {
  static constexpr char kName[] = "fold";
  static constexpr Sums kSums = Sums::kNone;
  static constexpr int kCount = 0;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    using V = typename M::V;
    using Value = typename M::Value;
    const Track<M> track{p, row, c};
    const int shift = p.stride - 1, out_frames = (p.in_frames + shift) >> shift;  // stride 1 or 2
    const auto is_centre = [&](int time) {
      if (p.places) return track.is_present(time);
      return time >= 0 && time < p.in_frames && !(time & shift);
    };
    const auto out_row = [&](int centre) { return track.row_at(centre >> shift, out_frames); };
    const auto grad = [&](int branch, int centre) {
      if (!is_centre(centre)) return V{};
      return M::stream(static_cast<const Value*>(p.grad) +
                       track.in_quarter(out_row(centre), branch));
    };
    Value* const out = static_cast<Value*>(p.out);
    const bool was_read = track.is_present(track.now);
    MPGCN_UNROLL
    for (int branch = 0; branch < kTapBranches; ++branch) {
      V sum = {};
      MPGCN_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const int centre = track.now - track.offset(branch, tap);
        if (!was_read || !is_centre(centre)) continue;
        sum = sum + M::stream(static_cast<const Value*>(p.windows) +
                              track.in_window(out_row(centre), branch, tap));
      }
      M::store(out + track.in_quarter(row.index, branch), sum);
    }

    const V own = track.hidden(track.kPool, track.now);
    const auto if_beats = [&](int offset, V value) {
      const V other = track.hidden(track.kPool, track.now + offset * p.dilation);
      return offset < 0 ? M::where_greater(own, other, value, V{})
                        : M::where_greater(other, own, V{}, value);
    };
    const auto as_tap = [&](int tap) {
      return was_read ? grad(track.kPool, track.now - track.offset(0, tap)) : V{};
    };
    const V before = if_beats(-2, as_tap(2)), after = if_beats(2, as_tap(0));
    const V pooled = if_beats(-1, before + if_beats(1, as_tap(1))) + if_beats(1, after);
    M::store(out + track.in_quarter(row.index, track.kPool), pooled);
    M::store(out + track.in_quarter(row.index, track.kPlain), grad(track.kPlain, track.now));
  }
};

}  // namespace mpgcn::train
