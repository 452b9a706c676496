#include "clips/reassign.h"

#include <algorithm>
#include <numeric>

namespace mpgcn {
namespace {

constexpr double kRemotenessCost = 0.05;  // small, so that it decides only between equals

struct Candidate {
  double score;
  const Detection* detection;
};

void keep_best(std::vector<Candidate>& candidates, int slots) {
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.score > b.score; });
  candidates.resize(std::min(candidates.size(), size_t(slots)));
}

// Calls place(the frame's candidates, its slots) for each frame.
template <class Place>
Occupants frame_by_frame(const Detections& detections, int slots, const Place& place) {
  Occupants occupants(size_t(detections.frames()) * slots, -1);
  std::vector<Candidate> candidates;
  for (int frame = 0; frame < detections.frames(); ++frame) {
    candidates.clear();
    for (size_t at = detections.starts[frame]; at < detections.starts[frame + 1]; ++at) {
      candidates.push_back({detections.all[at].score, &detections.all[at]});
    }
    place(candidates, &occupants[size_t(frame) * slots]);
  }
  return occupants;
}

Occupants by_confidence(const Detections& detections, int slots) {
  return frame_by_frame(detections, slots, [&](std::vector<Candidate>& kept, int32_t* slot) {
    keep_best(kept, slots);
    for (const Candidate& candidate : kept) *slot++ = candidate.detection->row;
  });
}

// Section 3.4 of the MP-GCN paper.
Occupants as_in_paper(const Detections& detections, int slots) {
  std::vector<Scatter> centres(detections.tracks);
  for (const Detection& d : detections.all) centres[d.track].add(d.x, d.y);
  std::vector<double> activeness;
  for (const Scatter& scatter : centres) activeness.push_back(scatter.size());

  return frame_by_frame(detections, slots, [&](std::vector<Candidate>& kept, int32_t* row_in) {
    double most = 0, total = 0;  // in pixels, the softmax overflows unless it is shifted
    for (const Candidate& c : kept) most = std::max(most, activeness[c.detection->track]);
    const auto odds = [&](const Candidate& c) {
      return std::exp(activeness[c.detection->track] - most);
    };
    for (const Candidate& c : kept) total += odds(c);
    for (Candidate& c : kept) c.score += odds(c) / total;
    keep_best(kept, slots);
    std::stable_sort(kept.begin(), kept.end(), [](const Candidate& a, const Candidate& b) {
      return unsigned(a.detection->id) < unsigned(b.detection->id);  // those with no id last
    });
    for (Candidate& c : kept) {
      if (c.detection->id < 0) continue;
      int32_t& own = row_in[(int64_t(c.detection->id) + slots - 1) % slots];
      if (own < 0) own = c.detection->row, c.detection = nullptr;
    }
    for (const Candidate& c : kept) {
      if (c.detection) *std::find(row_in, row_in + slots, -1) = c.detection->row;
    }
  });
}

// For each row, a factor that is larger for those who move more than the stillest, and for those
// who stand nearer the middle of the others.
std::vector<double> involvement(Span<FrameView> frames, const Detections& detections, int people,
                                const ClipShape& clip) {
  struct Person {
    double frames = 0, x = 0, y = 0, size = 0, scatter = 0;
    std::vector<Scatter> joints;
  };
  std::vector<Person> persons(people);
  for (const Detection& d : detections.all) {
    Person& person = persons[d.row];
    ++person.frames, person.x += d.x, person.y += d.y, person.size += d.size;
    person.joints.resize(clip.joints);
    const float* point = frames[d.frame].poses + d.row * clip.joints * clip.channels;
    for (Scatter& joint : person.joints) {
      if (is_visible(point, clip.axes)) joint.add(point[0], point[1]);
      point += clip.channels;
    }
  }
  Scatter places;
  double middle_x = 0, middle_y = 0, present = 0, stillness = INFINITY;
  for (Person& person : persons) {
    if (person.frames == 0) continue;
    person.x /= person.frames, person.y /= person.frames;
    for (const Scatter& joint : person.joints) person.scatter += joint.size() / clip.joints;
    stillness = smaller(stillness, person.scatter);
    places.add(person.x, person.y);
    middle_x += person.x, middle_y += person.y, ++present;
  }
  std::vector<double> factors;
  for (const Person& person : persons) {
    const double away = std::hypot(person.x - middle_x / present, person.y - middle_y / present);
    const double size = person.size / person.frames;
    factors.push_back(person.frames == 0
                          ? 0
                          : (1 + stirring(person.scatter / size, stillness / size)) /
                                (1 + kRemotenessCost * away / (places.size() + size)));
  }
  return factors;
}

// Rows are people already. If they are too many, those seen best stay, in the order given.
Occupants as_given(Span<FrameView> frames, const Fitting& fitting) {
  const ClipShape& clip = fitting.clip;
  int people = 0;
  for (const FrameView& frame : frames) people = std::max(people, frame.people);
  std::vector<int> rows(people);
  std::iota(rows.begin(), rows.end(), 0);
  if (people > clip.people) {
    // Between equals, such as boxes, whoever looks larger is nearer and more likely a player.
    std::vector<std::pair<double, double>> seen(people);
    const Detections detections(frames, clip);
    const std::vector<double> factors = fitting.mends
                                            ? involvement(frames, detections, people, clip)
                                            : std::vector<double>(people, 1);
    for (const Detection& d : detections.all) {
      seen[d.row].first += d.score * factors[d.row];
      seen[d.row].second += d.size;
    }
    std::stable_sort(rows.begin(), rows.end(), [&](int a, int b) { return seen[a] > seen[b]; });
    rows.resize(clip.people);
    std::sort(rows.begin(), rows.end());
  }
  Occupants occupants(frames.size * clip.people, -1);
  for (size_t frame = 0; frame < frames.size; ++frame) {
    for (size_t slot = 0; slot < rows.size(); ++slot) {
      if (rows[slot] < frames[frame].people) occupants[frame * clip.people + slot] = rows[slot];
    }
  }
  return occupants;
}

}  // namespace

Occupants reassign(Span<FrameView> frames, const Fitting& fitting) {
  const auto has_tracks = [](const FrameView& frame) { return frame.tracks && frame.people > 0; };
  if (std::none_of(frames.begin(), frames.end(), has_tracks)) return as_given(frames, fitting);
  Detections detections(frames, fitting.clip);
  const int slots = fitting.clip.people;
  if (fitting.reassignment == kAsInPaper) return as_in_paper(detections, slots);
  if (fitting.reassignment == kByConfidence) return by_confidence(detections, slots);
  return keep_tracks(std::move(detections), slots);
}

}  // namespace mpgcn
