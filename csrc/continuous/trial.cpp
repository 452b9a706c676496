#include "continuous/trial.h"

namespace mpgcn {
namespace {

constexpr int kPeople = 3, kChunks[] = {7, 1, 1}, kStepAway = 3;
constexpr Court kPicture{{640, 360, 100}, {640, 360, 100}, 60};
constexpr float kGoldenAngle = 2.39996f;  // its multiples never bunch

// Each thing circles a place of its own, at about one unit a second.
void add_point(std::vector<float>& to, const Plan& plan, int thing, int joint, int frame) {
  const ClipShape& clip = plan.shape.clip;
  const Court court = plan.continuous->court.value_or(kPicture);
  const float seconds = frame / plan.continuous->rate;
  for (int axis = 0; axis < clip.axes; ++axis) {
    const float own = kGoldenAngle * (1 + thing * kMaxChannels + axis);
    const float limb = 0.5f * std::sin(own + kGoldenAngle * joint * (axis + 1));
    const float place = court.centre[axis] + 0.3f * court.reach[axis] * std::cos(own);
    to.push_back(place + court.unit * (limb + std::sin(own + seconds)));
  }
  if (clip.channels > clip.axes) to.push_back(0.8f);
}

double error_of(const std::vector<float>& found, const std::vector<float>& wanted) {
  double error = 0, size = 0;
  for (size_t at = 0; at < wanted.size(); ++at) {
    error += std::pow(found[at] - wanted[at], 2);
    size += larger(std::pow(wanted[at], 2), 1.);
  }
  return wanted.empty() ? 0 : std::sqrt(error / size);
}

}  // namespace

TrialScores run_trial(const Plan& plan, const StepEngine& engine) {
  const NetworkShape& shape = plan.shape;
  const ClipShape& clip = shape.clip;
  const int people = smaller(kPeople, clip.people);
  const std::unique_ptr<Past> past = engine.make_past();
  TrialScores scores;
  const auto more = [](std::vector<float>& values, size_t count) {
    values.resize(values.size() + count);
    return values.data() + values.size() - count;
  };
  int frame = 0;
  for (int steps : kChunks) {
    std::vector<float> poses, objects;
    std::vector<int32_t> facts;
    for (const int end = frame + steps * engine.stride; frame < end; ++frame) {
      for (int person = 0; person < people; ++person) {
        if (person == 0 && frame / engine.stride == kStepAway) {
          more(poses, clip.joints * clip.channels);
        } else {
          for (int joint = 0; joint < clip.joints; ++joint) {
            add_point(poses, plan, person, joint, frame);
          }
        }
        for (int fact = 0; fact < shape.facts; ++fact) {
          facts.push_back(person % shape.fact_values[fact]);
        }
      }
      for (int object = 0; object < clip.objects; ++object) {
        add_point(objects, plan, people + object, 0, frame);
      }
    }
    const Chunk chunk{past.get(),
                      steps * engine.stride,
                      people,
                      poses.data(),
                      objects.data(),
                      facts.data(),
                      more(scores.logits, steps * shape.classes),
                      more(scores.person_logits, steps * people * shape.person_classes)};
    engine.run({&chunk, 1});
  }
  return scores;
}

double relative_error(const TrialScores& found, const TrialScores& wanted) {
  const double of_scene = error_of(found.logits, wanted.logits);
  const double of_people = error_of(found.person_logits, wanted.person_logits);
  return of_scene > of_people ? of_scene : of_people;  // the scene's is finite, or `run` has thrown
}

}  // namespace mpgcn
