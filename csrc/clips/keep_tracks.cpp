// Our reassignment. It takes out the camera's motion, joins a track that ends to one that starts
// where it was heading, and then gives each slot the most valuable run of whole tracks that is
// left. Distances are in body sizes, so the resolution does not matter.
#include <algorithm>
#include <utility>

#include "clips/reassign.h"

namespace mpgcn {
namespace {

constexpr int kLeastWitnesses = 5;   // tracks that must agree on the camera's motion
constexpr int kGaps[] = {1, 4, 30};  // in frames; near joins are settled before far ones
constexpr int kGapPerFrameSeen = 2;
constexpr int kMostCoastingFrames = 4;  // for which a velocity is trusted
constexpr float kReach = 0.6f, kReachPerFrame = 0.05f;
constexpr double kActiveScatter = 0.25, kActivityWorth = 0.25;
constexpr int kLeastFramesToBeStill = 5;

struct Track {
  const Detection *first = nullptr, *last = nullptr;
  float dx = 0, dy = 0;  // a frame, at its end
  int next = -1, previous = -1;
  int seen = 0;  // frames
};

// Tracks joined end to start.
struct Chain {
  int first_frame = 0, last_frame = 0, slot = -1;
  double count = 0, scores = 0;
  Scatter centres;

  // Players are seen better than spectators and move more. The square keeps a long run of a poor
  // track from outweighing a good one, and the last factor discounts scraps.
  double worth(double usual_size, double stillness) const {
    const double scatter = centres.size() / usual_size;
    const double activity = std::tanh(scatter / kActiveScatter);
    const double stirs = stirring(scatter, stillness / usual_size);
    const double merit = (larger(scores / count, 1e-3) + kActivityWorth * activity) * (1 + stirs);
    return merit * merit * count * count / (count + 1);
  }
};

void remove_camera_motion(Detections& detections) {
  std::vector<const Detection*> latest(detections.tracks);
  std::vector<float> xs, ys;
  float camera_x = 0, camera_y = 0;
  for (int frame = 0; frame < detections.frames(); ++frame) {
    Detection* const begin = detections.all.data() + detections.starts[frame];
    Detection* const end = detections.all.data() + detections.starts[frame + 1];
    xs.clear(), ys.clear();
    for (Detection* d = begin; d != end; ++d) {
      const Detection* const before = std::exchange(latest[d->track], d);
      if (!before || before->frame != frame - 1) continue;
      xs.push_back(d->x - before->x), ys.push_back(d->y - before->y);
    }
    if (xs.size() >= kLeastWitnesses) camera_x = median(xs), camera_y = median(ys);
    for (Detection* d = begin; d != end; ++d) d->x -= camera_x, d->y -= camera_y;
  }
}

// In the order of their first frames.
std::vector<Track> list_tracks(const Detections& detections) {
  std::vector<Track> tracks(detections.tracks);
  for (const Detection& d : detections.all) {
    Track& track = tracks[d.track];
    if (track.last) {
      const float frames = float(d.frame - track.last->frame);
      track.dx = (track.dx + (d.x - track.last->x) / frames) / 2;
      track.dy = (track.dy + (d.y - track.last->y) / frames) / 2;
    }
    track.last = &d;
    ++track.seen;
    if (!track.first) track.first = &d;
  }
  return tracks;
}

// Under 1 if `start` may be the same person as the track that `ended`.
float join_cost(const Track& ended, const Detection& start) {
  const Detection& end = *ended.last;
  const int gap = start.frame - end.frame;
  const float coast = float(smaller(gap, kMostCoastingFrames));
  const float x = end.x + ended.dx * coast - start.x, y = end.y + ended.dy * coast - start.y;
  const float size = larger(end.size, start.size);
  return std::sqrt(x * x + y * y) / (size * (kReach + kReachPerFrame * gap)) +
         std::fabs(end.size - start.size) / size;
}

void join(std::vector<Track>& tracks, int most_gap) {
  struct Join {
    float cost;
    int from, to;
  };
  std::vector<int> open;  // tracks that continue none
  for (int index = 0; index < int(tracks.size()); ++index) {
    if (tracks[index].previous < 0) open.push_back(index);
  }
  std::vector<Join> joins;
  for (int from = 0; from < int(tracks.size()); ++from) {
    if (tracks[from].next >= 0) continue;
    const int end = tracks[from].last->frame;
    auto to = std::partition_point(open.begin(), open.end(),
                                   [&](int index) { return tracks[index].first->frame <= end; });
    for (; to != open.end() && tracks[*to].first->frame <= end + most_gap; ++to) {
      // A slot stays empty through a gap, which a scrap is not worth.
      const int gap = tracks[*to].first->frame - end;
      if (gap > 1 + kGapPerFrameSeen * smaller(tracks[from].seen, tracks[*to].seen)) continue;
      const float cost = join_cost(tracks[from], *tracks[*to].first);
      if (cost < 1) joins.push_back({cost, from, *to});
    }
  }
  std::stable_sort(joins.begin(), joins.end(),
                   [](const Join& a, const Join& b) { return a.cost < b.cost; });
  for (const auto& [cost, from, to] : joins) {
    if (tracks[from].next >= 0 || tracks[to].previous >= 0) continue;
    tracks[from].next = to;
    tracks[to].previous = from;
  }
}

// The scatter of the stillest, which is the detector's jitter if anybody is a spectator.
double stillness_of(const std::vector<Chain>& chains) {
  double least = INFINITY;
  for (const Chain& chain : chains) {
    if (chain.count >= kLeastFramesToBeStill) least = smaller(least, chain.centres.size());
  }
  return least;
}

// Weighted interval scheduling, one slot after another.
void fill_slots(std::vector<Chain>& chains, int frames, int slots, double usual_size) {
  std::vector<std::pair<Chain*, double>> waiting;
  const double stillness = stillness_of(chains);
  for (Chain& chain : chains) waiting.push_back({&chain, chain.worth(usual_size, stillness)});
  std::stable_sort(waiting.begin(), waiting.end(), [](const auto& a, const auto& b) {
    return a.first->last_frame < b.first->last_frame;
  });
  std::vector<double> best(frames + 1);  // the most that the frames before each can be worth
  std::vector<Chain*> ending(frames + 1);
  for (int slot = 0; slot < slots; ++slot) {
    auto next = waiting.begin();
    for (int end = 1; end <= frames; ++end) {
      best[end] = best[end - 1], ending[end] = nullptr;
      for (; next != waiting.end() && next->first->last_frame < end; ++next) {
        const double total = best[next->first->first_frame] + next->second;
        if (next->first->slot < 0 && total > best[end])
          best[end] = total, ending[end] = next->first;
      }
    }
    for (int end = frames; end > 0; end = ending[end] ? ending[end]->first_frame : end - 1) {
      if (ending[end]) ending[end]->slot = slot;
    }
  }
}

}  // namespace

Occupants keep_tracks(Detections detections, int slots) {
  remove_camera_motion(detections);
  std::vector<Track> tracks = list_tracks(detections);
  for (int gap : kGaps) join(tracks, gap);

  std::vector<int> chain_of;
  int count = 0;
  for (const Track& track : tracks) {
    chain_of.push_back(track.previous < 0 ? count++ : chain_of[track.previous]);
  }
  std::vector<Chain> chains(count);
  double usual_size = 0;
  for (const Detection& d : detections.all) {
    Chain& chain = chains[chain_of[d.track]];
    if (chain.count++ == 0) chain.first_frame = d.frame;
    chain.last_frame = d.frame;
    chain.scores += d.score;
    usual_size += d.size / detections.all.size();
    chain.centres.add(d.x, d.y);
  }
  fill_slots(chains, detections.frames(), slots, usual_size);

  Occupants occupants(size_t(detections.frames()) * slots, -1);
  for (const Detection& d : detections.all) {
    const int slot = chains[chain_of[d.track]].slot;
    if (slot >= 0) occupants[size_t(d.frame) * slots + slot] = d.row;
  }
  return occupants;
}

}  // namespace mpgcn
