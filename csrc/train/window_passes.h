// The temporal stage between its projections and its norm. The grid is a quarter wide. `x` holds
// the four projections side by side, the first three before their norm and ReLU, and `windows` is
// [rows, convolved quarter, tap, channels].
#pragma once

#include "core/blocks.h"
#include "train/norm.h"

namespace mpgcn::train {

constexpr int kPool = 2, kPlain = 3;  // the last two quarters

// The norm covers the quarters before the plain one.
template <class M>
MPGCN_PASS Norm<M> hidden_norm(const PassCall& p, int branch, int quarter, int c) {
  return {p.norm, (branch * kPlain + quarter) * p.grid.width + c, kPlain * p.grid.columns()};
}

// A row to read, and 1 to count it. Where there is none, it is any row and 0, since a branch before
// each load would leave a GPU only one in flight.
struct Reading {
  size_t index;
  float share;
};

template <class M>
struct Track {
  using V = typename M::V;
  using Value = typename M::Value;

  const PassCall& p;
  const Row& row;
  const int c;
  const int clip = p.places ? p.places[row.frame] / p.in_frames : row.clip;
  const int now = p.places ? p.places[row.frame] % p.in_frames : row.time;

  // This node's row at a time of a tensor with that many frames. If it is not `there`, `otherwise`.
  MPGCN_PASS Reading reading(bool there, int time, int otherwise, int frames) const {
    const int place = clip * frames + (there ? time : otherwise);
    const size_t frame = p.places ? p.packed_frames[place] : place;
    return {(frame * p.grid.nodes + row.node) * p.grid.branches + row.branch, there ? 1.f : 0.f};
  }
  MPGCN_PASS size_t in_quarter(size_t index, int quarter) const {
    return (index * 4 + quarter) * p.grid.width + c;
  }
  MPGCN_PASS size_t in_window(size_t index, int quarter, int tap) const {
    return ((index * kTapBranches + quarter) * kTaps + tap) * p.grid.width + c;
  }

  MPGCN_PASS V projected(size_t index, int quarter) const {
    return M::stream(static_cast<const Value*>(p.x) + in_quarter(index, quarter));
  }

  // From an output's frame to the frame that a tap reads. The max-pool's are those of quarter 0.
  MPGCN_PASS int offset(int quarter, int tap) const {
    return (tap - (p.present ? 2 : 1)) * (quarter + 1) * p.dilation;
  }

  MPGCN_PASS bool is_present(int time) const {
    return time >= 0 && time < p.in_frames &&
           (!p.present || p.present[clip * p.in_frames + time] != 0);
  }

  // After the norm and ReLU, and zero outside the clip or while the person is away.
  MPGCN_PASS V hidden(int quarter, int time) const {
    const Reading from = reading(is_present(time), time, now, p.in_frames);
    const V x = hidden_norm<M>(p, row.branch, quarter, c).normed(projected(from.index, quarter));
    return M::relu(x) * from.share;
  }

  // The output's row that has this input frame at its centre.
  MPGCN_PASS Reading centred_on(int time) const {
    const int shift = p.stride - 1;  // the stride is 1 or 2
    const bool there =
        p.places ? is_present(time) : time >= 0 && time < p.in_frames && !(time & shift);
    return reading(there, time >> shift, now >> shift, (p.in_frames + shift) >> shift);
  }
};

// Over the output's frames: fills `windows`, and the last two quarters of `out`.
struct Unfold : Pass<> {
  static constexpr char kName[] = "unfold";
  static constexpr int kResidentWarps = 16;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V*) {
    using Value = typename M::Value;
    const Track<M> track{p, row, c};
    const int centre = track.now * p.stride;
    MPGCN_UNROLL
    for (int quarter = 0; quarter < kTapBranches; ++quarter) {
      typename M::V taps[kTaps];  // all loaded before any store, which no load may pass
      MPGCN_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        taps[tap] = track.hidden(quarter, centre + track.offset(quarter, tap));
      }
      MPGCN_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        M::store(static_cast<Value*>(p.windows) + track.in_window(row.index, quarter, tap),
                 taps[tap]);
      }
    }
    const auto plain =
        track.projected(track.reading(true, centre, centre, p.in_frames).index, kPlain);
    auto peak = track.hidden(kPool, centre + track.offset(0, 0));
    MPGCN_UNROLL
    for (int tap = 1; tap < kTaps; ++tap) {
      const auto other = track.hidden(kPool, centre + track.offset(0, tap));
      peak = M::where_greater(other, peak, other, peak);
    }
    Value* const out = static_cast<Value*>(p.out);
    M::store(out + track.in_quarter(row.index, kPool), peak);
    M::store(out + track.in_quarter(row.index, kPlain), plain);
  }
};

// Its gradient, over the input's frames: from `windows` and the last two quarters of `grad`, back
// through the ReLU, to all four quarters of `out`. It also gives the norm its gradients and pulls.
// Among equal peaks the earliest gets the gradient, as in torch.
struct Fold : Pass<Sums::kTotal, 2 * kPlain> {
  static constexpr char kName[] = "fold";
  static constexpr int kResidentWarps = 12;

  template <class M>
  static MPGCN_PASS void run(const PassCall& p, const Row& row, int c, typename M::V* sums) {
    using V = typename M::V;
    using Value = typename M::Value;
    const Track<M> track{p, row, c};
    Value* const out = static_cast<Value*>(p.out);
    const float was_read = track.is_present(track.now) ? 1.f : 0.f;
    const auto through_relu = [&](int quarter, V grad) {
      const Norm<M> norm = hidden_norm<M>(p, row.branch, quarter, c);
      const V x = track.projected(row.index, quarter);
      grad = M::where_greater(norm.normed(x), V{}, grad * was_read, V{});
      sums[2 * quarter] = sums[2 * quarter] + grad;
      sums[2 * quarter + 1] = sums[2 * quarter + 1] + grad * norm.centred(x);
      M::store(out + track.in_quarter(row.index, quarter), grad);
    };
    MPGCN_UNROLL
    for (int quarter = 0; quarter < kTapBranches; ++quarter) {
      V sum = {};
      MPGCN_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const Reading from = track.centred_on(track.now - track.offset(quarter, tap));
        const size_t at = track.in_window(from.index, quarter, tap);
        sum = sum + M::stream(static_cast<const Value*>(p.windows) + at) * from.share;
      }
      through_relu(quarter, sum);
    }

    const auto grad = [&](int quarter, int centre) {
      const Reading from = track.centred_on(centre);
      const size_t at = track.in_quarter(from.index, quarter);
      return M::stream(static_cast<const Value*>(p.grad) + at) * from.share;
    };
    const V own = track.hidden(kPool, track.now);
    const auto if_beats = [&](int offset, V value) {
      const V other = track.hidden(kPool, track.now + offset * p.dilation);
      return offset < 0 ? M::where_greater(own, other, value, V{})
                        : M::where_greater(other, own, V{}, value);
    };
    const auto as_tap = [&](int tap) { return grad(kPool, track.now - track.offset(0, tap)); };
    const V before = if_beats(-2, as_tap(2)), after = if_beats(2, as_tap(0));
    through_relu(kPool, if_beats(-1, before + if_beats(1, as_tap(1))) + if_beats(1, after));
    M::store(out + track.in_quarter(row.index, kPlain), grad(kPlain, track.now));
  }

  template <class M>
  static MPGCN_PASS void finish(const PassCall& p, int branch, int c, const typename M::V* totals) {
    MPGCN_UNROLL
    for (int quarter = 0; quarter < kPlain; ++quarter) {
      hidden_norm<M>(p, branch, quarter, c)
          .set_grads(p, totals[2 * quarter], totals[2 * quarter + 1]);
    }
  }
};

}  // namespace mpgcn::train
